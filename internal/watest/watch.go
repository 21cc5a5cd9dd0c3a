package watest

import (
	"context"
	"errors"
	"sync"
)

var errExited = errors.New("the process has exited")

// A watch guards what a process has said so far, and wakes those who wait for more.
type watch struct {
	mu      sync.Mutex
	changed chan struct{} // nil while nobody waits
	over    bool          // nothing more will come
}

func (w *watch) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

func (w *watch) end() { w.update(func() { w.over = true }) }

// until calls done, under the lock, after every update until it is true.
func (w *watch) until(ctx context.Context, done func() bool) error {
	for {
		w.mu.Lock()
		ok, over := done(), w.over
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed := w.changed
		w.mu.Unlock()
		switch {
		case ok:
			return nil
		case over:
			return errExited
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watch) waitEnd(ctx context.Context) error {
	return w.until(ctx, func() bool { return w.over })
}
