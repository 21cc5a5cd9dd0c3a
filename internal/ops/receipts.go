package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

const (
	// receiptPatience allows for a phone that is busy sending its history.
	receiptPatience = 10 * time.Second
	// receiptGrace is how long a phone may be out of reach before status mentions it.
	receiptGrace = 2 * time.Minute
	// unconfirmedLife is how long a send without a receipt is reported.
	unconfirmedLife = 48 * time.Hour
)

// Receipts names messages that this program has sent.
type Receipts struct {
	IDs []string `json:"ids"`
}

func (r Receipts) String() string { return strings.Join(r.IDs, "\n") }

// AwaitReceipts waits a little for phones to confirm some messages, and returns
// those that they have.
var AwaitReceipts = define(Op{Name: "await_receipts"}, func(c *call, a Receipts) (Receipts, error) {
	bounded, cancel := context.WithTimeout(c.ctx, receiptPatience)
	defer cancel()
	received, err := c.Hub.Outbox.WaitReceived(bounded, a.IDs)
	return Receipts{received}, err
})

// Overdue returns the chats with a send that has gone without a receipt for so long.
func (s Status) Overdue(wait time.Duration) (overdue []store.Unconfirmed) {
	for _, u := range s.Unconfirmed {
		if time.Since(u.Since) >= wait {
			overdue = append(overdue, u)
		}
	}
	return overdue
}

// receiptLines says which sends no phone has confirmed, and what that may mean.
func (s Status) receiptLines() (lines []string) {
	for _, u := range s.Overdue(receiptGrace) {
		what := "1 message"
		if u.Count > 1 {
			what = fmt.Sprintf("%d messages", u.Count)
		}
		lines = append(lines, fmt.Sprintf("Not known to have arrived: %s to %s, since %s", what, u.Chat, config.Local(u.Since).Format(rowTime)))
	}
	switch {
	case len(lines) == 0:
		return nil
	case !s.Ready:
		return append(lines, "  A phone can confirm them only while this program is connected.")
	}
	return append(lines, "  A phone that is off or out of reach confirms its messages when it is back.")
}
