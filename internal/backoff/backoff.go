// Package backoff spaces out attempts at something that keeps failing.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Delay doubles from First to Longest.
type Delay struct {
	First, Longest time.Duration
	// Jitter takes up to half off each wait, so that clients that lost a server
	// together do not return together.
	Jitter bool

	last time.Duration // before jitter
}

// Next returns how long to wait after one more failure.
func (d *Delay) Next() time.Duration {
	d.last = min(max(2*d.last, d.First), d.Longest)
	if d.Jitter {
		return d.last - rand.N(d.last/2)
	}
	return d.last
}

// Reset makes the next wait the first again.
func (d *Delay) Reset() { d.last = 0 }

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
