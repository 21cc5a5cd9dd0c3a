package hub

import (
	"context"
	"fmt"
	"time"

	"whatsapp-channel/internal/media"
	"whatsapp-channel/store"
)

const (
	// tick is the longest that the hub goes without looking at the time and at
	// access.json. Looking costs a few indexed queries.
	tick = time.Second
	// remembered outlasts the 14 days for which WhatsApp may send a message again.
	remembered = 15 * 24 * time.Hour
	// phoneAbsence leaves two days before WhatsApp unlinks an unused phone's devices.
	phoneAbsence = 12 * 24 * time.Hour
)

// A chore is work that time alone calls for.
type chore struct {
	name  string
	every time.Duration // 0 is whenever the clock fires
	do    func(*store.Tx) error
	last  time.Time
	fault string
}

// keepTime does the chores until ctx ends. Each is a step of its own, so that
// one that fails does not undo the others.
func (h *Hub) keepTime(ctx context.Context) {
	chores := []chore{
		{name: "sessions", do: h.tendSessions},
		{name: "admins and trusted chats", do: h.keepPins},
		{name: "the log", every: time.Minute, do: func(*store.Tx) error { h.logTallies(h.now.Add(-time.Hour)); return nil }},
		{name: "unconfirmed senders", do: h.resolveDoubts},
		{name: "parked messages", do: h.unpark},
		{name: "stray messages", every: tick / 2, do: h.recallStrays},
		{name: "queue", do: h.dispatchAll},
		{name: "held messages", every: tick / 2, do: h.askAboutHeld},
		{name: "notices", every: tick / 2, do: h.explainSilence},
		{name: "progress", every: tick / 2, do: h.showProgress},
		{name: "prompts", every: tick / 2, do: h.relay.Expire},
		{name: "unreleased messages", every: time.Minute, do: h.dropHeld},
		{name: "reminders", every: tick / 2, do: h.sendReminders},
		{name: "disappearing messages", every: tick / 2, do: h.expireMessages},
		{name: "phone", every: time.Minute, do: h.missPhone},
		{name: "tidying", every: 10 * time.Minute, do: h.tidy, last: time.Now().Add(-9 * time.Minute)}, // not at start-up
	}
	for {
		select {
		case <-ctx.Done():
			if err := h.step(func(tx *store.Tx) error { h.logTallies(h.now); return h.recordWrites(tx) }); err != nil {
				h.log.Error("cannot save the sessions", "err", err)
			}
			return
		case <-h.clock.C:
		}
		h.mu.Lock()
		h.alarm = time.Now().Add(tick)
		h.clock.Reset(tick)
		h.mu.Unlock()
		for i := range chores {
			if c := &chores[i]; time.Since(c.last) >= c.every && ctx.Err() == nil {
				c.last = time.Now()
				h.report(c, h.step(c.do))
			}
		}
	}
}

// report logs a chore's failure when it begins, and not at every tick.
func (h *Hub) report(c *chore, err error) {
	if fault := fmt.Sprint(err); fault != c.fault {
		c.fault = fault
		if err != nil {
			h.log.Error("cannot attend to "+c.name, "err", err)
		}
	}
}

// wakeIn has the chores done no later than d from now. The caller holds h.mu.
func (h *Hub) wakeIn(d time.Duration) {
	if at := time.Now().Add(d); at.Before(h.alarm) {
		h.alarm = at
		h.clock.Reset(d)
	}
}

func (h *Hub) expireMessages(tx *store.Tx) error {
	files, err := tx.Expire(h.now)
	tx.OnCommit(func() { media.Remove(h.dir, files...) })
	return err
}

func (h *Hub) missPhone(tx *store.Tx) error {
	status := h.link.Status()
	if !status.Linked || status.PhoneSeen.IsZero() || h.now.Sub(status.PhoneSeen) < phoneAbsence {
		return nil
	}
	return h.out.Warn(tx, "phone unseen", status.PhoneSeen, fmt.Sprintf(
		"The phone with %s has not been seen for %d days. Open WhatsApp on it: after 14 days this link is dropped.",
		status.Account, int(h.now.Sub(status.PhoneSeen).Hours()/24)))
}

func (h *Hub) tidy(tx *store.Tx) error {
	clear(h.skip) // any message may have shown two chats to be one
	if err := tx.Prune(h.now.Add(-remembered)); err != nil {
		return err
	}
	paths, err := tx.SpooledFiles()
	if err != nil {
		return err
	}
	keep := map[string]bool{}
	for _, path := range paths {
		keep[path] = true
	}
	return media.SweepSpool(h.dir, keep)
}
