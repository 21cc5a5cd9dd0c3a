package waclient

import (
	"context"
	"encoding/json"
	"errors"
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
	backlogPause = 20 * time.Millisecond
	backlogBatch = 128

	// A row is a chat.Message as JSON. It may be read by a later version.
	backlogTable = `CREATE TABLE IF NOT EXISTS backlog (id INTEGER PRIMARY KEY, message BLOB NOT NULL)`
)

// A backlog is the quick way through many kept messages. Each is filed in
// device.db, in the commit that decrypts it, and can be acknowledged after that
// one sync. The handler takes them from there in batches, on another core. What
// a crash leaves in the table is handed over before anything newer.
type backlog struct {
	keys    *keys
	handler func(context.Context, ...chat.Message) error
	filed   chan struct{}

	left atomic.Int64 // messages that go straight to the handler before filing starts
	over atomic.Bool  // WhatsApp has delivered all that it had kept

	draining sync.Mutex
	empty    atomic.Bool // the table is known to be
	dirty    bool        // its text may be in the write-ahead log; under draining
}

func newBacklog(k *keys, h Handler) *backlog {
	b := &backlog{keys: k, handler: h.Message, filed: make(chan struct{}, 1)}
	b.left.Store(longBacklog)
	signal(b.filed) // by an earlier connection, perhaps
	return b
}

// take files m, or gives it to the handler after all that is filed.
func (b *backlog) take(ctx context.Context, m chat.Message) error {
	if b.over.Load() || b.left.Add(-1) >= 0 {
		if err := b.drain(ctx); err != nil {
			return err
		}
		return b.keys.whileCommitting(ctx, func(ctx context.Context) error { return b.handler(ctx, m) })
	}
	row, err := json.Marshal(m)
	if err != nil {
		return err
	}
	_, err = b.keys.db.ExecContext(withLateCommit(ctx), `INSERT INTO backlog (message) VALUES (?)`, row)
	b.empty.Store(false)
	signal(b.filed)
	return err
}

// finish ends the filing, once all that was filed has been handed over.
func (b *backlog) finish(ctx context.Context) error {
	b.over.Store(true)
	return b.drain(ctx)
}

// drain hands over what is filed, in order.
func (b *backlog) drain(ctx context.Context) error {
	b.draining.Lock()
	defer b.draining.Unlock()
	for !b.empty.Swap(true) {
		n, err := b.handBatch(ctx)
		b.dirty = b.dirty || n > 0
		if err != nil || n == backlogBatch {
			b.empty.Store(false)
		}
		if err != nil {
			return err
		} else if n < backlogBatch && !b.over.Load() {
			break // what has been filed meanwhile makes the next batch
		}
	}
	if b.dirty && b.over.Load() {
		b.dirty = false
		return b.keys.scrub(ctx)
	}
	return nil
}

func (b *backlog) handBatch(ctx context.Context) (int, error) {
	rows, err := b.keys.db.QueryContext(ctx, `SELECT id, message FROM backlog ORDER BY id LIMIT +?`, backlogBatch)
	if err != nil {
		return 0, err
	}
	var batch []chat.Message
	var last int64
	for err == nil && rows.Next() {
		var row []byte
		var m chat.Message
		if err = rows.Scan(&last, &row); err == nil {
			err = json.Unmarshal(row, &m)
		}
		batch = append(batch, m)
	}
	if err := errors.Join(err, rows.Err(), rows.Close()); err != nil || len(batch) == 0 {
		return 0, err
	}
	if err := catchPanic(ctx, func(ctx context.Context) error { return b.handler(ctx, batch...) }); err != nil {
		return 0, err
	}
	_, err = b.keys.db.ExecContext(ctx, `DELETE FROM backlog WHERE id <= ?`, last)
	return len(batch), err
}

// handBacklog drains the backlog as it fills, until the connection ends. A failure
// ends it, so that nothing more is acknowledged.
func (c *connection) handBacklog() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.backlog.filed:
		}
		if err := c.backlog.drain(c.ctx); err != nil && c.ctx.Err() == nil {
			c.link.storageFailed(err)
		}
		backoff.Sleep(c.ctx, backlogPause)
	}
}

// drainBacklogOffline hands over what is filed when no connection is in sight to do it. It
// keeps trying, and reports whether it succeeded before ctx ended.
func (l *Link) drainBacklogOffline(ctx context.Context, h Handler) bool {
	b := newBacklog(l.keys, h)
	for retry := newRetryDelay(); ctx.Err() == nil; backoff.Sleep(ctx, retry.Next()) {
		err := b.finish(ctx)
		if ctx.Err() != nil {
			break
		}
		l.change(func() { l.faults[intakeFault] = err })
		if err == nil {
			return true
		}
		l.log.Error("cannot store the last of the backlog", "error", err)
	}
	return false
}

// anyFiled reports whether messages wait in the table.
func (k *keys) anyFiled(ctx context.Context) (filed bool, err error) {
	err = k.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM backlog)`).Scan(&filed)
	return filed, err
}
