package hub

import (
	"context"
	"slices"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/grant"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// importHistory stores the past of the chats that may be read, and of the others
// only their names. It is no step, so live messages go ahead between batches.
func (h *Hub) importHistory(ctx context.Context, batch []chat.History) error {
	h.Numbers.Settle(ctx)
	return h.db.Update(func(tx *store.Tx) error {
		policy := h.gate.Policy()
		for i, history := range batch {
			in, err := tx.UpsertPeer(history.Chat.Address)
			if err != nil {
				return err
			}
			if !policy.KeepsAll(in.Address) {
				said := slices.DeleteFunc(history.Messages, func(m chat.Message) bool { return m.Kind.IsChange() })
				if len(said) > 0 {
					err = tx.RecordUnkept(slices.MaxFunc(said, func(a, b chat.Message) int { return a.Time.Compare(b.Time) }))
				}
				batch[i].Messages = nil
			} else {
				batch[i].Messages, err = withoutPrompts(tx, policy, grant.In(h.dir), in, history.Messages)
			}
			if err != nil {
				return err
			}
		}
		return tx.Import(batch...)
	})
}

// withoutPrompts takes prompts and their codes out of what the phone hands back.
func withoutPrompts(tx *store.Tx, policy *access.Policy, grants grant.Store, in store.Peer, past []chat.Message) ([]chat.Message, error) {
	for i, m := range past { // a sign-in code may have been forwarded to any chat
		past[i].Text = grants.Conceal(m.Text)
	}
	if !policy.MayWrite(in.Address).Allowed {
		return past, nil
	}
	kept := past[:0]
	for _, m := range past {
		var send store.Send
		var err error
		if m.FromMe {
			send, _, err = tx.Send(m.ID)
		}
		if err == nil {
			m.Text, err = relay.Conceal(tx, policy, m)
		}
		if err != nil {
			return nil, err
		}
		if send.Purpose != store.Private {
			kept = append(kept, m)
		}
	}
	return kept, nil
}

func (h *Hub) applyUpdates(_ context.Context, updates []chat.Update) error {
	return h.step(func(st *step) error {
		st.queue.Reconsider() // two chats may have become one
		if err := st.keepPins(); err != nil {
			return err
		}
		for _, u := range updates {
			if err := st.tx.Apply(u); err != nil {
				return err
			}
		}
		st.pinned = nil
		if err := st.keepPins(); err != nil {
			return err
		}
		return st.erase(updates)
	})
}

func (h *Hub) knowsGroups() bool {
	var groups []store.Peer
	err := h.db.View(func(tx *store.Tx) (err error) {
		groups, err = tx.Groups()
		return err
	})
	return err != nil || len(groups) > 0
}
