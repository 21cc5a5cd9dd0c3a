package hub

import (
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// While WhatsApp cannot be asked about a number in access.json, a refused sender
// may be that very person. The message cannot be stored, since it may as well be
// a stranger's, and to withhold its acknowledgement would hold up everyone's. So
// it waits in memory for the answer, and the disk knows only that the chat wrote.
// If the message is gone by then, its sender is asked for it again.

// mostDoubted bounds the memory that strangers can take meanwhile.
const mostDoubted = 256

// inDoubt is the reason of such a refusal, by which the next holder finds it.
const inDoubt = "it may be from a number in access.json that WhatsApp has not confirmed yet, and waits for that"

// doubts are the messages that wait for a look-up.
type doubts struct {
	messages []chat.Message
	lost     map[store.Key]bool // chats with one that is not among them
}

// inheritDoubts notes the chats whose messages went with the last holder.
func (h *Hub) inheritDoubts(tx *store.Tx) error {
	chats, err := tx.RefusedFor(inDoubt)
	h.doubts.lost = map[store.Key]bool{}
	for _, key := range chats {
		h.doubts.lost[key] = true
	}
	return err
}

// doubt keeps a refused message until its sender is known.
func (h *Hub) doubt(tx *store.Tx, in store.Peer, m chat.Message) error {
	h.log.Info("refused", "chat", m.Chat, "from", m.Sender, "why", inDoubt)
	tx.OnCommit(func() {
		if len(h.doubts.messages) < mostDoubted {
			h.doubts.messages = append(h.doubts.messages, m)
		} else {
			h.doubts.lost[in.Key] = true
		}
	})
	return tx.Refuse(in.Key, inDoubt)
}

// resolveDoubts puts those messages to the gate again, once it has all its answers.
func (h *Hub) resolveDoubts(tx *store.Tx) error {
	if len(h.doubts.messages)+len(h.doubts.lost) == 0 || len(h.policy.Unsettled()) > 0 {
		return nil
	}
	tx.OnCommit(func() { h.doubts = doubts{lost: map[store.Key]bool{}} })
	if err := tx.ForgetRefusals(inDoubt); err != nil {
		return err
	}
	for _, m := range h.doubts.messages {
		if err := h.receive(tx, m); err != nil {
			return err
		}
	}
	const text = "A message arrived before WhatsApp had confirmed its sender's number, and was not kept. Please send it again."
	for key := range h.doubts.lost {
		in, err := tx.Peer(key)
		if err == nil && h.policy.MayWrite(in.Address).Allowed {
			err = h.tell(tx, key, text, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
