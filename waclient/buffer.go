package waclient

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.mau.fi/whatsmeow/store"

	"whatsapp-channel/internal/durable"
)

// clearDelay bounds how long the text of a handled message stays in device.db.
const clearDelay = time.Second

// A buffer is whatsmeow's store of decrypted messages that are not handled yet.
// An entry is cleared only once the archive has its message on disk, because a
// power cut may keep the later commits of one database and lose the other's. That
// rides on a later message's transaction, or follows after clearDelay.
type buffer struct {
	store.EventBuffer
	gate   *durable.Gate
	keys   *keys
	device string // whatsmeow's key for the rows
	log    *slog.Logger

	// traceless says that the message just handled is in a chat that is not kept.
	// whatsmeow asks to clear its entry next, and names only the hash.
	traceless atomic.Bool
	// backlog is the present connection's, which may still have that message.
	backlog atomic.Pointer[backlog]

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
	stored    durable.Mark // by when its message was committed
}

func (b *buffer) ClearBufferedEventPlaintext(ctx context.Context, hash [32]byte) error {
	if err := ctx.Err(); err != nil {
		return err // no receipt can follow, so the message will come again
	}
	b.backlog.Load().clear(handledEntry{hash: hash, traceless: b.traceless.Swap(false)})
	return nil
}

// clearWhenOnDisk takes entries whose messages the handler has committed.
func (b *buffer) clearWhenOnDisk(entries ...handledEntry) {
	now := b.gate.Mark()
	for i := range entries {
		entries[i].stored = now
	}
	b.clearSoon(entries...)
}

// takeClearable removes and returns the entries whose messages are on disk.
func (b *buffer) takeClearable() []handledEntry {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := 0
	for n < len(b.handled) && b.gate.OnDisk(b.handled[n].stored) {
		n++
	}
	clearable := b.handled[:n:n]
	b.handled = b.handled[n:]
	return clearable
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
	handled := b.takeClearable()
	err := b.EventBuffer.DoDecryptionTxn(ctx, func(ctx context.Context) error {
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
	err := b.gate.Sync()
	if err == nil {
		err = b.DoDecryptionTxn(ctx, func(context.Context) error { return nil })
	}
	if err == nil {
		err = b.keys.scrub(ctx)
	}
	if err != nil {
		b.log.Debug("cannot clear the decryption buffer yet", "error", err)
	}
}

// sweep clears what a crash left behind. It has to wait until the backlog is
// through: before that, an entry may be the only readable copy of a message.
func (b *buffer) sweep(ctx context.Context) error {
	if err := b.gate.Sync(); err != nil {
		return err
	}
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
