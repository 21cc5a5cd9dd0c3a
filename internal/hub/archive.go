package hub

import (
	"context"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// importHistory stores the past of the chats that may be read, and of the others
// only their names. It is no step, so live messages go ahead between batches.
func (h *Hub) importHistory(ctx context.Context, batch []chat.History) error {
	h.settleSpellings(ctx)
	return h.db.Update(func(tx *store.Tx) error {
		policy := h.gate.Policy()
		for i, history := range batch {
			in, err := tx.Meet(history.Chat.Address)
			if err != nil {
				return err
			}
			if !policy.Keeps(in.Address) {
				said := slices.DeleteFunc(history.Messages, func(m chat.Message) bool { return m.Kind.IsChange() })
				if len(said) > 0 {
					err = tx.Note(slices.MaxFunc(said, func(a, b chat.Message) int { return a.Time.Compare(b.Time) }))
				}
				batch[i].Messages = nil
			}
			if err != nil {
				return err
			}
		}
		return tx.Import(batch...)
	})
}

func (h *Hub) applyUpdates(_ context.Context, updates []chat.Update) error {
	return h.step(func(tx *store.Tx) error {
		clear(h.skip) // two chats may have become one
		for _, u := range updates {
			if err := tx.Apply(u); err != nil {
				return err
			}
		}
		return nil
	})
}
