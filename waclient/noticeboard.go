package waclient

import (
	"context"
	"sync"
)

// A noticeboard brings the phone's answers to the calls that wait for them, on
// whichever connection they come.
type noticeboard[T any] struct {
	mu      sync.Mutex
	waiting map[chan T]func(T) bool
}

// expect returns a channel for the first answer that is wanted, until ctx ends.
func (b *noticeboard[T]) expect(ctx context.Context, wanted func(T) bool) <-chan T {
	answer := make(chan T, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = map[chan T]func(T) bool{}
	}
	b.waiting[answer] = wanted
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.waiting, answer)
	})
	return answer
}

func (b *noticeboard[T]) post(v T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for answer, wanted := range b.waiting {
		if wanted(v) {
			answer <- v
			delete(b.waiting, answer)
		}
	}
}
