package waclient

import (
	"context"
	"sync"
)

// waiters brings the phone's answers to the calls that wait for them, on
// whichever connection they come.
type waiters[T any] struct {
	mu      sync.Mutex
	waiting map[chan T]func(T) bool
}

// expect returns a channel for the first answer that is wanted, until ctx ends.
func (w *waiters[T]) expect(ctx context.Context, wanted func(T) bool) <-chan T {
	answer := make(chan T, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting == nil {
		w.waiting = map[chan T]func(T) bool{}
	}
	w.waiting[answer] = wanted
	context.AfterFunc(ctx, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.waiting, answer)
	})
	return answer
}

func (w *waiters[T]) deliver(v T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for answer, wanted := range w.waiting {
		if wanted(v) {
			answer <- v
			delete(w.waiting, answer)
		}
	}
}
