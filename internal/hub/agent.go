package hub

import (
	"encoding/json"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// AgentProject stands for the project of the agent's session, since each of its
// chats has a folder of its own.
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

// BeginTurn is the agent's word that it is about to act on a message. From here
// on the message counts as seen, so a crash cannot make it run twice. It returns
// the message as it stands now, or nil if it is not to be acted on after all:
// it was deleted, or its sender is no longer admitted.
func (h *Hub) BeginTurn(c Caller, in store.Peer, seq int64) (event *Event, err error) {
	err = h.asAgent(c, func(tx *store.Tx, s *session) error {
		if err := h.policy.Halted(); err != nil {
			return err
		}
		pushed, err := tx.PushedTo(s.ID)
		if err != nil {
			return err
		}
		pushed = slices.DeleteFunc(pushed, func(d store.Delivery) bool { return d.Seq != seq })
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
		t := &turn{Began: h.now, Working: true, Owed: []chat.Address{in.Address}}
		if s.Turns == nil {
			s.Turns = map[chat.JID]*turn{}
		}
		s.Turns[in.Address.JID], s.dirty = t, true
		return h.mirrorIfAllowed(tx, s, t, in.Key)
	})
	return event, err
}

// Progress is the agent's word that a chat's turn has begun to use a tool.
func (h *Hub) Progress(c Caller, in store.Peer, tool string, input json.RawMessage) error {
	return h.asAgent(c, func(_ *store.Tx, s *session) error {
		if t, _ := s.turnIn(in.Address); t != nil {
			t.use(tool, input)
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

// Say is the agent's answer to a command, whether or not a turn is running.
func (h *Hub) Say(c Caller, in store.Peer, markdown string) error {
	return h.asAgent(c, func(tx *store.Tx, s *session) error { return h.sayFor(tx, s, in.Address, c.Call, markdown) })
}
