package waclient

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.mau.fi/whatsmeow/proto/waWa6"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
)

const (
	// A connection that lasted this long, or brought a message, was a good one,
	// and the next try is quick again.
	goodConnection = 5 * time.Second
	// One that lasted this long shows that earlier refusals are a thing of the past.
	lastingConnection = 10 * time.Minute
	// unlinkedPoll is how often an unlinked holder looks at link.json, which it may do
	// for weeks. pairingPoll is the same while someone pairs and waits for it.
	unlinkedPoll = time.Second
	pairingPoll  = 200 * time.Millisecond
)

// Run keeps the link connected and gives h what arrives. It returns nil when ctx
// ends. While there is no account it waits for [Pair] to link one, in any
// process, and then returns [ErrPaired]. No call of h outlasts Run.
func (l *Link) Run(ctx context.Context, h Handler) error {
	defer l.change(func() { l.phase, l.retryAt = chat.Disconnected, time.Time{} })
	l.keepsChat.Store(&h.Keeps)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reporting.Go(func() { l.unlogged.report(ctx, l.log) })

	if l.device != nil {
		l.deliverFiled(ctx, h)
	}
	retry := newRetryDelay()
	l.retryIn(0)
	for l.awaitRetry(ctx) {
		began := time.Now()
		c := l.newConnection(ctx, h)
		earlier := l.currentRecord().Paces.owed(loginPace, began)
		counted := c.countLogin()
		err := c.run()
		switch {
		case time.Since(began) > lastingConnection:
			l.updateRecord(func(r *record) { r.Strikes = 0 })
		case c.brought.Load() && errors.Is(err, errStorage): // what it brought may come again, so it earns nothing
			l.spend(loginPace, 1+int(earlier.Round(loginPace.every)/loginPace.every))
		case counted.Load() && ctx.Err() != nil: // whoever ends a session has asked for the next login
			l.spend(loginPace, -1)
		}
		if why, ok := errors.AsType[refusal](err); ok {
			l.refused(ctx, why)
			continue
		}
		if ctx.Err() != nil || !l.currentRecord().linked() {
			break
		}
		if c.wasGood() && !errors.Is(err, errStorage) {
			retry.Reset()
		}
		wait := l.retryIn(retry.Next())
		l.log.Warn("no connection to WhatsApp", "why", redact(err), "retry", wait.Round(time.Millisecond))
	}
	return l.awaitPairing(ctx)
}

// countLogin counts the login just before it is made, so that a process which keeps
// dying is paced too, and sets a flag. An attempt that fails earlier has asked nothing
// of WhatsApp.
func (c *connection) countLogin() *atomic.Bool {
	counted, payload := new(atomic.Bool), c.client.GetClientPayload
	c.client.GetClientPayload = func() *waWa6.ClientPayload {
		counted.Store(true)
		c.link.spend(loginPace, 1)
		return payload()
	}
	return counted
}

// retryIn sets the time of the next login, and returns how long that is from now.
func (l *Link) retryIn(wait time.Duration) time.Duration {
	wait = max(wait, l.wait(loginPace))
	if wait > 0 {
		l.change(func() { l.retryAt = time.Now().Add(wait) })
	}
	return wait
}

// awaitRetry waits out the back-off and any hold. It reports whether there is
// then still reason to connect.
func (l *Link) awaitRetry(ctx context.Context) bool {
	for {
		l.updateRecord(func(r *record) { _ = r.followConfig(l.dir) }) // status and doctor name a broken config.json
		s, changed := l.watch()
		if ctx.Err() != nil || !s.Linked {
			return false
		}
		wait := time.Until(s.RetryAt)
		if wait <= 0 {
			l.updateRecord(func(r *record) { r.Hold = hold{} })
			return true
		}
		select {
		case <-time.After(min(wait, clockCheck)):
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (l *Link) refused(ctx context.Context, why refusal) {
	switch {
	case why.cause == chat.LoggedOut:
		if err := l.unlink(ctx, why.cause); err != nil {
			l.log.Error("cannot erase the keys", "error", err)
		}
	case why.cause == chat.Outdated && l.refreshVersion(ctx, outdatedPace):
		l.log.Info("client version refreshed", "version", l.Status().ClientVersion)
	case why.cause == chat.Outdated && ctx.Err() != nil:
		// The refresh was cut short, and the next process deserves its own.
	default:
		l.updateRecord(func(r *record) { r.refuse(why, time.Now()) })
	}
	if s := l.Status(); s.Cause == why.cause {
		l.log.Error("WhatsApp refused the link", "cause", s.Cause, "advice", s.Advice)
	}
}

// awaitPairing returns ErrPaired when there is a device and no pairing is under
// way. Pair writes link.json before it starts, so one stat shows when to look,
// and it is followed by its lock from then on, in case it dies.
func (l *Link) awaitPairing(ctx context.Context) error {
	var seen os.FileInfo
	pause := map[bool]time.Duration{false: unlinkedPoll, true: pairingPoll}
	for pairing := false; ctx.Err() == nil; backoff.Sleep(ctx, pause[pairing]) {
		info, err := os.Stat(l.dir.Join(recordFile))
		if err != nil || !pairing && seen != nil && os.SameFile(seen, info) && seen.ModTime().Equal(info.ModTime()) {
			continue
		}
		pairing = pairingUnderWay(l.dir)
		if !pairing {
			device, err := l.keys.device(ctx)
			if err != nil {
				continue
			}
			// Our own device is still there if it could not be erased.
			if device != nil && (l.device == nil || *device.NoiseKey.Pub != *l.device.NoiseKey.Pub) {
				return ErrPaired
			}
		}
		seen = info
		l.change(func() { l.record.Pairing = pairing })
	}
	return nil
}
