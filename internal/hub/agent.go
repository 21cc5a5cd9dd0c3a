package hub

import (
	"cmp"
	"context"
	"errors"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
)

// Claim is the agent's word that it is about to act on the event at seq in its
// stream, which begins or joins a turn if that is a message. See delivery.Step.Claim.
func (h *Hub) Claim(c Caller, seq int64) (e *session.Event, err error) {
	err = h.step(func(st *step) error {
		s := st.sessions.Find(c.Session)
		if s == nil || s.Kind != session.Agent {
			return chat.NotAllowed.Errorf("only the agent claims its messages")
		}
		in, err := st.tx.PeerAt(c.Chat)
		if err := cmp.Or(err, st.policy.Halted()); err != nil {
			return err
		}
		if e, err = st.queue.Claim(s, in.Key, seq, c.Call); e == nil || e.Kind == chat.Edit {
			return err
		}
		if e.Kind == session.Command {
			if o := orderIn(chat.Message{Kind: chat.Text, Text: "/" + e.Text}, e.Role); o != nil && o.traits&endsThread != 0 {
				s.DropRules(in.Address)
			}
			return nil
		}
		if !s.Turn(in.Address).Live() { // a message that joins a turn does not undo what that has read
			c.TurnNotes(st.dir).ForgetOutsider(st.dir)
		}
		if e.HasOutsider() {
			if err := c.TurnNotes(st.dir).NoteOutsider(st.dir); err != nil {
				return err
			}
		}
		prompted := turn.Event{Kind: turn.Prompted, NoTools: e.Role != chat.Admin}
		if e.Role == chat.Admin { // what follows belongs with it, whichever session opens meanwhile
			err = st.noteSpeaker(s, in, false)
			prompted.Call = turn.AgentTasks // its end says whether they still run
		}
		return errors.Join(err, st.apply(s, in.Address, prompted))
	})
	return e, err
}

// Report is the agent's word of what has happened in a chat's turn.
func (h *Hub) Report(ctx context.Context, c Caller, e turn.Event) error {
	return h.report(ctx, func(st *step) error {
		if s := st.sessions.Find(c.Session); s != nil && s.Kind == session.Agent && e.Kind == turn.Prompted {
			return st.apply(s, c.Chat, e) // no claim begins this turn
		}
		if err := st.applyFor(c, e); err != nil {
			return err
		}
		return st.applyFor(c, turn.Event{Kind: turn.Superseded}) // nothing draws out the agent's turns
	})
}

// Say is the agent's answer to an admin's command, whether or not a turn is running.
func (h *Hub) Say(ctx context.Context, c Caller, admin chat.Address, markdown string) error {
	return h.report(ctx, func(st *step) error {
		in, err := st.tx.PeerAt(c.Chat)
		if err != nil {
			return err
		}
		return st.answerCommand(in, cmp.Or(admin, in.Address), outbox.Disclaimed(markup.Format(markdown)))
	})
}
