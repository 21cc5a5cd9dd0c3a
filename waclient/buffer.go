package waclient

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.mau.fi/whatsmeow/store"
)

// clearDelay bounds how long the text of a handled message stays in device.db.
const clearDelay = time.Second

// A buffer is whatsmeow's store of decrypted messages that are not handled yet.
// Clearing an entry would cost a second sync of the disk for each message, so it
// rides on the next message's transaction, or follows after clearDelay.
type buffer struct {
	store.EventBuffer
	keys *keys
	log  *slog.Logger

	mu      sync.Mutex
	handled [][32]byte
	timer   *time.Timer // set while a flush is due
	closed  bool

	flushing sync.Mutex // lets close wait for the timer's flush
}

func (b *buffer) ClearBufferedEventPlaintext(ctx context.Context, hash [32]byte) error {
	if err := ctx.Err(); err != nil {
		return err // no receipt can follow, so the message will come again
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handled = append(b.handled, hash)
	if b.timer == nil && !b.closed {
		b.timer = time.AfterFunc(clearDelay, b.flush)
	}
	return nil
}

func (b *buffer) DoDecryptionTxn(ctx context.Context, decrypt func(context.Context) error) error {
	b.mu.Lock()
	handled := b.handled
	b.handled = nil
	b.mu.Unlock()

	err := b.EventBuffer.DoDecryptionTxn(withLateCommit(ctx), func(ctx context.Context) error {
		for _, hash := range handled {
			if err := b.EventBuffer.ClearBufferedEventPlaintext(ctx, hash); err != nil {
				return err
			}
		}
		return decrypt(ctx)
	})
	if err != nil {
		for _, hash := range handled {
			_ = b.ClearBufferedEventPlaintext(context.Background(), hash) // only a context can fail it
		}
	}
	return err
}

// flush clears what has been handled, if a flush is due.
func (b *buffer) flush() {
	b.flushing.Lock()
	defer b.flushing.Unlock()
	b.mu.Lock()
	timer := b.timer
	b.timer = nil
	b.mu.Unlock()
	if timer == nil {
		return
	}
	timer.Stop()
	ctx := context.Background()
	err := b.DoDecryptionTxn(ctx, func(context.Context) error { return nil })
	if err == nil {
		err = b.keys.scrub(ctx) // which commits first
	}
	if err != nil {
		b.log.Debug("cannot clear the decryption buffer yet", "error", err)
	}
}

// sweep clears what a crash left behind. It has to wait until the backlog is
// through: before that, an entry may be the only readable copy of a message.
func (b *buffer) sweep(ctx context.Context) error {
	result, err := b.keys.db.ExecContext(ctx, "UPDATE whatsmeow_event_buffer SET plaintext = NULL WHERE plaintext IS NOT NULL")
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); n == 0 {
		return err
	}
	return b.keys.scrub(ctx)
}

func (b *buffer) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.flush()
}
