package hub

import (
	"context"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

const (
	// pullLease is how long a client that fetches its messages still counts as
	// listening after a call: it is probably working on what it got.
	pullLease = 2 * time.Minute
	// batchSize stops a batch well short of what clients accept as one result.
	batchSize = 20_000
)

// A puller is a session's state in wait_for_messages.
type puller struct {
	waiting  bool
	pulledAt time.Time
	batch    []Event
	size     int
	fetched  store.Signal
}

// Fetch returns a session's unanswered messages and those queued for it. If there
// are none it waits for one, at most as long as patience.
func (h *Hub) Fetch(ctx context.Context, c Caller, patience time.Duration) (events []Event, err error) {
	var s *session
	var fetched <-chan struct{}
	err = h.step(func(tx *store.Tx) error {
		if err := h.policy.Halted(); err != nil {
			return err
		}
		switch found := h.session(c.Session); {
		case found == nil:
			return chat.Unavailable.Errorf("only an MCP session can wait for messages")
		case found.waiting:
			return chat.Invalid.Errorf("this session is already waiting for messages. Use that call's result")
		default:
			s = found
		}
		if s.Host == "" && !s.Listening && s.Kind == Push {
			s.Kind, s.dirty = Pull, true // not Claude Code, and it has now shown how it reads
		}
		s.waiting, fetched = true, s.fetched.Next()
		if err := h.fetchUnanswered(tx, s); err != nil {
			return err
		}
		return h.reroute(tx)
	})
	if s == nil {
		return nil, err
	}
	if err == nil {
		select {
		case <-fetched:
		case <-time.After(patience):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	events = s.batch
	s.waiting, s.pulledAt, s.batch, s.size = false, time.Now(), nil, 0
	return events, err
}

// fetchUnanswered hands a session again what it has not answered.
func (h *Hub) fetchUnanswered(tx *store.Tx, s *session) error {
	pushed, err := tx.PushedTo(s.ID)
	if err != nil {
		return err
	}
	for _, d := range pushed {
		if d.Aside || !s.hasRoom() {
			continue
		}
		if d.Seq > 0 && d.Seq <= s.acked {
			d.Pushes++
		}
		if d.Offered = true; d.Pushes >= maxPushes || h.now.Sub(d.FreshAt) > shelfLife {
			if err := h.giveUp(tx, d); err != nil {
				return err
			}
			continue
		}
		m, ok, err := h.readmit(tx, &d)
		if ok {
			err = h.push(tx, s, &store.Route{}, []parcel{{d, m}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
