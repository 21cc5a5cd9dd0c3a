package outbox

import (
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

// WhatsApp refuses a first message with error 463 either because of that one
// recipient, or because it restricts the account. Each refusal can prolong a restriction.
const (
	// barTime is how long a refusal that names no end is heeded.
	barTime = 24 * time.Hour
	// maxBars at once are taken for a restriction that was not announced.
	maxBars = 3
)

// checkOutreach refuses a first message that WhatsApp is known to refuse.
func (o *Outbox) checkOutreach(tx *store.Tx, to store.Peer) (refusal, err error) {
	if to.Address.IsGroup() || o.gate.Policy().IsSelf(to.Address) {
		return nil, nil
	}
	known, err := tx.HasWritten(to.Key)
	if err != nil || known {
		return nil, err
	}
	if until := o.link.Status().Restricted; time.Now().Before(until) {
		return chat.NotAllowed.Errorf("WhatsApp bars this account from starting new chats (error 463), so none is tried before %s. "+
			"Ask them to write first; existing chats still work", config.Local(until).Format(time.DateTime)), nil
	}
	bars, err := tx.Bars()
	if i := slices.IndexFunc(bars, func(b store.Bar) bool { return b.Chat.Is(to.Address) }); i >= 0 {
		return chat.NotAllowed.Errorf("WhatsApp has refused to start a chat with %s (error 463), so it is not tried again before %s. "+
			"Ask them to write first", to.Address, config.Local(bars[i].Until).Format(time.DateTime)), nil
	}
	return nil, err
}

// bar records that WhatsApp has refused a send as a first message.
func (o *Outbox) bar(send store.Send) {
	until := time.Now().Add(barTime)
	var bars []store.Bar
	err := o.db.Update(func(tx *store.Tx) (err error) {
		if err := tx.BarChatOf(send.ID, until); err != nil {
			return err
		}
		bars, err = tx.Bars()
		return err
	})
	if err != nil {
		o.log.Warn("cannot record that WhatsApp refused to start a chat", "id", send.MessageID, "err", err)
	}
	if len(bars) >= maxBars {
		o.link.Restrict(until)
	}
}
