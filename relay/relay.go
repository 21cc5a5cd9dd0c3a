// Package relay asks a phone and takes its answer. A tool's permission, a draft,
// a change of access, old messages and a poll are all one thing here: a prompt.
//
// A prompt is stored in the transaction that posts its messages, and ends in the
// transaction that stores its answer, so it is asked once and counts once
// whichever process dies when. What a yes sets in motion travels with the prompt
// as its subject.
package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// The kinds of prompt.
const (
	Permission = "permission"
	Draft      = "draft"
	Access     = "access"
	Schedule   = "schedule"
	Held       = "held"
	Poll       = "poll"
	AdminPoll  = "question" // a poll that holds up a tool call, as a permission does
)

// maxOpen keeps a model in a loop from burying an admin in questions.
const maxOpen = 50

// skew allows for WhatsApp stamping whole seconds, by a clock that is not ours.
const skew = 5 * time.Second

var errNoAdmin = chat.NotApproved.Errorf("there is no admin to ask. Run: whatsapp-channel access allow NUMBER --admin")

// A Relay holds the open questions of one account.
type Relay struct {
	dir  config.Dir
	db   *store.Store
	gate *access.Gate
	out  *outbox.Outbox
	log  *slog.Logger

	ended   store.Signal
	waiting chan string // titles for the notify command
}

// New returns a Relay.
func New(dir config.Dir, db *store.Store, gate *access.Gate, out *outbox.Outbox, log *slog.Logger) *Relay {
	return &Relay{dir: dir, db: db, gate: gate, out: out, log: log, waiting: make(chan string, maxOpen)}
}

// An Asker is who wants something decided.
type Asker struct {
	Name    string       // for an admin to read
	Call    string       // the call that waits for the answer, if one does
	Session string       // the session that asks, if one does
	In      chat.Address // the chat that began its turn, if one did
}

// A Question is something for an admin to allow or deny.
type Question struct {
	Asker
	Kind    string
	Heading string // the first line, which the code follows
	Title   string // what it is about, in a few words
	Body    string // formatted for WhatsApp
	Subject any
	Code    string        // the code that the asker would like
	Life    time.Duration // 0 is until it is closed

	DenyOnly  bool   // the phone cannot see all that a yes would allow
	Always    string // what "always" would do beyond a yes, if it is offered
	Hint      string // a further way to answer
	Document  string // the whole of what Body shows the start of
	OtherCall string // a second call that waits for the answer
	Gist      string // what is kept of a Body that repeats other people's messages
}

func (q Question) offer() store.Offer {
	switch {
	case q.DenyOnly:
		return store.OfferNo
	case q.Always != "":
		return store.OfferAlways
	}
	return store.OfferYes
}

// closing says how to answer.
func (q Question) closing() string {
	text := "\n\n" + replyWith(q.offer(), q.Code)
	if q.offer() == store.OfferAlways {
		text += fmt.Sprintf("\n\"always %s\" %s.", q.Code, q.Always)
	}
	return strings.TrimSuffix(text+"\n"+q.Hint, "\n")
}

func replyWith(offer store.Offer, code string) string {
	if offer == store.OfferNo {
		return fmt.Sprintf(`Reply "no %s", or answer at the computer`, code)
	}
	return fmt.Sprintf(`Reply "yes %s" or "no %[1]s"`, code)
}

// ChatsFor returns where a question goes: to the chat that began the turn if that
// is a chat of admins, else to each admin's direct chat.
func (r *Relay) ChatsFor(tx *store.Tx, in chat.Address) ([]store.Peer, error) {
	if !in.IsZero() {
		began, err := tx.PeerAt(in)
		if err != nil {
			return nil, err
		}
		if audience, err := r.out.Audience(tx, began); audience == access.Admins || err != nil {
			return []store.Peer{began}, err
		}
	}
	return r.out.Admins(tx)
}

// Ask puts a question to the admins. A call that has asked before gets the
// same prompt again.
func (r *Relay) Ask(tx *store.Tx, q Question) (store.Prompt, error) {
	if p, asked, err := tx.PromptByCall(q.Call); asked || err != nil {
		return p, err
	}
	admins, err := r.ChatsFor(tx, q.In)
	if err != nil {
		return store.Prompt{}, err
	}
	if len(admins) == 0 {
		return store.Prompt{}, errNoAdmin
	}
	if q.Code, err = freeCode(tx, q.Code); err != nil {
		return store.Prompt{}, err
	}
	var p store.Prompt
	for _, admin := range admins {
		parts, tail, err := r.compose(q) // for each admin, since a send consumes its document
		if err != nil {
			return p, err
		}
		if p.ID == 0 {
			if p, err = r.open(tx, q, tail); err != nil {
				return p, err
			}
			r.ring(tx, p)
		}
		letter := outbox.Letter{To: admin, Purpose: store.Private, Parts: parts, Session: q.Session, Prompt: p.ID}
		if _, err := r.out.Post(tx, letter); err != nil {
			return p, err
		}
	}
	return p, nil
}

// compose returns a question's messages, and the text of the last one without
// the closing line, which the outcome will replace.
func (r *Relay) compose(q Question) (parts []chat.Outgoing, tail string, err error) {
	heading := fmt.Sprintf("%s [%s]", q.Heading, q.Code)
	closing := q.closing()
	if parts, err = r.out.Compose("", heading+"\n"+q.Body); err != nil {
		return nil, "", err
	}
	for i := 1; i < len(parts); i++ {
		parts[i].Text = outbox.Labelled(r.out.Label(""), parts[i].Text)
	}
	if q.Document != "" {
		document, err := r.out.Document(markup.Visible(q.Document), q.Code+".txt")
		if err != nil {
			return nil, "", err
		}
		parts = slices.Insert(parts, 0, document)
	}
	const outcomeRoom = 200
	if last := parts[len(parts)-1]; last.Kind != chat.Text || len(last.Text)+len(closing) > markup.MaxPart-outcomeRoom {
		parts = append(parts, chat.Outgoing{Kind: chat.Text, Text: heading + " is above."})
	}
	last := &parts[len(parts)-1]
	tail = last.Text
	last.Text += closing
	if q.Gist != "" {
		tail = heading + "\n" + q.Gist
		for i := range parts {
			parts[i].Gist = tail + closing
		}
	}
	return parts, tail, nil
}

func (r *Relay) open(tx *store.Tx, q Question, tail string) (store.Prompt, error) {
	p := store.Prompt{
		Kind: q.Kind, Code: q.Code, Call: q.Call, OtherCall: q.OtherCall, Session: q.Session, Title: q.Title, Tail: tail,
		Offer: q.offer(), Awaited: q.Call != "", AskedAt: time.Now(),
	}
	if q.Life > 0 {
		p.ExpiresAt = p.AskedAt.Add(q.Life)
	}
	open, err := tx.OpenPrompts()
	if err != nil {
		return p, err
	}
	// By kind, so that a pile of drafts cannot shut out a permission.
	if len(slices.DeleteFunc(open, func(o store.Prompt) bool { return o.Kind != q.Kind })) >= maxOpen {
		return p, chat.Unavailable.Errorf("%d such questions are already waiting on the phone. Ask again when they are answered", maxOpen)
	}
	if p.Subject, err = json.Marshal(q.Subject); err != nil {
		return p, err
	}
	p.ID, err = tx.AddPrompt(p)
	tx.OnCommit(func() { r.log.Info("asked", "kind", p.Kind, "prompt", p.ID) })
	return p, err
}

// codeLetters are those of Claude Code's own codes: no l, which reads as 1 or I.
const codeLetters = "abcdefghijkmnopqrstuvwxyz"

// freeCode returns the wanted code, or another if that one is open or malformed.
func freeCode(tx *store.Tx, code string) (string, error) {
	for {
		if isCode(code) {
			if p, used, err := tx.PromptByCode(code, time.Now().Add(skew)); !used || p.Outcome != store.Pending {
				return code, err
			}
		}
		letters := make([]byte, codeLength)
		_, _ = rand.Read(letters) // it never fails
		for i, b := range letters {
			letters[i] = codeLetters[int(b)%len(codeLetters)]
		}
		code = string(letters)
	}
}

// Wait returns a prompt once it has ended. If ctx ends first, it returns the
// prompt as it stands with ctx's error.
func (r *Relay) Wait(ctx context.Context, id int64) (p store.Prompt, err error) {
	err = r.db.Await(ctx, &r.ended, func(tx *store.Tx) (bool, error) {
		p, _, err = tx.Prompt(id)
		return p.Outcome != store.Pending, err
	})
	return p, err
}

// Close ends a prompt that no phone has answered, and shows the phones why.
func (r *Relay) Close(tx *store.Tx, p store.Prompt, why string) error {
	_, err := r.end(tx, p, store.Closed, why, "⚪ "+why)
	return err
}

// end records an outcome and puts line in place of the prompt's closing line. It
// returns the chats in which that was still possible.
func (r *Relay) end(tx *store.Tx, p store.Prompt, outcome store.Outcome, answer, line string) (map[store.Key]bool, error) {
	if err := tx.EndPrompt(p.ID, outcome, answer); err != nil {
		return nil, err
	}
	tx.OnCommit(func() {
		r.log.Info("prompt ended", "kind", p.Kind, "prompt", p.ID, "outcome", outcome)
		r.ended.Fire()
	})
	sends, err := tx.PromptSends(p.ID)
	if err != nil {
		return nil, err
	}
	shown := map[store.Key]bool{}
	for i, send := range sends {
		last := i+1 == len(sends) || sends[i+1].Chat != send.Chat
		editable := send.Content != nil || time.Since(send.PostedAt) < outbox.EditWindow // an outage may have kept it back
		if !last || p.Code == "" || send.Failure != nil || !editable {
			continue
		}
		to, err := tx.Peer(send.Chat)
		if err != nil {
			return nil, err
		}
		edit := outbox.Revision(send.MessageID, p.Tail+"\n\n"+line)
		if _, err := r.out.Post(tx, outbox.Letter{To: to, Purpose: store.Private, Parts: []chat.Outgoing{edit}}); err != nil {
			return nil, err
		}
		shown[send.Chat] = true
	}
	return shown, nil
}

// Expire closes the prompts whose time is up.
func (r *Relay) Expire(tx *store.Tx) error {
	open, err := tx.OpenPrompts()
	for _, p := range open {
		if err == nil && expired(p) {
			err = r.Close(tx, p, "It expired without an answer.")
		}
	}
	return err
}

func expired(p store.Prompt) bool { return !p.ExpiresAt.IsZero() && time.Now().After(p.ExpiresAt) }
