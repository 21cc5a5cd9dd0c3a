package backoff

import (
	"context"
	"testing"
	"time"
)

func TestWaitsDoubleUpToTheLongestAndStartOverAfterAReset(t *testing.T) {
	d := Delay{First: time.Second, Longest: 5 * time.Second}
	for range 2 {
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
			if got := d.Next(); got != seconds*time.Second {
				t.Fatalf("waits %v, want %v", got, seconds*time.Second)
			}
		}
		d.Reset()
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if !Sleep(ctx, 0) {
		t.Error("a sleep that ran its course says that it was cut short")
	}
	cancel()
	if Sleep(ctx, time.Hour) {
		t.Error("a sleep that was cut short says that it ran its course")
	}
}
