package waclient

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// A job that keeps failing is left to the next connection, which starts by
// fetching everything anew.
const (
	jobTries = 3
	jobRetry = 30 * time.Second
)

// A jobQueue holds the work that would hold up messages if it were done in their turn.
type jobQueue struct {
	mu    sync.Mutex
	queue []job
	added chan struct{}
}

type job struct {
	name     string
	do       task
	failures int
}

// add queues a job, unless one of that name is still waiting.
func (q *jobQueue) add(name string, do task) { q.push(job{name: name, do: do}) }

func (q *jobQueue) push(c job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.ContainsFunc(q.queue, func(other job) bool { return other.name == c.name }) {
		q.queue = append(q.queue, c)
		signal(q.added)
	}
}

// run does one job at a time until ctx ends.
func (q *jobQueue) run(ctx context.Context, log *slog.Logger) {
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
			err := catchPanic(ctx, c.do)
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				continue
			}
			log.Warn("cannot "+c.name, "error", redact(err))
			c.failures++
			if c.failures < jobTries {
				time.AfterFunc(jobRetry, func() { q.push(c) })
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
