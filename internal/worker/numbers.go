package worker

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

const (
	// absentFor is how long "not on WhatsApp" is believed.
	absentFor = 24 * time.Hour
	// checkEvery is how soon a number that is added to access.json is noticed.
	checkEvery = time.Second
	// lookupTime bounds a look-up. The pause after a failure doubles up to lookupPause,
	// and the link bounds how many tries reach WhatsApp.
	lookupTime  = 10 * time.Second
	lookupPause = 30 * time.Second
)

// InformGate gives a gate what it cannot learn from access.json: the account, and
// WhatsApp's spellings of the numbers in the file.
func InformGate(tx *store.Tx, gate *access.Gate, account chat.Address) error {
	spellings, err := tx.Spellings(time.Now().Add(-absentFor))
	gate.SetAccount(account)
	gate.Settle(spellings)
	return err
}

// A NumberResolver asks WhatsApp how it spells the numbers in access.json.
type NumberResolver struct {
	db   *store.Store
	gate *access.Gate
	link *waclient.Link
	log  *slog.Logger

	asking sync.Mutex  // one look-up at a time
	failed atomic.Bool // the last one did
}

// NewNumberResolver returns a NumberResolver. Run must follow.
func NewNumberResolver(db *store.Store, gate *access.Gate, link *waclient.Link, log *slog.Logger) *NumberResolver {
	return &NumberResolver{db: db, gate: gate, link: link, log: log}
}

// Unconfirmed returns the numbers in access.json that a failed look-up has left
// to match only as typed.
func (r *NumberResolver) Unconfirmed() []chat.JID {
	if !r.failed.Load() {
		return nil
	}
	return r.gate.Policy().Unsettled()
}

// SettleSoon has WhatsApp confirm any new number in access.json, if the
// link is up or about to be.
func (r *NumberResolver) SettleSoon(ctx context.Context) {
	if len(r.gate.Policy().Unsettled()) == 0 {
		return
	}
	const patience = 1500 * time.Millisecond // what a reply's ten seconds can spare
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if r.link.WaitReady(ctx) == nil {
		r.Settle(ctx)
	}
}

// Run settles numbers as they are added, ahead of their first message,
// and tries again after a failure.
func (r *NumberResolver) Run(ctx context.Context) {
	retry := backoff.Delay{First: 2 * checkEvery, Longest: lookupPause}
	for r.link.WaitReady(ctx) == nil {
		r.ask(ctx, true)
		wait := checkEvery
		if r.failed.Load() {
			wait = retry.Next()
		} else {
			retry.Reset()
		}
		if !backoff.Sleep(ctx, wait) {
			return
		}
	}
}

// Settle asks about new numbers before the gate is consulted. After a
// failure it leaves that to Run, so that nobody waits a second time.
func (r *NumberResolver) Settle(ctx context.Context) {
	if len(r.gate.Policy().Unsettled()) > 0 && !r.failed.Load() {
		r.ask(ctx, false)
	}
}

// ask asks about the numbers that have not been asked about. Until there
// is an answer, a number matches only as it was typed.
func (r *NumberResolver) ask(ctx context.Context, evenAfterFailure bool) {
	r.asking.Lock()
	defer r.asking.Unlock()
	numbers, failing := r.gate.Policy().Unsettled(), r.failed.Load()
	if len(numbers) == 0 {
		r.failed.Store(false)
		return
	} else if failing && !evenAfterFailure {
		return
	}
	_, err := r.Lookup(ctx, numbers...)
	failed := err != nil && ctx.Err() == nil
	r.failed.Store(failed)
	if failed && !failing {
		r.log.Warn("cannot ask WhatsApp about the numbers in access.json; they match only as typed", "err", err)
	}
}

// Lookup asks WhatsApp who has these numbers, and remembers the answers. A
// number that is not in the result is not on WhatsApp.
func (r *NumberResolver) Lookup(ctx context.Context, numbers ...chat.JID) (map[chat.JID]chat.Address, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	found, err := r.link.Lookup(ctx, numbers)
	if err != nil {
		return nil, err
	}
	return found, r.db.Update(func(tx *store.Tx) error {
		spellings := map[chat.JID]chat.JID{}
		for _, typed := range numbers {
			address, ok := found[typed]
			if ok {
				if _, err := tx.UpsertPeer(address); err != nil {
					return err
				}
			}
			spellings[typed] = address.JID
			if err := tx.SaveSpelling(typed, address.JID); err != nil {
				return err
			}
		}
		tx.OnCommit(func() { r.gate.Settle(spellings) })
		return nil
	})
}
