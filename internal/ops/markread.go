package ops

import (
	"fmt"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// receiptSize keeps one receipt to about what a phone puts in one.
const receiptSize = 250

// MarkReadArgs are the arguments of MarkRead.
type MarkReadArgs struct {
	ChatID string `json:"chat_id" help:"A JID, a number or a full name"`
}

// MarkRead sends read receipts for a chat's unread messages.
var MarkRead = define(Op{
	Name: "mark_read", Right: Acknowledge,
	Summary: "Mark a chat read. Its senders see blue ticks, so do it only when asked.",
}, func(c *call, _ MarkReadArgs) (Text, error) {
	if c.chat.Unread == 0 {
		return "nothing is unread there", nil
	}
	unread, err := c.view(func(tx *store.Tx) ([]store.Message, error) {
		return tx.Incoming(c.chat.Key, store.Bound{}, min(c.chat.Unread, maxLimit))
	})
	if err != nil {
		return "", err
	}
	bySender := map[chat.Address][]string{}
	for _, m := range unread {
		bySender[m.Sender] = append(bySender[m.Sender], m.ID)
	}
	for sender, ids := range bySender {
		for some := range slices.Chunk(ids, receiptSize) {
			if err := c.Link.MarkRead(c.ctx, c.chat.Address, sender, some...); err != nil {
				return "", err
			}
		}
	}
	if len(unread) == 0 {
		return "", chat.NotFound.Errorf("the unread messages of %s are not stored, so no receipt can name them. Try fetch_messages first", c.chat.Address)
	}
	read := chat.Update{Address: c.chat.Address, Read: &chat.Reading{IDs: []string{unread[len(unread)-1].ID}}}
	return Text(fmt.Sprintf("marked %d read", len(unread))), c.DB.Update(func(tx *store.Tx) error { return tx.Apply(read) })
})
