package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// AgentProject stands for the project of the agent's session, since each of its
// chats has a folder of its own. Its children's sessions have it too, so that a
// chat hears one speaker.
const AgentProject = "agent"

// asAgent runs a step for the agent's session.
func (h *Hub) asAgent(c Caller, fn func(*store.Tx, *session) error) error {
	return h.step(func(tx *store.Tx) error {
		s := h.session(c.Session)
		if s == nil || s.Kind != Agent {
			return chat.NotAllowed.Errorf("only the agent's session has turns of its own")
		}
		return fn(tx, s)
	})
}

// An Origin is where an event comes from, under every name known for it.
type Origin struct {
	Account chat.JID     `json:"account"`
	Chat    chat.Address `json:"chat"`
	Sender  chat.Address `json:"sender,omitzero"` // zero if the event no longer waits
}

func (o Origin) String() string { return o.Chat.String() }

// Locate returns the origin of the event at seq in the agent's stream. With no
// seq it returns only the account and the chat.
func (h *Hub) Locate(c Caller, in store.Peer, seq int64) (origin Origin, err error) {
	err = h.asAgent(c, func(tx *store.Tx, s *session) error {
		origin = Origin{Account: h.policy.Account().JID, Chat: in.Address}
		pushed, err := pushedAt(tx, s, seq)
		if len(pushed) == 0 {
			return err
		}
		sender, err := tx.Peer(pushed[0].Sender)
		origin.Sender = sender.Address
		return err
	})
	return origin, err
}

// pushedAt returns the unseen deliveries that make up one event.
func pushedAt(tx *store.Tx, s *session, seq int64) ([]store.Delivery, error) {
	pushed, err := tx.PushedTo(s.ID)
	return slices.DeleteFunc(pushed, func(d store.Delivery) bool { return d.Seq != seq }), err
}

// MayCommand reports whether a command's sender is still an admin in its chat.
// It may have waited behind a long turn. From here on it counts as seen.
func (h *Hub) MayCommand(c Caller, in store.Peer, sender chat.Address, seq int64) (may bool, err error) {
	err = h.asAgent(c, func(tx *store.Tx, s *session) error {
		verdict := h.policy.Admit(chat.Message{Chat: in.Address, Sender: sender, Kind: chat.Text})
		may = verdict.Allowed && verdict.Role == chat.Admin
		if err := h.policy.Halted(); err != nil {
			return err
		}
		pushed, err := pushedAt(tx, s, seq)
		if len(pushed) == 0 {
			return err
		}
		return tx.Move(pushed[0], store.Done)
	})
	return may, err
}

// BeginTurn is the agent's word that it is about to act on a message. From here
// on the message counts as seen, so a crash cannot make it run twice. It returns
// the message as it stands now, or nil if it is not to be acted on after all:
// it was deleted, or its sender is no longer admitted.
func (h *Hub) BeginTurn(c Caller, in store.Peer, seq int64) (event *Event, err error) {
	err = h.asAgent(c, func(tx *store.Tx, s *session) error {
		if err := h.policy.Halted(); err != nil {
			return err
		}
		pushed, err := pushedAt(tx, s, seq)
		if err != nil {
			return err
		}
		if len(pushed) == 0 { // the last holder may have done all but answer
			if pushed, err = tx.SeenBy(in.Key, c.Call); err != nil {
				return err
			}
		}
		var parcels []parcel
		for _, d := range pushed {
			m, ok, err := h.readmit(tx, &d)
			if d.SeenBy = c.Call; ok {
				parcels = append(parcels, parcel{d, m})
				err = tx.Move(d, store.Done)
			}
			if err != nil {
				return err
			}
		}
		if len(parcels) == 0 {
			return nil
		}
		current, err := h.eventOf(tx, parcels)
		if err != nil {
			return err
		}
		event = &current
		t := &turn{Began: h.now, Working: true, ForGuests: parcels[0].Role == chat.Guest, Owed: []chat.Address{in.Address}}
		if s.Turns == nil {
			s.Turns = map[chat.JID]*turn{}
		}
		s.Turns[in.Address.JID], s.dirty = t, true
		return h.mirrorIfAllowed(tx, s, t, in.Key)
	})
	return event, err
}

// Approve is Permit for a chat's turn. No progress is shown meanwhile, since that
// would bury the prompt and claim that the tool runs.
func (h *Hub) Approve(ctx context.Context, c Caller, in store.Peer, call relay.ToolCall) (bool, error) {
	if err := h.inTurn(c, in, func(t *turn) { t.doing = "" }); err != nil {
		return false, err
	}
	c.In = in.Address
	if outcome, err := h.Permit(ctx, c, call); outcome != store.Allowed {
		return false, err
	}
	return true, h.Progress(c, in, call.Tool, call.Input)
}

// Progress is the agent's word that a chat's turn has begun to use a tool.
func (h *Hub) Progress(c Caller, in store.Peer, tool string, input json.RawMessage) error {
	return h.inTurn(c, in, func(t *turn) { t.use(tool, input) })
}

// inTurn changes the agent's turn in a chat, if it has one.
func (h *Hub) inTurn(c Caller, in store.Peer, change func(*turn)) error {
	return h.asAgent(c, func(_ *store.Tx, s *session) error {
		if t, _ := s.turnIn(in.Address); t != nil {
			change(t)
		}
		return nil
	})
}

// turnIn finds the agent's turn in a chat, whose number may have been learnt since.
func (s *session) turnIn(in chat.Address) (*turn, chat.JID) {
	if t := s.Turns[in.LID]; t != nil {
		return t, in.LID
	}
	return s.Turns[in.JID], in.JID
}

// Consult puts a turn's question to a chat, and waits for as long as the turn
// does. Should that end first, a later vote arrives as an event.
func (h *Hub) Consult(ctx context.Context, c Caller, choice relay.Choice) (p store.Prompt, err error) {
	err = h.asAgent(c, func(tx *store.Tx, s *session) error {
		in, err := tx.Meet(choice.In)
		if err != nil {
			return err
		}
		label, err := h.label(tx, s, in.Key)
		if err == nil {
			p, err = h.relay.Poll(tx, h.asker(c), choice, label)
		}
		return err
	})
	if err != nil {
		return p, h.warnOfCap(err)
	}
	id := p.ID
	if p, err = h.relay.Wait(ctx, id); err != nil && errors.Is(context.Cause(ctx), ErrWithdrawn) {
		err = errors.Join(err, h.step(func(tx *store.Tx) error { return tx.Abandon(id) }))
	}
	return p, err
}

// EndTurn is the agent's word that a chat's turn is over.
func (h *Hub) EndTurn(c Caller, in store.Peer, end Ending) error {
	return h.asAgent(c, func(tx *store.Tx, s *session) error {
		t, key := s.turnIn(in.Address)
		if t == nil {
			return nil // the last holder did all but answer
		}
		delete(s.Turns, key)
		s.dirty = true
		return h.finishTurn(tx, s, t, in.Address, c.Call, end)
	})
}

// Say is the agent's answer to an admin's command, whether or not a turn is running.
func (h *Hub) Say(c Caller, in store.Peer, admin chat.Address, markdown string) error {
	return h.asAgent(c, func(tx *store.Tx, _ *session) error {
		return h.answerCommand(tx, in, cmp.Or(admin, in.Address), outbox.Disclaimed(markup.Format(markdown)))
	})
}
