package waclient

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// jobRetry is the wait after a failure. A job that asks WhatsApp has a pace besides.
const jobRetry = 30 * time.Second

// A jobQueue holds the work that would hold up messages if it were done in their turn.
type jobQueue struct {
	mu    sync.Mutex
	queue []job
	added chan struct{}
}

type job struct {
	name string
	do   task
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
	retries := map[string]*time.Timer{}
	defer func() {
		for _, retry := range retries {
			retry.Stop()
		}
	}()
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
			retry, failedBefore := retries[c.name]
			if failedBefore {
				retry.Stop()
				delete(retries, c.name)
			}
			err := catchPanic(ctx, c.do)
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				continue
			}
			if !failedBefore {
				log.Warn("cannot "+c.name, "error", redact(err))
			}
			wait, _ := errors.AsType[tooSoon](err)
			retries[c.name] = time.AfterFunc(max(jobRetry, time.Duration(wait)), func() { q.push(c) })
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
