// Package delivery takes each message that is for Claude to exactly one session, or
// tells the phone why not. It is the only writer of a message's stage.
package delivery

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// A move is what happens to a delivery.
type move string

const (
	accept  move = "accept"  // it is for a session
	push    move = "push"    // a session is handed it
	take    move = "take"    // the model has it
	work    move = "work"    // and has begun a tool call that may change something
	unpush  move = "unpush"  // its session has ended, or never got it
	age     move = "age"     // it has waited for an hour
	release move = "release" // an admin says that it should still go
	finish  move = "finish"  // it was answered, obeyed, deleted, or given up with a notice
)

type transition struct {
	from store.Stage
	on   move
}

// transitions is the life of a message. Any stage can also finish.
var transitions = map[transition]store.Stage{
	{store.Parked, accept}: store.Queued,
	{store.Queued, push}:   store.Pushed,
	{store.Queued, age}:    store.Held,
	{store.Queued, unpush}: store.Queued, // it was kept for a session that takes no more
	{store.Held, release}:  store.Queued,
	{store.Pushed, push}:   store.Pushed, // fetched again
	{store.Pushed, take}:   store.Taken,
	{store.Pushed, unpush}: store.Queued, // offered again, and marked
	{store.Taken, work}:    store.Begun,
	{store.Taken, unpush}:  store.Queued,
	{store.Begun, unpush}:  store.Held, // repeated only after an admin's yes
}

// A Queue is what deliveries need that outlasts a step.
type Queue struct {
	Dir   config.Dir
	Out   *outbox.Outbox
	Relay *relay.Relay
	Log   *slog.Logger

	// These are called under the step's lock, and must not wait.
	WakeIn  func(time.Duration)    // has Tend called by then
	Prepare func([]store.Delivery) // starts on their photos and voice notes
	Shown   func(chat.Message)     // a listening session has it

	// passed says up to where a line's deliveries have no taker. It is only a short
	// cut, and can be forgotten at any time.
	passed map[line]int64
}

// A line is a chat's queued deliveries: all of them, or while its guests are at
// their cap, the admins' alone.
type line struct {
	chat   store.Key
	capped bool
}

// Reconsider has the next dispatch look at every queued message, since some may
// have gained a taker.
func (q *Queue) Reconsider() { q.passed = map[line]int64{} }

// A Step is the queue within one transaction.
type Step struct {
	*Queue
	Tx       *store.Tx
	Policy   *access.Policy
	Sessions *session.Table
	Now      time.Time
}

// move takes a delivery to its next stage, with whatever else changed on the way.
func (st *Step) move(d store.Delivery, on move) error {
	to, known := transitions[transition{d.Stage, on}]
	switch {
	case on == finish:
		to, d.Text = store.Done, ""
	case !known:
		return fmt.Errorf("a delivery at stage %d cannot %s", d.Stage, on)
	case to == store.Queued:
		st.Reconsider()
	}
	return st.Tx.Move(d, to, st.Now)
}

// Park stores a message that cannot be looked at yet.
func (st *Step) Park(d store.Delivery) error { return st.store(d, store.Parked) }

// Accept stores a message that is for a session.
func (st *Step) Accept(d store.Delivery) error {
	return st.store(d, transitions[transition{store.Parked, accept}])
}

// Consume stores a message that has been dealt with, so that a repeat of it counts
// for nothing.
func (st *Step) Consume(d store.Delivery) error {
	d.Text = ""
	return st.store(d, store.Done)
}

func (st *Step) store(d store.Delivery, at store.Stage) error {
	d.Stage, d.MovedAt = at, st.Now
	return st.Tx.Enqueue(d)
}

// Readmit reads a delivery's message and checks the sender's rights again. If the
// message has gone or is no longer admitted, the delivery is finished.
func (st *Step) Readmit(d *store.Delivery) (m store.Message, ok bool, err error) {
	if m, ok, err = st.messageOf(*d); err != nil {
		return m, false, err
	}
	if ok {
		verdict := st.Policy.Admit(m.Message)
		if d.Kind == session.Scheduled && verdict.Role != chat.Admin {
			verdict = access.Verdict{Reason: "scheduled work runs only for an admin"}
		}
		if verdict.Allowed {
			d.Role = verdict.Role
			return m, true, nil
		}
		st.Log.Info("refused", "chat", m.Chat, "from", m.Sender, "why", verdict.Reason)
		if d.Kind == session.Scheduled { // nobody has just sent it, so nobody would miss the answer
			err = st.Out.TellAdmins(st.Tx, "⚠️ Scheduled work was not run, because "+m.Sender.String()+
				", who agreed to it, is no longer an admin. If it repeats, cancel it with /reminders, or ask Claude to set it again.")
		}
	}
	return m, false, errors.Join(err, st.move(*d, finish))
}

// messageOf returns a delivery's message, unless it was deleted or has disappeared.
func (st *Step) messageOf(d store.Delivery) (m store.Message, found bool, err error) {
	if d.Row != 0 {
		return st.Tx.MessageAt(d.Row)
	}
	in, err := st.Tx.Peer(d.Chat)
	if err != nil {
		return m, false, err
	}
	sender, err := st.Tx.Peer(d.Sender)
	return store.Message{
		ChatKey: d.Chat, SenderKey: d.Sender, ChatName: in.Name,
		ID: d.MessageID, Chat: in.Address, Sender: sender.Address, SenderName: sender.Name, FromMe: st.Policy.IsSelf(sender.Address),
		Time: d.SentAt, Kind: d.Kind, Text: d.Text, Target: d.Target,
	}, err == nil, err
}

// each runs do on the items of a query's result, up to the first error.
func each[T any](items []T, err error) func(do func(T) error) error {
	return func(do func(T) error) error {
		for _, item := range items {
			if err == nil {
				err = do(item)
			}
		}
		return err
	}
}
