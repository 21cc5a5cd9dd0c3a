package waclient

import (
	"context"

	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/chat"
)

// A Receipt is someone's word that messages have reached them.
type Receipt struct {
	In, From chat.Address // From may be the account, whose phone gets a copy of every message
	IDs      []string     // chosen by the sender of the receipt
}

// reportReceipt passes on a receipt, if it shows that a phone has the messages or
// that a person has seen them. It reports whether the receipt may be acknowledged.
func (c *connection) reportReceipt(e *events.Receipt) bool {
	var counts bool
	switch e.Type {
	case types.ReceiptTypeDelivered, types.ReceiptTypeSender, types.ReceiptTypeInactive:
		counts = e.Sender.Device == 0
	case types.ReceiptTypeRead, types.ReceiptTypeReadSelf, types.ReceiptTypePlayed, types.ReceiptTypePlayedSelf:
		counts = true
	}
	if !counts || c.handler.Receipt == nil {
		return true
	}
	return c.commit(func(ctx context.Context) error {
		people := c.link.people
		r := Receipt{In: people.address(ctx, e.Chat, e.RecipientAlt), From: people.address(ctx, e.Sender, e.SenderAlt), IDs: e.MessageIDs}
		if r.In.IsZero() || r.From.IsZero() {
			return nil
		}
		return c.handler.Receipt(ctx, r)
	})
}
