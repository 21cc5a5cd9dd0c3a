package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

const (
	// phoneTime is how long a phone that is on takes to hand over more history.
	phoneTime = 8 * time.Second
	// askAgainAfter keeps a phone that has nothing older from being asked at every read.
	askAgainAfter = 10 * time.Minute
)

// Backfill asks the phone for the messages before a chat's oldest.
type Backfill struct {
	db      *store.Store
	gate    *access.Gate
	link    *waclient.Link
	log     *slog.Logger
	waiting chan chat.Message // each chat's oldest

	mu   sync.Mutex
	last map[store.Key]request
}

type request struct {
	before string
	at     time.Time
	waited bool
}

// NewBackfill returns a Backfill. Run must follow.
func NewBackfill(db *store.Store, gate *access.Gate, link *waclient.Link, log *slog.Logger) *Backfill {
	const waiting = 64
	return &Backfill{db: db, gate: gate, link: link, log: log, waiting: make(chan chat.Message, waiting), last: map[store.Key]request{}}
}

// Ask reports whether it asked the phone. With wait, it returns once the messages
// are stored or the phone has had its time.
func (b *Backfill) Ask(ctx context.Context, in store.Peer, wait bool) (asked bool, err error) {
	var oldest chat.Message
	err = b.db.View(func(tx *store.Tx) error {
		oldest, asked, err = tx.Anchor(in.Key)
		return err
	})
	policy := b.gate.Policy()
	if !asked || policy.Halted() != nil || !policy.KeepsAll(in.Address) {
		return false, err
	}
	if !b.link.Status().Ready || !b.link.MayRequestHistory(oldest) || !b.isNew(in.Key, oldest.ID, wait) {
		return false, nil
	}
	if wait {
		b.request(ctx, oldest)
		return true, nil
	}
	select {
	case b.waiting <- oldest:
		return true, nil
	default:
		return false, nil
	}
}

// isNew records a request, unless it would repeat the last one for that chat.
func (b *Backfill) isNew(in store.Key, before string, wait bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.last[in]
	if last.before == before && time.Since(last.at) <= askAgainAfter && (last.waited || !wait) {
		return false
	}
	b.last[in] = request{before, time.Now(), wait}
	return true
}

func (b *Backfill) request(ctx context.Context, oldest chat.Message) {
	ctx, cancel := context.WithTimeout(ctx, phoneTime)
	defer cancel()
	if err := b.link.RequestHistory(ctx, oldest); err != nil {
		b.log.Info("no earlier messages from the phone yet", "chat", oldest.Chat, "err", err)
	}
}

// Run makes the requests that nobody waits for, until ctx ends.
func (b *Backfill) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case oldest := <-b.waiting:
			b.request(ctx, oldest)
		}
	}
}
