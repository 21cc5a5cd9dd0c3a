// Package outbox is the way out: everything that is sent to WhatsApp passes
// through it.
//
// Posting a message stores it, in the caller's transaction, under an id that is
// derived from the caller's own. So a repeated call posts nothing, and a send
// that is repeated after a crash or a lost acknowledgement carries the same id,
// which the phone shows once. A courier for each chat sends in order, and checks
// the right to send just before each attempt.
package outbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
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

	posted   store.Signal
	finished store.Signal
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
}

// ID returns the message id of a call's nth part.
func ID(call string, n int) string { return waclient.MessageID(call + "/" + strconv.Itoa(n)) }

// Posted returns the ids of the messages that a call has already posted.
func Posted(tx *store.Tx, call string) (ids []string, err error) {
	for {
		id := ID(call, len(ids))
		if _, found, err := tx.Send(id); !found {
			return ids, err
		}
		ids = append(ids, id)
	}
}

// Post queues a letter and returns its message ids. A letter whose call has been
// posted before is not queued again.
func (o *Outbox) Post(tx *store.Tx, l Letter) ([]string, error) {
	if l.Call == "" {
		l.Call = rand.Text()
	} else if ids, err := Posted(tx, l.Call); len(ids) > 0 || err != nil {
		return ids, err
	}
	if isModels(l.Purpose) {
		if err := checkCap(tx, l.To, len(l.Parts)); err != nil {
			return nil, err
		}
	}
	ids := make([]string, len(l.Parts))
	for n := range l.Parts {
		ids[n] = ID(l.Call, n)
		err := tx.Post(store.Send{
			Chat: l.To.Key, MessageID: ids[n], Purpose: l.Purpose, Session: l.Session, Prompt: l.Prompt, Content: &l.Parts[n],
		})
		if err != nil {
			return nil, err
		}
	}
	tx.OnCommit(o.posted.Fire)
	return ids, nil
}

// isModels reports whether a send holds a model's words, and not this program's.
func isModels(p store.Purpose) bool { return p == store.Answer || p == store.Mirrored }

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
		admin, err := tx.Meet(address)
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
		if err := o.Say(tx, admin, store.Private, text, borrowed...); err != nil {
			return err
		}
	}
	return nil
}

// Warn tells the admins, unless they have been warned on this subject since the
// given time.
func (o *Outbox) Warn(tx *store.Tx, subject string, since time.Time, text string) error {
	if first, err := tx.FirstWarning(subject, since); !first {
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
