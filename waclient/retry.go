package waclient

import (
	"context"
	"time"

	"go.mau.fi/whatsmeow/store"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
)

const (
	firstRetry   = 100 * time.Millisecond // most drops are over at once
	longestRetry = 30 * time.Second       // how long an outage may seem to outlast itself

	// Timers stand still while the computer sleeps, so the wall clock is read this often.
	clockCheck = 10 * time.Second
	// A check that is this late means sleep, which few sockets survive.
	sleepGap = 20 * time.Second
)

func newRetryDelay() backoff.Delay {
	return backoff.Delay{First: firstRetry, Longest: longestRetry, Jitter: true}
}

// A refusal ends a connection in a way that trying again at once would not mend.
type refusal struct {
	cause  chat.Cause
	detail string
	lasts  time.Duration // if WhatsApp said
}

func (r refusal) Error() string { return "refused by WhatsApp: " + string(r.cause) }

// refuse puts the link on hold. Repeated refusals lengthen the hold until there
// are four tries a day: too few to fight another client or to annoy WhatsApp,
// yet the link comes back by itself.
func (r *record) refuse(why refusal, now time.Time) {
	waits := []time.Duration{time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour}
	if why.cause == chat.Banned {
		waits = waits[2:]
	}
	wait := waits[min(max(r.Strikes, 0), len(waits)-1)]
	if why.lasts > 0 {
		wait = why.lasts
	}
	r.Strikes++
	r.Hold = hold{Cause: why.cause, Detail: why.detail, Until: now.Add(wait).Round(0), Build: store.GetWAVersion().String()}
}

// awaitWake returns true when the computer has slept or its clock has been set, and
// false when ctx ends.
func awaitWake(ctx context.Context, now func() time.Time) bool {
	for {
		before := now().Round(0) // without its monotonic reading
		if !backoff.Sleep(ctx, clockCheck) {
			return false
		}
		if (now().Sub(before) - clockCheck).Abs() > sleepGap {
			return true
		}
	}
}
