package waclient

import (
	"slices"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/chat"
)

// A phone that cannot decrypt a message asks for it again, perhaps days later.
// whatsmeow remembers a connection's latest sends in memory. Its own store for
// the rest is left off: there, text would outlast the message by up to a week.
// The sender keeps a copy instead, and drops it together with the message.

// copyOf returns a message for keeping. It holds nobody else's words: a quote
// only points at its message, and a gist takes the place of the text.
func copyOf(message *waE2E.Message, gist string) ([]byte, error) {
	kept := proto.CloneOf(message)
	body, _, _ := unwrap(kept)
	if info := contentOf(body).context; info.GetQuotedMessage() != nil {
		info.QuotedMessage = &waE2E.Message{Conversation: new("…")}
	}
	switch {
	case gist == "":
	case body.ExtendedTextMessage != nil:
		body.ExtendedTextMessage.Text = &gist
	case body.Conversation != nil:
		body.Conversation = &gist
	}
	return proto.Marshal(kept)
}

// sentEarlier returns the message that someone in a chat asks for again, or nil.
func (c *connection) sentEarlier(requester, in types.JID, id types.MessageID) *waE2E.Message {
	kept, err := c.handler.Copy(c.link.people.address(c.ctx, in), c.link.people.address(c.ctx, requester), id)
	var message waE2E.Message
	if err == nil {
		err = proto.Unmarshal(kept, &message)
	}
	if err != nil {
		c.link.log.Warn("cannot read the copy of a sent message", "id", id, "error", err)
	}
	if err != nil || len(kept) == 0 {
		return nil
	}
	return &message
}

// mayResend is asked before every answer to a retry receipt, wherever whatsmeow
// has found the message.
func (c *connection) mayResend(receipt *events.Receipt, id types.MessageID, _ int, _ *waE2E.Message) bool {
	to, requester := c.link.people.address(c.ctx, receipt.Chat), c.link.people.address(c.ctx, receipt.Sender)
	if to.IsZero() || requester.IsZero() || !c.handler.MayResend(to, requester, id) {
		return false
	}
	if !to.IsGroup() {
		return true
	}
	// The answer carries our sender key, which also opens the messages that follow.
	members, err := c.audience(c.ctx, to, receipt.Chat)
	if err != nil || !slices.Contains(members, requester) {
		return false
	}
	holders, _ := c.audiences.keyHolders.Load(receipt.Chat)
	if known, _ := holders.([]chat.Address); !slices.Contains(known, requester) {
		c.audiences.keyHolders.Delete(receipt.Chat)
	}
	return true
}
