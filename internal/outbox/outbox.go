// Package outbox is the way out: everything that is sent to WhatsApp passes
// through it.
//
// Posting a message stores it, in the caller's transaction, under an id that is
// derived from the caller's own. So a repeated call posts nothing, and a send
// that is repeated after a crash or a lost acknowledgement carries the same id,
// which the phone shows once. A courier for each chat sends in order, and checks
// at each attempt who would hear it (audience.go).
package outbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

// An Outbox queues and sends the messages of one account.
type Outbox struct {
	dir  config.Dir
	db   *store.Store
	gate *access.Gate
	link *waclient.Link
	log  *slog.Logger

	posted    store.Signal
	finished  store.Signal
	confirmed store.Signal
	awaited   sync.Map // the ids whose outcome a call is waiting to report
}

// New returns an Outbox. Nothing leaves it until Run is called.
func New(dir config.Dir, db *store.Store, gate *access.Gate, link *waclient.Link, log *slog.Logger) *Outbox {
	return &Outbox{dir: dir, db: db, gate: gate, link: link, log: log}
}

// A Letter is one or more messages for one chat.
type Letter struct {
	To      store.Peer
	Purpose store.Purpose
	Parts   []chat.Outgoing
	Call    string // names the letter, so that it is posted once; empty if it cannot repeat
	Session string
	Prompt  int64
	People  []chat.Address // those for whom an admin approved it
}

// ID returns the message id of a call's nth part.
func ID(call string, n int) string { return waclient.MessageID(call + "/" + strconv.Itoa(n)) }

// Posted returns the ids of the messages that a call has already posted.
func Posted(tx *store.Tx, call string) (ids []string, err error) {
	for {
		id := ID(call, len(ids))
		if _, found, err := tx.Send(id); err != nil || !found {
			return ids, err
		}
		ids = append(ids, id)
	}
}

// Author reports whether a message went as Claude's, and for which session.
func Author(tx *store.Tx, in store.Key, id string) (session string, ours bool, err error) {
	if id == "" {
		return "", false, nil
	}
	if send, found, err := tx.Send(id); found || err != nil {
		return send.Session, found && send.Chat == in && send.Purpose != store.AsOwner, err
	}
	m, _, err := tx.Message(in, id) // older than the outbox remembers
	return "", m.Ours, err
}

// Post queues a letter and returns its message ids. A letter whose call has been
// posted before is not queued again. Of one that its chat may not hear, a model's
// fails with ErrNeedsYes, and this program's own is dropped.
func (o *Outbox) Post(tx *store.Tx, l Letter) ([]string, error) {
	if l.Call == "" {
		l.Call = rand.Text()
	} else if ids, err := Posted(tx, l.Call); len(ids) > 0 || err != nil {
		return ids, err
	}
	fromModel := rules[l.Purpose].fromModel
	purpose, ok, err := o.purposeFor(tx, l)
	switch {
	case err == nil && !ok && fromModel:
		return nil, cmp.Or(o.gate.Policy().MayWrite(l.To.Address).Err(), ErrNeedsYes)
	case !ok:
		return nil, err
	case fromModel:
		if err := checkCap(tx, l.To, len(l.Parts)); err != nil {
			return nil, err
		}
		l.Parts = Disclaim(l.Parts)
	}
	ids := make([]string, len(l.Parts))
	for n, part := range l.Parts {
		ids[n] = ID(l.Call, n)
		err := tx.Post(store.Send{Chat: l.To.Key, MessageID: ids[n], Purpose: purpose, Session: l.Session, Prompt: l.Prompt, People: l.People, Content: &part})
		if err != nil {
			return nil, err
		}
	}
	tx.OnCommit(o.posted.Fire)
	return ids, nil
}

// Say posts a few words of this program's own. Any that it has borrowed from a
// message are named, so that they are sent but not kept.
func (o *Outbox) Say(tx *store.Tx, to store.Peer, purpose store.Purpose, text string, borrowed ...string) error {
	parts, err := o.Compose(o.Label(""), text)
	if err != nil {
		return err
	}
	for i, part := range parts {
		for _, words := range borrowed {
			parts[i].Gist = strings.ReplaceAll(cmp.Or(parts[i].Gist, part.Text), words, "“…”")
		}
	}
	_, err = o.Post(tx, Letter{To: to, Purpose: purpose, Parts: parts})
	return err
}

// Admins returns the chats of the admins.
func (o *Outbox) Admins(tx *store.Tx) ([]store.Peer, error) {
	var admins []store.Peer
	met := map[store.Key]bool{}
	for _, address := range o.gate.Policy().Admins() {
		admin, err := tx.UpsertPeer(address)
		if err != nil {
			return nil, err
		}
		if !met[admin.Key] { // one person may be listed by number and by LID
			met[admin.Key] = true
			admins = append(admins, admin)
		}
	}
	return admins, nil
}

// TellAdmins says something in each admin's direct chat.
func (o *Outbox) TellAdmins(tx *store.Tx, text string, borrowed ...string) error {
	admins, err := o.Admins(tx)
	if err != nil {
		return err
	}
	for _, admin := range admins {
		if err := o.Say(tx, admin, store.Detail, text, borrowed...); err != nil {
			return err
		}
	}
	return nil
}

// Warn tells the admins, unless they have been warned on this subject since the
// given time.
func (o *Outbox) Warn(tx *store.Tx, subject string, since time.Time, text string) error {
	if first, err := tx.FirstSince(subject, since); err != nil || !first {
		return err
	}
	o.log.Warn("admins warned", "about", subject)
	return o.TellAdmins(tx, "⚠️ "+text)
}

// Patience is how long Wait waits. It leaves a tool call time to return within
// ten seconds.
const Patience = 8 * time.Second

// Wait returns the state of some messages once all have gone or failed, or after
// Patience.
func (o *Outbox) Wait(ctx context.Context, ids []string) ([]store.Send, error) {
	bounded, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for _, id := range ids {
		o.awaited.Store(id, true)
		defer o.awaited.Delete(id)
	}
	sends := make([]store.Send, len(ids))
	err := o.db.Await(bounded, &o.finished, func(tx *store.Tx) (bool, error) {
		done := true
		for i, id := range ids {
			send, found, err := tx.Send(id)
			if err != nil {
				return false, err
			} else if !found {
				return false, fmt.Errorf("message %s is not in the outbox", id)
			}
			sends[i], done = send, done && send.Content == nil
		}
		return done, nil
	})
	if bounded.Err() != nil {
		return sends, ctx.Err()
	}
	return sends, err
}

// Drain waits until nothing is left to send.
func (o *Outbox) Drain(ctx context.Context) error {
	return o.db.Await(ctx, &o.finished, func(tx *store.Tx) (bool, error) {
		chats, err := tx.UnsentChats()
		return len(chats) == 0, err
	})
}

func (o *Outbox) isAwaited(id string) bool {
	_, awaited := o.awaited.Load(id)
	return awaited
}
