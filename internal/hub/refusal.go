package hub

import (
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// A tally counts a chat's messages that were not for Claude. A line for each would
// let a busy group push the audit trail out of the log.
type tally struct {
	since time.Time
	more  int
}

type tallyKey struct {
	chat      chat.JID
	what, why string
}

// logOncePerHour logs the first such message in a chat, and counts the rest.
func (h *Hub) logOncePerHour(what string, m chat.Message, why string) {
	key := tallyKey{m.Chat.JID, what, why}
	if t := h.tallies[key]; t != nil {
		t.more++
		return
	}
	h.tallies[key] = &tally{since: h.now}
	h.log.Info(what, "chat", m.Chat, "from", m.Sender, "why", why)
}

// logTallies logs the counts that began before this time.
func (h *Hub) logTallies(before time.Time) {
	for key, t := range h.tallies {
		if t.since.After(before) {
			continue
		}
		if t.more > 0 {
			h.log.Info(key.what, "chat", chat.AddressOf(key.chat), "more", t.more, "since", t.since.Format(time.RFC3339))
		}
		delete(h.tallies, key)
	}
}

func (h *Hub) refuse(tx *store.Tx, in store.Peer, m chat.Message, reason string) error {
	h.logOncePerHour("refused", m, reason)
	if m.FromMe && !in.Address.IsGroup() && !h.policy.IsSelf(in.Address) {
		return nil // the owner's own conversations would crowd out the list
	}
	return tx.Refuse(in.Key, reason)
}
