package hub

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// importHistory stores the past of the chats that may be read, and of the others
// only their names. It is no step, so live messages go ahead between batches.
func (h *Hub) importHistory(ctx context.Context, batch []chat.History) error {
	h.settleSpellings(ctx)
	return h.db.Update(func(tx *store.Tx) error {
		policy := h.gate.Policy()
		for i, history := range batch {
			in, err := tx.Meet(history.Chat.Address)
			if err != nil {
				return err
			}
			if !policy.Keeps(in.Address) {
				said := slices.DeleteFunc(history.Messages, func(m chat.Message) bool { return m.Kind.IsChange() })
				if len(said) > 0 {
					err = tx.Note(slices.MaxFunc(said, func(a, b chat.Message) int { return a.Time.Compare(b.Time) }))
				}
				batch[i].Messages = nil
			}
			if err != nil {
				return err
			}
		}
		return tx.Import(batch...)
	})
}

func (h *Hub) applyUpdates(_ context.Context, updates []chat.Update) error {
	return h.step(func(tx *store.Tx) error {
		clear(h.skip) // two chats may have become one
		for _, u := range updates {
			if err := tx.Apply(u); err != nil {
				return err
			}
		}
		return nil
	})
}

const (
	// absentFor is how long "not on WhatsApp" is believed.
	absentFor = 24 * time.Hour
	// lookupTime bounds a look-up, and lookupPause follows one that failed.
	lookupTime  = 10 * time.Second
	lookupPause = 30 * time.Second
)

// Recall gives a gate what it cannot learn from access.json: the account, and
// WhatsApp's spellings of the numbers in the file.
func Recall(tx *store.Tx, gate *access.Gate, account chat.Address) error {
	spellings, err := tx.Spellings(time.Now().Add(-absentFor))
	gate.SetAccount(account)
	gate.Settle(spellings)
	return err
}

// A speller asks WhatsApp about numbers, one look-up at a time.
type speller struct {
	sync.Mutex
	failedAt time.Time
	failed   atomic.Bool // readable during a look-up
}

// Unconfirmed returns the numbers in access.json that a failed look-up has left
// to match only as typed.
func (h *Hub) Unconfirmed() []chat.JID {
	if !h.speller.failed.Load() {
		return nil
	}
	return h.gate.Policy().Unsettled()
}

// SettleSpellings has WhatsApp confirm any new number in access.json, if the
// link is up or about to be.
func (h *Hub) SettleSpellings(ctx context.Context) {
	if len(h.gate.Policy().Unsettled()) == 0 {
		return
	}
	const patience = 1500 * time.Millisecond // what a reply's ten seconds can spare
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if h.link.WaitReady(ctx) == nil {
		h.settleSpellings(ctx)
	}
}

// keepSpellings settles numbers as they are added, ahead of their first message.
func (h *Hub) keepSpellings(ctx context.Context) {
	for h.link.WaitReady(ctx) == nil {
		h.settleSpellings(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(tick):
		}
	}
}

// settleSpellings asks about the numbers that have not been asked about. Until
// there is an answer, a number matches only as it was typed.
func (h *Hub) settleSpellings(ctx context.Context) {
	if len(h.gate.Policy().Unsettled()) == 0 {
		return
	}
	h.speller.Lock()
	defer h.speller.Unlock()
	numbers := h.gate.Policy().Unsettled()
	if len(numbers) == 0 || time.Since(h.speller.failedAt) < lookupPause {
		return
	}
	_, err := h.Lookup(ctx, numbers...)
	failed := err != nil && ctx.Err() == nil
	if h.speller.failed.Store(failed); failed {
		h.speller.failedAt = time.Now()
		h.log.Warn("cannot ask WhatsApp about the numbers in access.json; they match only as typed", "err", err)
	}
}

// Lookup asks WhatsApp who has these numbers, and remembers the answers. A
// number that is not in the result is not on WhatsApp.
func (h *Hub) Lookup(ctx context.Context, numbers ...chat.JID) (map[chat.JID]chat.Address, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	found, err := h.link.Lookup(ctx, numbers)
	if err != nil {
		return nil, err
	}
	return found, h.db.Update(func(tx *store.Tx) error {
		spellings := map[chat.JID]chat.JID{}
		for _, typed := range numbers {
			address, ok := found[typed]
			if ok {
				if _, err := tx.Meet(address); err != nil {
					return err
				}
			}
			spellings[typed] = address.JID
			if err := tx.SaveSpelling(typed, address.JID); err != nil {
				return err
			}
		}
		tx.OnCommit(func() { h.gate.Settle(spellings) })
		return nil
	})
}
