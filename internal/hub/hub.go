// Package hub takes each message from the link to exactly one session, or tells
// the phone why not.
//
// Follow one through intake.go (gate, archive, triage), dispatch.go (whose turn,
// by the rules in route.go), event.go (what the session reads) and speak.go (the
// reply that marks it seen).
//
// Whatever happens, be it a message, a call or the clock, is one step: one
// transaction under one lock. A step's events reach the sessions only after it
// has committed, so the database never knows less than a session does, and the
// next holder needs nothing else. Nothing in a step waits for the network.
package hub

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

// A Hub routes the messages of one account.
type Hub struct {
	dir   config.Dir
	db    *store.Store
	gate  *access.Gate
	link  *waclient.Link
	out   *outbox.Outbox
	relay *relay.Relay
	log   *slog.Logger

	signs    *signs
	speller  speller
	toFetch  chan store.Delivery // photos to download
	toListen chan store.Delivery // voice notes to transcribe
	toRecall chan chat.Message   // chats to ask the phone about, by their oldest message

	mu        sync.Mutex // held for each step; it guards all below
	policy    *access.Policy
	now       time.Time
	sessions  []*session // oldest first
	parked    bool       // there may be parked deliveries
	doubting  bool       // there may be messages in doubt
	preparing map[int64]bool
	skip      map[queue]int64 // its deliveries up to here have no taker
	recalled  map[store.Key]recall
	guests    outbox.Cap
	tallies   map[tallyKey]*tally
	pinned    *access.Policy // the last whose admins and trusted chats were pinned
	lastHeld  time.Time
	clock     *time.Timer
	alarm     time.Time // when clock fires
}

// New returns a Hub that carries on from what the database holds.
func New(dir config.Dir, db *store.Store, gate *access.Gate, link *waclient.Link, log *slog.Logger) (*Hub, error) {
	out := outbox.New(dir, db, gate, link, log)
	h := &Hub{
		dir: dir, db: db, gate: gate, link: link, log: log, out: out, relay: relay.New(dir, db, gate, out, log),
		signs:   newSigns(link, log),
		toFetch: make(chan store.Delivery, lineLength), toListen: make(chan store.Delivery, lineLength),
		toRecall: make(chan chat.Message, lineLength), recalled: map[store.Key]recall{},
		preparing: map[int64]bool{}, skip: map[queue]int64{}, clock: time.NewTimer(0), doubting: true,
		tallies: map[tallyKey]*tally{},
	}
	return h, h.step(func(tx *store.Tx) error {
		if err := Recall(tx, gate, link.Status().Account); err != nil {
			return err
		}
		parked, err := tx.Parked(1)
		if err != nil {
			return err
		}
		h.parked, h.policy = len(parked) > 0, gate.Policy()
		return errors.Join(h.keepPins(tx), h.inherit(tx))
	})
}

// Outbox returns the hub's way out.
func (h *Hub) Outbox() *outbox.Outbox { return h.out }

// Run runs the link and all that serves it, until ctx ends or the link asks for
// everything to be opened afresh with waclient.ErrPaired.
func (h *Hub) Run(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, work := range []func(context.Context){h.keepTime, h.out.Run, h.relay.Run, h.signs.run, h.keepSpellings, h.recallInTurn} {
		workers.Go(func() { work(ctx) })
	}
	for range photosAtOnce {
		workers.Go(func() { h.prepareFrom(ctx, h.toFetch) })
	}
	workers.Go(func() { h.prepareFrom(ctx, h.toListen) })
	return h.link.Run(ctx, waclient.Handler{
		Message: h.Receive, History: h.importHistory, Update: h.applyUpdates, Copy: h.out.Copy,
		MayResend: h.out.MayResend,
		Keeps:     h.mayKeep,
	})
}

// mayKeep reports whether a chat is archived, or may be once its number is confirmed.
func (h *Hub) mayKeep(c chat.Address) bool {
	policy := h.gate.Policy()
	return policy.Keeps(c) || policy.InDoubt(chat.Message{Chat: c, Sender: c})
}

// step runs fn as one transaction, and then hands the sessions what it pushed.
func (h *Hub) step(fn func(*store.Tx) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	committed := false
	defer func() { // also after a panic, or the next step would flush what was rolled back
		for _, s := range h.sessions {
			s.flush(committed)
		}
		if !committed {
			clear(h.skip) // the ids of deliveries that were rolled back will be used again
		}
	}()
	return h.db.Update(func(tx *store.Tx) error {
		tx.OnCommit(func() { committed = true })
		h.policy, h.now = h.gate.Policy(), time.Now()
		if err := fn(tx); err != nil {
			return err
		}
		return h.saveSessions(tx)
	})
}

// A Caller is who asks for something: a session, or a command run in a folder.
type Caller struct {
	Call    string             `json:"call"` // the same when the call is retried with another holder
	Session string             `json:"session,omitempty"`
	Project string             `json:"project,omitempty"`
	Process claudecode.Process `json:"process,omitzero"`
	In      chat.Address       `json:"-"`               // the chat whose turn it is, for the agent
	Shown   int64              `json:"shown,omitempty"` // the last event that the session had begun to write when it called
}
