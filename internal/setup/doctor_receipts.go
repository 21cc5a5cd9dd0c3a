package setup

import (
	"fmt"
	"slices"
	"time"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

// receiptDelay is how long a phone may be off before its silence is worth a warning.
const receiptDelay = time.Hour

// checkReceipts counts the sends that no phone has confirmed. It names no chat.
func (d *doctor) checkReceipts() {
	const check = "receipts"
	s := d.status
	if !s.Linked {
		return
	}
	if len(s.Unconfirmed) == 0 {
		d.ok(check, "phones have confirmed all that was sent lately")
		return
	}
	count := 0
	for _, u := range s.Unconfirmed {
		count += u.Count
	}
	since := config.Local(s.Unconfirmed[0].Since).Format(time.DateTime)
	detail := fmt.Sprintf("no phone has confirmed %d of the messages sent since %s", count, since)
	overdue := s.Overdue(receiptDelay)
	switch {
	case !s.Ready:
		d.ok(check, detail+"; they can confirm only while this program is connected")
	case len(overdue) == 0:
		d.ok(check, detail+"; a phone that is off confirms them when it is back")
	case slices.ContainsFunc(overdue, func(u store.Unconfirmed) bool { return u.Chat.Is(s.Account) }):
		d.add(Warning, check, detail, `Open WhatsApp on the phone. If they are missing from "Message yourself", make a group with only you in it, and send /listen there`)
	default:
		d.add(Warning, check, detail, "Check that the phone is on and has a network. To see which chats, run: "+d.Typed("status"))
	}
}
