package hub

import (
	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// GuestAmong returns a guest who wrote one of these messages, an untrusted one if
// there is any. What the agent's thread for guests wrote counts as theirs, since
// they could have dictated it.
func GuestAmong(tx *store.Tx, policy *access.Policy, messages ...store.Message) (guest claudecode.Guest, err error) {
	for _, m := range messages {
		trusted, author := policy.Trusts(m.Chat), m.SenderKey
		byGuest := !policy.IsSelf(m.Sender) && !policy.IsAdminChat(m.Sender) && policy.MayWrite(m.Chat).Allowed
		if m.Ours && !policy.IsAdminChat(m.Chat) {
			send, _, err := tx.Send(m.ID)
			if err != nil {
				return guest, err
			}
			byGuest, author = send.Purpose == store.GuestAnswer, m.ChatKey
		}
		if !byGuest || trusted && guest.Name != "" {
			continue
		}
		who, err := tx.Peer(author)
		if err != nil {
			return claudecode.Guest{}, err
		}
		guest = claudecode.Guest{Name: relay.Identify(who), Trusted: trusted}
		if !trusted {
			break
		}
	}
	return guest, nil
}

// reveal must come before a session is shown messages. It notes any guest among
// their authors against its conversation.
func (h *Hub) reveal(tx *store.Tx, s *session, messages ...store.Message) error {
	guest, err := GuestAmong(tx, h.policy, messages...)
	if guest.Name == "" || s == nil {
		return err
	}
	return s.Process.Conversation(h.dir).NoteGuest(h.dir, guest)
}

// forGuestThread reports whether a message should go to a model without tools, if
// one is there.
func (h *Hub) forGuestThread(m chat.Message, role chat.Role) bool {
	return role == chat.Guest && !h.policy.Trusts(m.Chat)
}
