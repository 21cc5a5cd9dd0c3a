package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/session"
)

const (
	// idleTime is how long a child waits for the next message. Starting one again
	// costs a fraction of a second.
	idleTime = 10 * time.Minute
	// closeWait is how long the news of a stopped turn waits for its child to go.
	// By then the child has had its signal.
	closeWait = 2 * exitTime
)

// errStopped is what /stop ends a turn with.
var errStopped = errors.New("stopped")

// A job is a message or a command, waiting for its place in a lane.
type job func(context.Context, *lane)

// queued is a job in a lane's queue.
type queued struct {
	from        session.Event
	do          job
	erases      bool // it erases the chat
	mayBePassed bool // a later message may join a running turn ahead of it
}

// A lane does one chat's jobs in order. Only its goroutine writes the chat's
// record and memory, or touches its children.
type lane struct {
	*Agent
	account chat.JID
	wake    chan struct{}
	end     context.CancelFunc
	idle    map[chat.Role]child // each holds one of its pool's idle tokens
	closing sync.WaitGroup      // the children that are being closed

	// These are for an admin's background work (background.go).
	watched    worker        // it waits like an idle child, but holds no token and is not closed for idleness
	owesResult bool          // the chat's last turn left something running
	leftBy     session.Event // the message of that turn
	leftAt     time.Time

	// Agent.mu guards these.
	chat  chat.Address
	queue []queued
	stop  context.CancelCauseFunc // set while a model works, or waits to
	since time.Time               // when it began to work; zero while it waits for a slot
	// stopAsked keeps a /stop that came after a turn, before its background work was watched.
	stopAsked bool
}

// run works until the lane has been idle for long, or ctx ends.
func (l *lane) run(ctx context.Context) {
	defer l.end()
	defer l.closing.Wait()
	defer l.closeIdle()
	for ctx.Err() == nil {
		if l.attendBackground(ctx) {
			continue
		}
		if do := l.next(); do != nil {
			do(ctx, l)
			continue
		}
		if l.watched != nil {
			l.watch(ctx)
			continue
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
		case <-time.After(idleTime):
			l.closeIdle()
			l.closing.Wait() // first, so that no thread ever has two children
			if l.retire() {
				return
			}
		}
	}
}

// turnEnvValue lets a child's MCP server speak for this chat's turns.
func (l *lane) turnEnvValue() string { return l.client.TurnOf(l.address()) }

func (l *lane) address() chat.Address {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.chat
}

func (l *lane) next() job {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		return nil
	}
	do := l.queue[0].do
	l.queue = l.queue[1:]
	return do
}

// retire removes the lane, unless a job has just come.
func (l *lane) retire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) > 0 {
		return false
	}
	l.lanes = slices.DeleteFunc(l.lanes, func(other *lane) bool { return other == l })
	return true
}

// acquireSlot waits for a role's turn to run, and returns the context that /stop ends.
// If that happens during the wait, the context has ended already.
func (l *lane) acquireSlot(ctx context.Context, role chat.Role) (_ context.Context, release func()) {
	ctx, stop := context.WithCancelCause(ctx)
	l.markWorking(stop, time.Time{})
	running, held := l.pools[role].running, false
	select {
	case running <- struct{}{}:
		held = true
		l.markWorking(stop, time.Now())
	case <-ctx.Done():
	}
	return ctx, sync.OnceFunc(func() {
		l.markWorking(nil, time.Time{})
		stop(nil)
		if held {
			<-running
		}
	})
}

func (l *lane) markWorking(stop context.CancelCauseFunc, since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopAsked && stop != nil {
		stop(errStopped)
	}
	l.stop, l.since, l.stopAsked = stop, since, false
}

// withChild runs use on the child that has a role's thread. A child that fails or
// is stopped is closed, and with it any command that it has left running.
func (l *lane) withChild(ctx context.Context, r *record, role chat.Role, use func(child) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := l.takeIdle(role)
	if c != nil && !c.alive() {
		l.discard(c)
		c = nil
	}
	if c == nil {
		spec := l.specFor(r, role)
		spec.turn = l.turnEnvValue()
		if spec.thread != "" {
			l.closing.Wait() // one of them may still be saving it
		}
		if c, err = l.backend.start(ctx, spec); err != nil {
			return err
		}
	}
	if err = use(c); err == nil {
		l.keep(role, c)
		return nil
	}
	select {
	case <-l.discard(c):
	case <-time.After(closeWait):
	}
	return err
}

// discard closes a child without keeping the chat waiting: Codex gives its MCP
// servers two seconds to exit, and waits them out even if they have.
func (l *lane) discard(c child) <-chan struct{} {
	gone := make(chan struct{})
	l.closing.Go(func() {
		defer close(gone)
		c.close()
	})
	return gone
}

// takeIdle takes a role's idle child, if there is one.
func (l *lane) takeIdle(role chat.Role) child {
	if w := l.watched; w != nil && role == chat.Admin {
		l.watched = nil
		return w
	}
	c := l.idle[role]
	if c != nil {
		delete(l.idle, role)
		<-l.pools[role].idle
	}
	return c
}

// closeIdle closes the idle children, so that the next turn starts from the record.
func (l *lane) closeIdle() {
	for _, role := range roles {
		if c := l.takeIdle(role); c != nil {
			l.discard(c)
		}
	}
}
