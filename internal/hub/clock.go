package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"whatsapp-channel/internal/media"
	"whatsapp-channel/internal/worker"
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

// A job is work that time alone calls for.
type job struct {
	name  string
	every time.Duration // 0 is whenever the clock fires
	do    func(*step) error
	last  time.Time
	fault string
}

// keepTime does the jobs until ctx ends. Each is a step of its own, so that one
// that fails does not undo the others.
func (h *Hub) keepTime(ctx context.Context) {
	jobs := []job{
		{name: "unheard hooks", do: (*step).catchUpOnHooks},
		{name: "sessions", do: (*step).tendSessions},
		{name: "admins and trusted chats", do: (*step).keepPins},
		{name: "remote clients", every: tick / 2, do: (*step).endLapsedGrants},
		{name: "unverified senders", do: (*step).verifySenders},
		{name: "parked messages", do: (*step).unpark},
		{name: "stray messages", every: tick / 2, do: func(st *step) error { return st.queue.RecallStrays() }},
		{name: "queue", do: dispatchAll},
		{name: "held messages", every: tick / 2, do: func(st *step) error { return st.queue.AskAboutHeld() }},
		{name: "notices", every: tick / 2, do: func(st *step) error { return st.queue.ExplainSilence() }},
		{name: "turns", every: tick / 2, do: (*step).tickTurns},
		{name: "prompts", every: tick / 2, do: func(st *step) error { return st.relay.Expire(st.tx) }},
		{name: "unreleased messages", every: time.Minute, do: func(st *step) error { return st.queue.DropUnreleased() }},
		{name: "reminders", every: tick / 2, do: func(st *step) error { return st.reminders().SendDue(st.policy) }},
		{name: "drafts for later", every: tick / 2, do: (*step).sendDueDrafts},
		{name: "disappearing messages", every: tick / 2, do: (*step).expireMessages},
		{name: "phone", every: time.Minute, do: (*step).missPhone},
		{name: "tidying", every: 10 * time.Minute, do: (*step).tidy, last: time.Now().Add(-9 * time.Minute)}, // not at start-up
	}
	for {
		select {
		case <-ctx.Done():
			if err := h.step((*step).leave); err != nil {
				h.log.Error("cannot save the sessions", "err", err)
			}
			return
		case <-h.clock.C:
		}
		h.mu.Lock()
		h.alarm = time.Now().Add(tick)
		h.clock.Reset(tick)
		h.mu.Unlock()
		for i := range jobs {
			j := &jobs[i]
			if time.Since(j.last) < j.every || ctx.Err() != nil {
				continue
			}
			j.last = time.Now()
			err := h.step(j.do)
			if err != nil && err.Error() != j.fault { // when it begins, and not at every tick
				h.log.Error("cannot attend to "+j.name, "err", err)
			}
			j.fault = fmt.Sprint(err)
		}
	}
}

// wakeIn has the jobs done no later than d from now. The caller holds h.mu.
func (h *Hub) wakeIn(d time.Duration) {
	if at := time.Now().Add(d); at.Before(h.alarm) {
		h.alarm = at
		h.clock.Reset(d)
	}
}

func (st *step) reminders() worker.Reminders {
	return worker.Reminders{Tx: st.tx, Out: st.Outbox, Now: st.now, Run: st.runReminder}
}

func (st *step) sendDueDrafts() error {
	if !st.link.Status().Ready || st.policy.Halted() != nil {
		return nil
	}
	return st.relay.SendDue(st.tx, st.now)
}

// leave is a holder's last step.
func (st *step) leave() (err error) {
	st.tallies.flush(st.log, st.now)
	for _, s := range st.sessions.All {
		err = errors.Join(err, st.queue.RecordWrites(s))
	}
	return err
}

func (st *step) expireMessages() error { return st.tx.Expire(st.link.Now()) }

func (st *step) missPhone() error {
	status := st.link.Status()
	if !status.Linked || status.PhoneSeen.IsZero() || st.now.Sub(status.PhoneSeen) < phoneAbsence {
		return nil
	}
	return st.Outbox.Warn(st.tx, "phone unseen", status.PhoneSeen, fmt.Sprintf(
		"The phone with %s has not been seen for %d days. Open WhatsApp on it: after 14 days this link is dropped.",
		status.Account, int(st.now.Sub(status.PhoneSeen).Hours()/24)))
}

func (st *step) tidy() error {
	st.tallies.flush(st.log, st.now.Add(-time.Hour))
	st.queue.Reconsider() // any message may have shown two chats to be one
	if err := st.tx.Prune(st.now.Add(-remembered)); err != nil {
		return err
	}
	paths, err := st.tx.SpooledFiles()
	if err != nil {
		return err
	}
	keep := map[string]bool{}
	for _, path := range paths {
		keep[path] = true
	}
	return media.SweepSpool(st.dir, keep)
}
