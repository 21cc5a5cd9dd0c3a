package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// ErrWithdrawn is the cause that ends a call's context when the caller has gone
// or lost interest. A context that ends for any other reason means that the
// holder is leaving, and that the call will be made again.
var ErrWithdrawn = errors.New("the call was withdrawn")

// answerTime is how long a tool waits for a phone. Some clients give up on a
// call after a minute. A later answer arrives as an event.
const answerTime = 50 * time.Second

// Permit asks the admins about a tool call, and waits for as long as it takes.
func (h *Hub) Permit(ctx context.Context, c Caller, call relay.ToolCall) (store.Outcome, error) {
	var p store.Prompt
	err := h.step(func(tx *store.Tx) (err error) {
		if s := h.session(c.Session); s != nil && call.Input == nil {
			call = s.running.identify(call)
		}
		if guest, found := c.Process.Conversation(h.dir).Guest(h.dir); found {
			call.Guest, call.GuestEnds = guest.Name, guest.Until("/clear at the computer")
			if !c.In.IsZero() {
				call.GuestEnds = guest.Until("/new")
			}
		}
		asker := h.asker(c)
		q := call.Question(asker.Name)
		q.Asker = asker
		p, err = h.relay.Ask(tx, q)
		return err
	})
	if err != nil {
		return "", err
	}
	p, err = h.relay.Wait(ctx, p.ID)
	if p.Outcome == store.Denied && call.UseID != "" {
		h.forgetCall(c.Session, call.UseID)
	}
	if err != nil && errors.Is(context.Cause(ctx), ErrWithdrawn) {
		err = errors.Join(err, h.step(func(tx *store.Tx) error {
			return h.closePermissions(tx, c.Session, "It is no longer needed.", func(open store.Prompt, _ relay.ToolCall) bool {
				return open.Call == c.Call
			})
		}))
	}
	return p.Outcome, err
}

// forgetCall drops a call that was denied. No hook reports its end, and it would
// be mistaken for the model's next try.
func (h *Hub) forgetCall(session, useID string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.session(session); s != nil {
		s.running.drop(func(hook Hook) bool { return hook.UseID == useID })
	}
}

// asker describes a caller to the relay.
func (h *Hub) asker(c Caller) relay.Asker {
	asker := relay.Asker{Name: h.nameOf(c), Call: c.Call, Session: c.Session, In: c.In}
	if s := h.session(c.Session); s != nil && s.Turn != nil {
		asker.In = s.Turn.Mirror
	}
	return asker
}

// nameOf names a caller to an admin.
func (h *Hub) nameOf(c Caller) string {
	if s := h.session(c.Session); s != nil && s.Kind != Agent {
		return s.Name
	}
	return folder(cmp.Or(c.Project, "Claude"))
}

// openPermissions returns the permission prompts that a session waits for.
func openPermissions(tx *store.Tx, session string) ([]store.Prompt, error) {
	open, err := tx.OpenPrompts()
	return slices.DeleteFunc(open, func(p store.Prompt) bool { return p.Session != session || p.Kind != relay.Permission }), err
}

// closePermissions closes those of a session's permission prompts that fit.
func (h *Hub) closePermissions(tx *store.Tx, session, why string, fits func(store.Prompt, relay.ToolCall) bool) error {
	open, err := openPermissions(tx, session)
	for _, p := range open {
		var call relay.ToolCall
		if err == nil && json.Unmarshal(p.Subject, &call) == nil && fits(p, call) {
			err = h.relay.Close(tx, p, why)
		}
	}
	return err
}

// dropPrompts closes an ended session's permission prompts. Its drafts and polls
// stay open, since they do not need it.
func (h *Hub) dropPrompts(tx *store.Tx, s *session) error {
	open, err := tx.OpenPrompts()
	for _, p := range open {
		switch {
		case err != nil || p.Session != s.ID:
		case p.Kind == relay.Permission:
			// A session that was only slow to come back will ask again.
			err = errors.Join(h.relay.Close(tx, p, "Its session has ended."), tx.ForgetCall(p.ID))
		default:
			err = tx.Abandon(p.ID)
		}
	}
	return err
}

// Choose sends a poll, and returns it with its answer if that comes in time.
func (h *Hub) Choose(ctx context.Context, c Caller, to store.Peer, question string, options []string) (store.Prompt, error) {
	p, err := h.decide(ctx, func(tx *store.Tx) (store.Prompt, error) {
		label, err := h.label(tx, h.session(c.Session), to.Key)
		if err != nil {
			return store.Prompt{}, err
		}
		tx.OnCommit(func() { h.signs.answered(to.Address) })
		return h.relay.Poll(tx, h.asker(c), relay.Choice{In: to.Address, Question: question, Options: options}, label)
	})
	if err == nil && p.Kind == relay.Draft {
		err = relay.Refusal(p, "poll")
	}
	return p, h.warnOfCap(err)
}

// ProposeChange puts a change of access.json to the admins, and returns nil once
// it has been made.
func (h *Hub) ProposeChange(ctx context.Context, c Caller, change relay.Change) error {
	p, err := h.decide(ctx, func(tx *store.Tx) (store.Prompt, error) { return h.relay.ProposeChange(tx, h.asker(c), change) })
	if err != nil {
		return err
	}
	if err := relay.Refusal(p, "change"); err != nil {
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
	p, err := h.decide(ctx, func(tx *store.Tx) (store.Prompt, error) { return h.relay.Propose(tx, h.asker(c), m) })
	if err != nil {
		return nil, err
	}
	return h.approved(c, p)
}

func (h *Hub) approved(c Caller, p store.Prompt) (ids []string, err error) {
	if err := relay.Refusal(p, "message"); err != nil {
		return nil, err
	}
	err = h.db.View(func(tx *store.Tx) error {
		ids, err = relay.Approved(tx, c.Call)
		return err
	})
	return ids, err
}

// decide asks a question and waits a while. If the prompt that it returns is
// still pending, the outcome will go to the session as an event.
func (h *Hub) decide(ctx context.Context, ask func(*store.Tx) (store.Prompt, error)) (p store.Prompt, err error) {
	if err := h.step(func(tx *store.Tx) error { p, err = ask(tx); return err }); err != nil {
		return p, err
	}
	return h.await(ctx, p.ID)
}

func (h *Hub) await(ctx context.Context, id int64) (p store.Prompt, err error) {
	bounded, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if p, err = h.relay.Wait(bounded, id); err == nil || ctx.Err() != nil && !errors.Is(context.Cause(ctx), ErrWithdrawn) {
		return p, err
	}
	err = h.step(func(tx *store.Tx) error {
		if p, _, err = tx.Prompt(id); p.Outcome != store.Pending || err != nil {
			return err
		}
		return tx.Abandon(id)
	})
	return p, err
}

// carryOut does what a settled prompt was asked for, in the step that stores the
// answer. If no call waits any more, it turns the answer's delivery into an
// event for the session that asked.
func (h *Hub) carryOut(tx *store.Tx, d *store.Delivery, p store.Prompt) error {
	if p.Kind == relay.Held {
		return h.endHeld(tx, p)
	}
	if p.Awaited {
		return nil
	}
	asker := h.session(p.Session)
	if asker != nil && h.listens(asker) {
		d.Session = asker.ID
	} else if p.Kind != relay.Poll {
		return nil
	}
	d.Stage, d.Kind, d.Row, d.Aside = store.Queued, kindOutcome, 0, p.Kind != relay.Poll
	d.Note = fmt.Sprintf("(An admin %s %s.)", p.Outcome, p.Title)
	if p.Kind == relay.Poll {
		d.Note = fmt.Sprintf("Answer to your question “%s”: %s", p.Title, p.Answer)
	}
	return nil
}
