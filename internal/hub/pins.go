package hub

import (
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// observe shows the gate who is in a chat, by the archive.
func (h *Hub) observe(tx *store.Tx, name chat.JID) error {
	in, found, err := tx.Find(name)
	if !found {
		return err
	}
	people, err := outbox.People(tx, in)
	if err != nil {
		return err
	}
	err = h.gate.Observe(in.Address, people...)
	h.policy = h.gate.Policy()
	return err
}

// keepPins pins new admins and trusted chats before the archive can learn of
// anyone else there, and tells the admins of each right that has lapsed.
func (h *Hub) keepPins(tx *store.Tx) error {
	if h.policy == h.pinned {
		return nil
	}
	for _, name := range h.policy.Pinned() {
		if err := h.observe(tx, name); err != nil {
			return err
		}
	}
	for _, lapse := range h.policy.Lapses() {
		subject := "lapse " + string(lapse.Entry.JID) + " " + string(lapse.Newcomer.LID)
		if err := h.out.Warn(tx, subject, time.Time{}, lapse.String()); err != nil {
			return err
		}
	}
	policy := h.policy
	tx.OnCommit(func() { h.pinned = policy })
	return nil
}
