package ops

import (
	"slices"

	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/store"
)

// reveal must come before a result shows messages. It notes any guest among their
// authors against the caller's conversation, and anyone else who is no admin against its turn.
func (c *call) reveal(tx *store.Tx, messages ...store.Message) error {
	byOutsider := func(m store.Message) bool {
		unverified := m.Row == 0 && m.ID != ""
		return m.Forwarded || unverified || !c.policy.IsSelf(m.Sender) && !c.policy.IsAdminChat(m.Sender)
	}
	if slices.ContainsFunc(messages, byOutsider) {
		if err := c.TurnNotes(c.Dir).NoteOutsider(c.Dir); err != nil {
			return err
		}
	}
	return delivery.Reveal(tx, c.policy, c.Dir, c.Conversation(c.Dir), messages...)
}

// revealNames is reveal for the names that people have chosen for themselves, in
// their own chats or in one group, and for the subjects of groups.
func (c *call) revealNames(tx *store.Tx, group store.Peer, people []store.Peer) error {
	var names []store.Message
	for _, p := range people {
		anyones, err := delivery.MayBeAnyonesSubject(tx, c.policy, p)
		if err != nil {
			return err
		}
		if p.Name == "" || p.Saved && !anyones {
			continue
		}
		name := store.Message{SenderKey: p.Key, Chat: p.Address, Sender: p.Address}
		if group.Address.IsGroup() {
			name.Chat = group.Address
		}
		names = append(names, name)
	}
	return c.reveal(tx, names...)
}

// revealChatNames is revealNames for the chats that some messages are in.
func (c *call) revealChatNames(tx *store.Tx, messages []store.Message) error {
	var chats []store.Peer
	for _, m := range messages {
		if slices.ContainsFunc(chats, func(p store.Peer) bool { return p.Key == m.ChatKey }) {
			continue
		}
		in, err := tx.Peer(m.ChatKey)
		if err != nil {
			return err
		}
		chats = append(chats, in)
	}
	return c.revealNames(tx, store.Peer{}, chats)
}

// revealed is message for one whose file the result hands over.
func (c *call) revealed(id string) (store.Message, error) {
	m, err := c.message(id)
	if err != nil {
		return m, err
	}
	return m, c.DB.View(func(tx *store.Tx) error {
		shown := []store.Message{m}
		if m.HasQuotedFile() {
			quoted, found, err := tx.Quoted(m)
			if err != nil {
				return err
			}
			if found {
				shown = append(shown, quoted)
			}
		}
		return c.reveal(tx, shown...)
	})
}
