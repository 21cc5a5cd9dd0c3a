package hub

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

const (
	// absentFor is how long "not on WhatsApp" is believed.
	absentFor = 24 * time.Hour
	// lookupTime bounds a look-up. The pause after a failure doubles up to lookupPause.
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
	failed atomic.Bool // the last one did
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

// keepSpellings settles numbers as they are added, ahead of their first message,
// and tries again after a failure.
func (h *Hub) keepSpellings(ctx context.Context) {
	for pause := tick; h.link.WaitReady(ctx) == nil; {
		if h.askSpellings(ctx, true); h.speller.failed.Load() {
			pause = min(2*pause, lookupPause)
		} else {
			pause = tick
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// settleSpellings asks about new numbers before the gate is consulted. After a
// failure it leaves that to keepSpellings, so that nobody waits a second time.
func (h *Hub) settleSpellings(ctx context.Context) {
	if len(h.gate.Policy().Unsettled()) > 0 && !h.speller.failed.Load() {
		h.askSpellings(ctx, false)
	}
}

// askSpellings asks about the numbers that have not been asked about. Until there
// is an answer, a number matches only as it was typed.
func (h *Hub) askSpellings(ctx context.Context, evenAfterFailure bool) {
	h.speller.Lock()
	defer h.speller.Unlock()
	numbers, failing := h.gate.Policy().Unsettled(), h.speller.failed.Load()
	if len(numbers) == 0 {
		h.speller.failed.Store(false)
		return
	} else if failing && !evenAfterFailure {
		return
	}
	_, err := h.Lookup(ctx, numbers...)
	failed := err != nil && ctx.Err() == nil
	if h.speller.failed.Store(failed); failed && !failing {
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
