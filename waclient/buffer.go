package waclient

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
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
	keys   *keys
	device string // whatsmeow's key for the rows
	log    *slog.Logger

	// traceless says that the message just handled is in a chat that is not kept.
	// whatsmeow asks to clear its entry next, and names only the hash.
	traceless atomic.Bool

	mu      sync.Mutex
	handled []handledEntry
	timer   *time.Timer // set while a flush is due
	closed  bool

	flushing sync.Mutex // lets close wait for the timer's flush
}

// A handledEntry loses its text. The rest stays for two weeks, to know a repeat
// by, unless it is traceless: then a repeat just fails to decrypt.
type handledEntry struct {
	hash      [32]byte
	traceless bool
}

func (b *buffer) ClearBufferedEventPlaintext(ctx context.Context, hash [32]byte) error {
	if err := ctx.Err(); err != nil {
		return err // no receipt can follow, so the message will come again
	}
	b.clearSoon(handledEntry{hash, b.traceless.Swap(false)})
	return nil
}

func (b *buffer) clearSoon(entries ...handledEntry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handled = append(b.handled, entries...)
	if len(entries) > 0 && b.timer == nil && !b.closed {
		b.timer = time.AfterFunc(clearDelay, b.flush)
	}
}

// clear runs in the transaction that ctx carries.
func (b *buffer) clear(ctx context.Context, entry handledEntry) error {
	if !entry.traceless {
		return b.EventBuffer.ClearBufferedEventPlaintext(ctx, entry.hash)
	}
	_, err := b.keys.shared.Exec(ctx, `DELETE FROM whatsmeow_event_buffer WHERE our_jid = $1 AND ciphertext_hash = $2`, b.device, entry.hash[:])
	return err
}

func (b *buffer) DoDecryptionTxn(ctx context.Context, decrypt func(context.Context) error) error {
	b.mu.Lock()
	handled := b.handled
	b.handled = nil
	b.mu.Unlock()

	err := b.EventBuffer.DoDecryptionTxn(withLateCommit(ctx), func(ctx context.Context) error {
		for _, entry := range handled {
			if err := b.clear(ctx, entry); err != nil {
				return err
			}
		}
		return decrypt(ctx)
	})
	if err != nil {
		b.clearSoon(handled...)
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
	if n, err := result.RowsAffected(); err != nil || n == 0 {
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
