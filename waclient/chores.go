package waclient

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// A chore that keeps failing is left to the next connection, which starts by
// fetching everything anew.
const (
	choreTries = 3
	choreRetry = 30 * time.Second
)

// chores is the work that would hold up messages if it were done in their turn.
type chores struct {
	mu    sync.Mutex
	queue []chore
	added chan struct{}
}

type chore struct {
	name     string
	do       task
	failures int
}

// add queues a chore, unless one of that name is still waiting.
func (q *chores) add(name string, do task) { q.push(chore{name: name, do: do}) }

func (q *chores) push(c chore) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.ContainsFunc(q.queue, func(other chore) bool { return other.name == c.name }) {
		q.queue = append(q.queue, c)
		signal(q.added)
	}
}

// run does one chore at a time until ctx ends.
func (q *chores) run(ctx context.Context, log *slog.Logger) {
	for {
		select {
		case <-q.added:
		case <-ctx.Done():
			return
		}
		q.mu.Lock()
		due := q.queue
		q.queue = nil
		q.mu.Unlock()
		for _, c := range due {
			err := safely(ctx, c.do)
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				continue
			}
			log.Warn("cannot "+c.name, "error", redact(err))
			if c.failures++; c.failures < choreTries {
				time.AfterFunc(choreRetry, func() { q.push(c) })
			}
		}
	}
}

// signal wakes the reader of a channel with room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
