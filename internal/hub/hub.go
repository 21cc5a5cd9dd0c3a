// Package hub joins the link, the sessions and the queue. It owns the step, the
// clock, intake and the phone's commands; packages delivery, session and turn own
// the state machines, and the hub calls them.
//
// Whatever happens, be it a message, a call or the clock, is one step: one
// transaction under one lock. Memory changes, and events reach the sessions, only
// once it has committed, so the next holder needs nothing but the database. Nothing
// in a step waits for the network.
package hub

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/grant"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/worker"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

const (
	// retryPause is the wait before a step that the disk refused is tried again.
	retryPause = 250 * time.Millisecond
	// mostReports is more than pile up while a disk is being cleared.
	mostReports = 4096
)

// A Hub routes the messages of one account.
type Hub struct {
	Outbox      *outbox.Outbox
	Attachments *worker.Attachments
	Backfill    *worker.Backfill
	Numbers     *worker.NumberResolver

	dir     config.Dir
	db      *store.Store
	gate    *access.Gate
	link    *waclient.Link
	relay   *relay.Relay
	typing  *worker.Typing
	log     *slog.Logger
	reports chan report
	stepped store.Signal // a step has committed

	diffOrdered store.Signal

	mu              sync.Mutex         // held for each step; it guards all below
	committed       *session.Table     // as the last step left it
	committedBursts map[burstKey]burst // likewise
	shared          delivery.Queue
	tallies         tallies
	check           Check // the present one, or the last
	clock           *time.Timer
	alarm           time.Time // when clock fires

	// These only spare work, and may err towards doing it.
	pinned                 *access.Policy // the last whose admins and trusted chats were pinned
	mayPark, mayUnverified bool           // there may be such messages
}

// New returns a Hub that carries on from what the database holds.
func New(dir config.Dir, db *store.Store, gate *access.Gate, link *waclient.Link, log *slog.Logger) (*Hub, error) {
	out := outbox.New(dir, db, gate, link, log)
	h := &Hub{
		Outbox: out, Backfill: worker.NewBackfill(db, gate, link, log), Numbers: worker.NewNumberResolver(db, gate, link, log),
		dir: dir, db: db, gate: gate, link: link, relay: relay.New(dir, db, gate, out, log), typing: worker.NewTyping(link, log), log: log,
		reports: make(chan report, mostReports),
		tallies: tallies{}, clock: time.NewTimer(0), mayUnverified: true,
	}
	h.Attachments = worker.NewAttachments(dir, db, link, log, func() error { return h.step(dispatchAll) })
	h.shared = delivery.Queue{Dir: dir, Out: out, Relay: h.relay, Log: log, WakeIn: h.wakeIn, Prepare: h.Attachments.Prepare, Shown: h.typing.Begin}
	h.shared.Reconsider()
	h.check = lastCheck(dir)
	err := db.View(func(tx *store.Tx) error {
		parked, err := tx.Parked(1)
		if err != nil {
			return err
		}
		h.mayPark = len(parked) > 0
		h.committed, err = session.Load(tx, time.Now())
		return errors.Join(err, worker.InformGate(tx, gate, link.Status().Account))
	})
	if err != nil {
		return nil, err
	}
	return h, h.step((*step).keepPins)
}

// Run runs the link and all that serves it, until ctx ends or the link asks for
// everything to be opened afresh with waclient.ErrPaired.
func (h *Hub) Run(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, work := range []func(context.Context){
		h.keepTime, h.keepUpToDate, h.storeReports, h.answerDiffs, h.Outbox.Run, h.relay.Run, h.typing.Run, h.Numbers.Run, h.Backfill.Run, h.Attachments.Run,
	} {
		workers.Go(func() { work(ctx) })
	}
	return h.link.Run(ctx, waclient.Handler{
		Prepare: h.prepare,
		Message: h.Receive, History: h.importHistory, Update: h.applyUpdates, Copy: h.Outbox.Copy, MayResend: h.Outbox.MayResend,
		KnowsGroups: h.knowsGroups, Receipt: h.Outbox.Confirm,
		Keeps: func(c chat.Address) bool {
			policy := h.gate.Policy()
			return policy.Keeps(c) || policy.AwaitsLookup(chat.Message{Chat: c, Sender: c})
		},
	})
}

// A step is the hub within one transaction.
type step struct {
	*Hub
	tx       *store.Tx
	now      time.Time
	policy   *access.Policy
	sessions *session.Table // a copy, until the step commits
	bursts   map[burstKey]burst
	queue    *delivery.Step
}

// step runs fn as one transaction, and then hands the sessions what it pushed.
func (h *Hub) step(fn func(*step) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.committed
	defer func() { // also after a panic
		if h.committed == before {
			h.shared.Reconsider() // the ids of deliveries that were rolled back will be used again
		}
	}()
	return h.db.Update(func(tx *store.Tx) error {
		now := time.Now()
		st := &step{Hub: h, tx: tx, now: now, sessions: before.Copy(now), bursts: h.committedBursts}
		st.queue = &delivery.Step{Queue: &h.shared, Tx: tx, Sessions: st.sessions, Now: now}
		st.readPolicy()
		tx.OnCommit(func() {
			h.committed, h.committedBursts = st.sessions, st.bursts
			st.sessions.Flush()
			h.stepped.Fire()
		})
		if err := fn(st); err != nil {
			return err
		}
		return st.sessions.Save(tx, before)
	})
}

func (st *step) readPolicy() {
	st.policy = st.gate.Policy()
	st.queue.Policy = st.policy
}

func dispatchAll(st *step) error { return st.queue.DispatchAll() }

// A report is a step for something that nobody will bring again: a hook, a prompt,
// the end of a turn.
type report struct {
	run  func(*step) error
	done chan error
}

// report runs such a step after those reported before it. While the disk refuses
// it, it is tried again, even if ctx ends.
func (h *Hub) report(ctx context.Context, fn func(*step) error) error {
	r := report{fn, make(chan error, 1)}
	select {
	case h.reports <- r:
	default:
		return chat.Unavailable.Errorf("nothing can be stored. Run: whatsapp-channel doctor")
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// reportAndGo is report for a caller that does not wait for the outcome.
func (h *Hub) reportAndGo(fn func(*step) error) {
	gone, cancel := context.WithCancel(context.Background())
	cancel()
	_ = h.report(gone, fn)
}

func (h *Hub) storeReports(ctx context.Context) {
	for {
		var r report
		select {
		case <-ctx.Done():
			return
		case r = <-h.reports:
		}
		err := h.step(r.run)
		if store.IsFault(err) {
			h.log.Error("cannot store what a session reported, and will try again", "err", err)
		}
		for store.IsFault(err) {
			if !backoff.Sleep(ctx, retryPause) {
				return
			}
			err = h.step(r.run)
		}
		r.done <- err
	}
}

// A Caller is who asks for something: a session, or a command run in a folder.
type Caller struct {
	Call    string             `json:"-"` // the same when the call is retried with another holder
	Session string             `json:"session,omitempty"`
	Chat    chat.Address       `json:"chat,omitzero"` // for the agent and its children: whose turn it is
	Project string             `json:"project,omitempty"`
	Process claudecode.Process `json:"process,omitzero"`
	Grant   *grant.Terms       `json:"grant,omitempty"` // set for a remote client
	Shown   int64              `json:"-"`               // the last event that the session had written when it called
}

// Conversation returns the one that a call's result goes into, if that is known.
func (c Caller) Conversation(dir config.Dir) claudecode.Conversation {
	if !c.Chat.IsZero() {
		return claudecode.ThreadOf(dir, c.Chat.JID)
	}
	return c.Process.Conversation(dir)
}

// TurnNotes returns the name under which notes on the caller's present turn are kept.
// The agent's turn begins before its thread is known.
func (c Caller) TurnNotes(dir config.Dir) claudecode.Conversation {
	if !c.Chat.IsZero() {
		return claudecode.Conversation("agent-" + cmp.Or(c.Chat.LID, c.Chat.JID))
	}
	return c.Process.Conversation(dir)
}
