package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// ErrWithdrawn is the cause that ends a call's context when the caller has gone
// or lost interest. A context that ends for any other reason means that the
// holder is leaving, and that the call will be made again.
var ErrWithdrawn = errors.New("the call was withdrawn")

// AnswerTime is how long a tool waits for a phone. Some clients give up on a call
// after a minute. A later answer arrives as an event.
const AnswerTime = 50 * time.Second

func withdrawn(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrWithdrawn) }

// asker describes a caller to the relay.
func (st *step) asker(c Caller) relay.Asker {
	asker := relay.Asker{Name: session.Folder(cmp.Or(c.Project, "Claude")), Call: c.Call, Session: c.Session, In: c.Chat}
	if s := st.sessions.Find(c.Session); s != nil && s.Kind != session.Agent {
		asker.Name = s.Name
		if live := s.LiveTurns(); len(live) == 1 {
			asker.In = live[0].Chat
		}
	}
	return asker
}

// applyFor gives an event to the turns that a caller works on.
func (st *step) applyFor(c Caller, e turn.Event) error {
	s := st.sessions.Find(c.Session)
	if s == nil {
		return nil
	}
	return st.applyAll(s, e, func(t turn.Turn) bool { return s.Kind != session.Agent || t.Chat.Is(c.Chat) })
}

// ask is report for a step that opens a prompt.
func (h *Hub) ask(ctx context.Context, open func(*step) (store.Prompt, error)) (store.Prompt, error) {
	var p store.Prompt
	err := h.report(ctx, func(st *step) (err error) {
		if err = ctx.Err(); err == nil {
			p, err = open(st)
		}
		return err
	})
	if err != nil {
		return store.Prompt{}, h.warnOfCap(err)
	}
	return p, nil
}

// Permit asks the admins about a tool call, and waits for as long as it takes.
func (h *Hub) Permit(ctx context.Context, c Caller, call relay.ToolCall) (store.Outcome, error) {
	if guest, found := c.Process.Conversation(h.dir).Guest(h.dir); found {
		call.Guest, call.GuestEnds = guest.Name, guest.Until("/clear at the computer")
		if !c.Chat.IsZero() {
			call.GuestEnds = guest.Until("/new")
		}
	}
	p, err := h.ask(ctx, func(st *step) (store.Prompt, error) {
		if s := st.sessions.Find(c.Session); s != nil && call.Input == nil {
			call = s.Calls.Identify(call)
		}
		asker := st.asker(c)
		q := call.Question(asker.Name)
		q.Asker = asker
		p, err := st.relay.Ask(st.tx, q)
		return p, errors.Join(err, st.applyFor(c, turn.Event{Kind: turn.Asked}))
	})
	if err == nil {
		p, err = h.relay.Wait(ctx, p.ID)
	}
	if err != nil && !withdrawn(ctx) {
		return "", err
	}
	_ = h.report(ctx, func(st *step) error { // it is stored in any case
		if s := st.sessions.Find(c.Session); s != nil && p.Outcome == store.Denied {
			// No hook reports its end, and it would be mistaken for the model's next try.
			s.Calls = s.Calls.Without(func(hook claudecode.Hook) bool { return call.UseID != "" && hook.UseID == call.UseID })
		}
		return errors.Join(st.relay.Withdraw(st.tx, c.Call), st.applyFor(c, turn.Event{Kind: turn.Answered}))
	})
	return p.Outcome, err
}

// Choose sends a poll, and returns it with its answer if that comes within patience,
// which is endless if 0.
func (h *Hub) Choose(ctx context.Context, c Caller, choice relay.Choice, patience time.Duration) (store.Prompt, error) {
	p, err := h.ask(ctx, func(st *step) (store.Prompt, error) {
		to, err := st.tx.PeerAt(choice.In)
		if err != nil {
			return store.Prompt{}, err
		}
		label, err := st.label(st.sessions.Find(c.Session), to)
		if err != nil {
			return store.Prompt{}, err
		}
		st.tx.OnCommit(func() { st.typing.End(to.Address) })
		return st.relay.Poll(st.tx, st.asker(c), choice, label)
	})
	if err == nil {
		p, err = h.await(ctx, p.ID, patience)
	}
	if err == nil && p.Kind == relay.Draft {
		err = relay.Refusal(p, "poll")
	}
	return p, err
}

// ProposeChange puts a change of access.json to the admins, and returns nil once
// it has been made.
func (h *Hub) ProposeChange(ctx context.Context, c Caller, change relay.Change) error {
	p, err := h.ask(ctx, func(st *step) (store.Prompt, error) { return st.relay.ProposeChange(st.tx, st.asker(c), change) })
	if err == nil {
		p, err = h.await(ctx, p.ID, AnswerTime)
	}
	if err := cmp.Or(err, relay.Refusal(p, "change")); err != nil {
		return err
	}
	if h.gate.Policy().MayWrite(change.Who).Allowed != change.Allow {
		return chat.Unavailable.Errorf("an admin said yes, but the change did not take effect. Run: whatsapp-channel access show")
	}
	return nil
}

// Propose shows a draft to the admins. If one says yes in time, it returns the
// ids under which the draft was posted.
func (h *Hub) Propose(ctx context.Context, c Caller, m relay.Message) ([]string, error) {
	p, err := h.ask(ctx, func(st *step) (store.Prompt, error) { return st.relay.Propose(st.tx, st.asker(c), m) })
	if err != nil {
		return nil, err
	}
	return h.awaitDraft(ctx, c, p)
}

func (h *Hub) awaitDraft(ctx context.Context, c Caller, p store.Prompt) (ids []string, err error) {
	p, err = h.await(ctx, p.ID, AnswerTime)
	if err := cmp.Or(err, relay.Refusal(p, "message")); err != nil {
		return nil, err
	}
	err = h.db.View(func(tx *store.Tx) error {
		ids, err = relay.Approved(tx, c.Call)
		return err
	})
	return ids, err
}

// await waits for a prompt's end. If it returns one that is still pending, the
// outcome will go to the session as an event.
func (h *Hub) await(ctx context.Context, id int64, patience time.Duration) (p store.Prompt, err error) {
	bounded, cancel := context.WithTimeout(ctx, cmp.Or(patience, math.MaxInt64))
	defer cancel()
	if p, err = h.relay.Wait(bounded, id); err == nil || ctx.Err() != nil && !withdrawn(ctx) {
		return p, err
	}
	err = h.db.Update(func(tx *store.Tx) error {
		if p, _, err = tx.Prompt(id); p.Outcome != store.Pending || err != nil {
			return err
		}
		return tx.Abandon(id)
	})
	return p, err
}

// outcomeFor turns the delivery of an answer into an event for the session that
// asked, if no call waits any more. It reports whether it did.
func (st *step) outcomeFor(p store.Prompt, d *store.Delivery) bool {
	asker := st.sessions.Find(p.Session)
	listens := asker != nil && st.sessions.Listens(asker)
	if p.Awaited || p.Kind != relay.Poll && (!listens || p.Call == "" || asker.Kind == session.Agent) {
		return false
	}
	if listens {
		d.Session = asker.ID
	}
	d.Kind, d.Row, d.NoReplyNeeded, d.Text = session.Outcome, 0, true, fmt.Sprintf("(An admin %s %s.)", p.Outcome, p.Title)
	if p.Kind == relay.Poll {
		d.NoReplyNeeded, d.Text = false, fmt.Sprintf("Answer to your question “%s”: %s", p.Title, p.Answer)
	}
	return true
}

// Remind sets a reminder that repeats after this many days, or with 0 never.
func (h *Hub) Remind(c Caller, to store.Peer, text string, due time.Time, days int) (r store.Reminder, err error) {
	err = h.step(func(st *step) error {
		r, err = st.reminders().Set(c.Call, to, text, due, days)
		return err
	})
	return r, err
}
