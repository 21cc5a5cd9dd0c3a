package hub

import (
	"cmp"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// While WhatsApp cannot be asked about a number in access.json, a refused sender
// may be that very person. The message cannot be archived, since it may as well
// be a stranger's, and to withhold its acknowledgement would hold up everyone's.
// So it waits in a table that only the gate reads, and is erased from there once
// its sender is known.

// inDoubt is the reason of such a refusal.
const inDoubt = "it may be from a number in access.json that WhatsApp has not confirmed yet, and waits for that"

// doubt keeps a refused message until its sender is known.
func (h *Hub) doubt(tx *store.Tx, in, sender store.Peer, m chat.Message) error {
	h.logOncePerHour("kept back", m, inDoubt)
	h.doubting = true
	return cmp.Or(tx.Doubt(in.Key, sender.Key, m), tx.Refuse(in.Key, inDoubt))
}

// resolveDoubts puts those messages to the gate again, once it has all its answers.
func (h *Hub) resolveDoubts(tx *store.Tx) error {
	if !h.doubting {
		return nil
	}
	if err := tx.ExpireDoubts(h.now); err != nil || len(h.policy.Unsettled()) > 0 {
		return err
	}
	for range lineLength {
		in, sender, found, err := tx.FirstDoubt()
		if err != nil {
			return err
		} else if !found {
			tx.OnCommit(func() { h.doubting = false })
			return tx.ForgetRefusals(inDoubt)
		}
		if err := h.receiveDoubted(tx, in, sender); err != nil {
			return err
		}
	}
	h.wakeIn(0)
	return nil
}

// receiveDoubted puts what one sender has waiting in a chat to the gate again.
func (h *Hub) receiveDoubted(tx *store.Tx, in, sender store.Key) error {
	messages, err := tx.TakeDoubts(in, sender)
	if err != nil {
		return err
	}
	return h.receiveAll(tx, messages)
}
