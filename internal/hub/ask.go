package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// ErrWithdrawn is the cause that ends a call's context when the caller has gone
// or lost interest. A context that ends for any other reason means that the
// holder is leaving, and that the call will be made again.
var ErrWithdrawn = errors.New("the call was withdrawn")

// answerTime is how long a tool waits for a phone. Some clients give up on a call
// after a minute. A later answer arrives as an event.
const answerTime = 50 * time.Second

func withdrawn(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrWithdrawn) }

// asker describes a caller to the relay.
func (st *step) asker(c Caller) relay.Asker {
	asker := relay.Asker{Name: session.Folder(cmp.Or(c.Project, "Claude")), Call: c.Call, Session: c.Session, In: c.Chat}
	if s := st.sessions.Find(c.Session); s != nil && s.Kind != session.Agent {
		asker.Name = s.Name
		if live := s.LiveTurns(); len(live) == 1 {
			asker.In = live[0].Chat
		}
		if asker.In.IsZero() && st.sessions.IsAway(s) {
			asker.In = st.sessions.Away.Chat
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

// Choose sends a poll, and returns it with its answer if that comes in time.
func (h *Hub) Choose(ctx context.Context, c Caller, choice relay.Choice) (store.Prompt, error) {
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
		p, err = h.await(ctx, p.ID)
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
		p, err = h.await(ctx, p.ID)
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
	p, err = h.await(ctx, p.ID)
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
func (h *Hub) await(ctx context.Context, id int64) (p store.Prompt, err error) {
	bounded, cancel := context.WithTimeout(ctx, answerTime)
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
	// The channel's verdict has no room for a reason.
	unsaid := p.Kind == relay.Permission && p.Answer != "" && p.Call == p.OtherCall
	if p.Awaited && !unsaid || p.Kind != relay.Poll && (!listens || p.Call == "" || asker.Kind == session.Agent) {
		return false
	}
	if listens {
		d.Session = asker.ID
	}
	d.Kind, d.Row, d.NoReplyNeeded, d.Text = session.Outcome, 0, true, fmt.Sprintf("(An admin %s %s.)", p.Outcome, p.Title)
	if p.Outcome == store.Denied && p.Answer != "" {
		d.Text = fmt.Sprintf("(An admin said no: %s.) %s", p.Title, p.Answer)
	}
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
