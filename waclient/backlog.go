package waclient

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
)

const (
	// longBacklog is how many of the messages that WhatsApp has kept go straight
	// to the handler. That covers most absences, and shows that storing works.
	longBacklog = 32
	// backlogPause lets a batch gather, and backlogBatch keeps its transaction short.
	backlogPause = 15 * time.Millisecond
	backlogBatch = 256
)

// A backlog is the quick way through many kept messages. They gather in memory
// while their acknowledgements wait at the gate, and the goroutine that releases
// those first gives them to the handler, in one call and on another core. If that
// fails or never happens, WhatsApp still has them.
type backlog struct {
	handler func(context.Context, ...chat.Message) error
	buffer  *buffer

	left atomic.Int64 // messages that go straight to the handler before gathering starts
	over atomic.Bool  // WhatsApp has delivered all that it had kept

	flushing sync.Mutex
	failure  error // under flushing; nothing may follow a batch that was not stored

	mu       sync.Mutex
	messages []chat.Message
	unstored int            // those, and the ones that the handler is at work on
	handled  []handledEntry // decrypted copies that have to outlast them
}

func newBacklog(b *buffer, h Handler) *backlog {
	backlog := &backlog{handler: h.Message, buffer: b}
	backlog.left.Store(longBacklog)
	return backlog
}

// take adds m to the batch, or does as store does.
func (b *backlog) take(ctx context.Context, m chat.Message) error {
	if b.over.Load() || b.left.Add(-1) >= 0 {
		b.buffer.keys.wal.SyncAhead() // while the handler works
		return b.store(ctx, m)
	}
	b.mu.Lock()
	b.messages = append(b.messages, m)
	b.unstored++
	full := len(b.messages) >= backlogBatch
	b.mu.Unlock()
	if full {
		return b.flush(ctx)
	}
	return nil
}

// store gives m to the handler, after all that has gathered.
func (b *backlog) store(ctx context.Context, m chat.Message) error {
	if err := b.flush(ctx); err != nil {
		return err
	}
	return b.handler(ctx, m)
}

// clear has a decrypted copy cleared, once all that was taken before it is stored.
func (b *backlog) clear(entry handledEntry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unstored > 0 {
		b.handled = append(b.handled, entry)
		return
	}
	b.buffer.clearWhenOnDisk(entry)
}

// gather waits for a batch that has been begun to grow.
func (b *backlog) gather(ctx context.Context) {
	b.mu.Lock()
	n := len(b.messages)
	b.mu.Unlock()
	if n > 0 && n < backlogBatch/4 {
		backoff.Sleep(ctx, backlogPause)
	}
}

// finish ends the gathering, and hands over the last batch.
func (b *backlog) finish(ctx context.Context) error {
	b.over.Store(true)
	return b.flush(ctx)
}

// flush returns nil once the handler has stored all that was taken before the call.
func (b *backlog) flush(ctx context.Context) error {
	b.flushing.Lock()
	defer b.flushing.Unlock()
	b.mu.Lock()
	messages, handled := b.messages, b.handled
	b.messages, b.handled = nil, nil
	b.mu.Unlock()
	if b.failure == nil && len(messages) > 0 {
		b.failure = ctx.Err() // no call of the handler may outlast the connection
	}
	if b.failure == nil && len(messages) > 0 {
		b.failure = catchPanic(ctx, func(ctx context.Context) error { return b.handler(ctx, messages...) })
	}
	if b.failure != nil {
		return b.failure
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unstored -= len(messages)
	if b.unstored == 0 {
		handled = append(handled, b.handled...)
		b.handled = nil
	}
	b.buffer.clearWhenOnDisk(handled...)
	return nil
}
