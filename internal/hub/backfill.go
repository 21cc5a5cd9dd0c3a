package hub

import (
	"context"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

const (
	// phoneTime is how long a phone that is on takes to hand over more history.
	phoneTime = 8 * time.Second
	// askAgainAfter keeps a phone that has nothing older from being asked at every read.
	askAgainAfter = 10 * time.Minute
)

// Backfill asks the phone for the messages before a chat's oldest, and reports
// whether it did. With wait, it returns once they are stored or the phone has
// had its time.
func (h *Hub) Backfill(ctx context.Context, in store.Peer, wait bool) (asked bool, err error) {
	var oldest chat.Message
	err = h.step(func(tx *store.Tx) error {
		if oldest, asked, err = tx.Anchor(in.Key); !asked {
			return err
		}
		last := h.recalled[in.Key]
		asked = h.policy.Halted() == nil && h.policy.KeepsAll(in.Address) && h.link.Status().Ready &&
			(last.before != oldest.ID || h.now.Sub(last.at) > askAgainAfter || wait && !last.waited)
		if asked {
			h.recalled[in.Key] = recall{oldest.ID, h.now, wait}
		}
		return nil
	})
	switch {
	case !asked || err != nil:
		return false, err
	case wait:
		h.recall(ctx, oldest)
		return true, nil
	}
	select {
	case h.toRecall <- oldest:
		return true, nil
	default:
		return false, nil
	}
}

// A recall is the last request for one chat's history.
type recall struct {
	before string
	at     time.Time
	waited bool
}

func (h *Hub) recall(ctx context.Context, oldest chat.Message) {
	ctx, cancel := context.WithTimeout(ctx, phoneTime)
	defer cancel()
	if err := h.link.RequestHistory(ctx, oldest); err != nil {
		h.log.Info("no earlier messages from the phone yet", "chat", oldest.Chat, "err", err)
	}
}

// recallInTurn makes the requests that nobody waits for, until ctx ends.
func (h *Hub) recallInTurn(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case oldest := <-h.toRecall:
			h.recall(ctx, oldest)
		}
	}
}
