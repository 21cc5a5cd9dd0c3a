// Package waclient is the link to WhatsApp, and the only part of the program
// that knows whatsmeow. It speaks to the rest in the values of package chat.
//
// [Pair] makes a linked device and leaves its keys in device.db. [Open] loads
// them, and [Link.Run] keeps one connection after another alive. Each
// connection is a fresh whatsmeow client with a context of its own, and
// cancelling that context is the one way in which a connection ends.
//
// That is also how nothing gets lost. An acknowledgement, like all output, waits
// until the [Handler] has stored what came before it and both databases are on
// disk (gate.go). When the handler or device.db fails, the context is cancelled on
// the spot, so neither that stanza nor a later one is acknowledged, and WhatsApp
// delivers them again, in order, on the next connection. Delivery is therefore
// at least once.
//
// What must outlive the process and is no key, such as a ban, is in link.json,
// which [ReadStatus] shows to other processes.
package waclient

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/durable"
)

// ErrPaired ends [Link.Run] when another process has linked an account. It may
// be a different account, so the caller opens everything afresh.
var ErrPaired = errors.New("an account has been linked")

// errOffline is no *chat.Error, since the same call may succeed later.
var errOffline = errors.New("not connected to WhatsApp")

// connectPatience is how long a call that someone waits on waits for a connection.
const connectPatience = 15 * time.Second

// A Handler stores what arrives. Each function returns nil once its argument is
// committed, may be given the same thing again, and must return soon after its
// context ends. A panic counts as an error. One function may run while another
// does.
type Handler struct {
	// Prepare, if set, sees each message before Message does, and may call Lookup and Group.
	Prepare func(context.Context, chat.Message) error
	// Message gets the messages in order, one call at a time; of a long backlog,
	// several in a call. After an error nothing more is acknowledged until they
	// have come again and been stored. It must not wait for WhatsApp, to which
	// nothing may be able to go out until it returns. In a group
	// that is kept, and for the account's own messages, a change of members has
	// reached Update first, unless WhatsApp would not name them.
	Message func(context.Context, ...chat.Message) error
	// History gets the past, about a thousand messages at a time.
	History func(context.Context, []chat.History) error
	// Update gets news of names, members, unread counts, timers and erasures. Members is
	// empty but not nil for a group that the account has left.
	Update func(context.Context, []chat.Update) error
	// Receipt, if set, learns that messages have reached someone. They need not be
	// ours, and their Send may not have returned yet.
	Receipt func(context.Context, Receipt) error

	// The rest store nothing.

	// Copy returns the Sent.Copy of a message that a phone
	// asks for again, or nil unless that message went to this very chat.
	Copy func(to, requester chat.Address, id string) ([]byte, error)
	// MayResend is asked each time before a message is encrypted again for a phone
	// that asks for it, also when Copy was not needed. The requester may be the
	// account, or someone who was not there when it was sent. The message may be
	// one whose Send has not returned yet, or has failed.
	MayResend func(to, requester chat.Address, id string) bool
	// Keeps reports whether a chat may be stored. The messages of other chats are
	// handed over too, but leave nothing in device.db or the log, and their old
	// secrets are cleared. It must be quick, and must not call the Link.
	Keeps func(chat.Address) bool
	// KnowsGroups reports whether any group is stored. If none is, all are listed at
	// each connection, and otherwise once a day.
	KnowsGroups func() bool
}

// A Link is this program's device on an account. Its methods may be called from
// any goroutine. Those that talk to WhatsApp need Run to be running.
type Link struct {
	dir           config.Dir
	log           *slog.Logger
	keys          *keys
	gate          *durable.Gate
	device        *store.Device       // nil if there was none at Open
	buffer        *buffer             // likewise
	deviceGuard   *deviceGuard        // likewise
	settingsStore store.AppStateStore // likewise; the device has it behind a fetchGuard
	people        directory

	keepsChat atomic.Pointer[func(chat.Address) bool] // Handler.Keeps, from Run on
	unlogged  skipCounts
	skew      atomic.Int64                 // see Skew
	seeShape  atomic.Pointer[func(string)] // see WatchShapes

	intake         intake
	chunkFiled     chan struct{} // signals a new file in the history folder
	reuploads      waiters[*events.MediaRetry]
	senders        waiters[types.JID]      // the sender of each message
	historyAnswers waiters[[]chat.Address] // the chats in each answer to RequestHistory

	saving sync.Mutex // orders writes of link.json; taken before mu

	mu      sync.Mutex
	record  record
	phase   chat.State  // of the connection alone
	conn    *connection // nil between connections
	retryAt time.Time
	faults  [faultSources]error
	changed chan struct{} // closed and replaced when any of the above changes
}

// Open loads the device's keys, if there are any. It uses no network. Only one
// process at a time may have a Link on a folder. Each commit is synced as it is made.
func Open(ctx context.Context, dir config.Dir, log *slog.Logger) (*Link, error) {
	return OpenBehind(ctx, nil, dir, log)
}

// OpenBehind is Open for a Link that leaves syncing to the gate. So may its Handler.
func OpenBehind(ctx context.Context, gate *durable.Gate, dir config.Dir, log *slog.Logger) (*Link, error) {
	k, err := openKeys(ctx, dir)
	if err != nil {
		return nil, err
	}
	device, err := k.device(ctx)
	if err == nil {
		err = k.syncBy(ctx, gate)
	}
	if err != nil {
		k.close()
		return nil, err
	}
	if err := CheckRecord(dir); err != nil {
		log.Warn("link.json is damaged, and is written again from the device's keys")
	}
	l := &Link{dir: dir, log: log, keys: k, gate: gate, record: readRecord(dir), phase: chat.Starting, changed: make(chan struct{})}
	l.chunkFiled = make(chan struct{}, 1)
	k.onFault(l.storageFailed)

	// Run takes up a pairing once it is over. Its device may not log in before.
	l.record.Pairing = l.record.Pairing && pairingUnderWay(dir)
	if l.record.Pairing {
		return l, nil
	}
	l.updateRecord(func(r *record) { r.follow(device, time.Now()) })
	if device != nil {
		l.device = device
		l.people = directory{self: accountOf(device), lids: device.LIDs, contacts: device.Contacts}
		l.buffer = &buffer{EventBuffer: device.EventBuffer, gate: gate, keys: k, device: device.GetJID().String(), log: log}
		l.deviceGuard = &deviceGuard{DeviceContainer: device.Container}
		device.EventBuffer, device.MsgSecrets, device.Container = l.buffer, secrets{device.MsgSecrets, l}, l.deviceGuard
		l.settingsStore, device.AppState = device.AppState, fetchGuard{device.AppState, l}
		l.resetUnfinished(ctx)
	}
	return l, nil
}

// Close releases the keys. Call it after Run has returned.
func (l *Link) Close() error {
	if l.buffer != nil {
		l.buffer.close()
	}
	return l.keys.close()
}

// Status reports where the link stands. It does no I/O.
func (l *Link) Status() chat.LinkStatus {
	s, _ := l.watch()
	return s
}

// watch returns the status, and a channel that is closed when it may have changed.
func (l *Link) watch() (chat.LinkStatus, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.record.status(time.Now())
	if !s.Linked || s.Cause != "" {
		return s, l.changed
	}
	s.State, s.Ready, s.RetryAt = l.phase, l.phase == chat.Ready, l.retryAt
	s.ClockAhead = int(l.Skew().Seconds())
	if s.Ready && l.record.Syncing {
		s.State = chat.Syncing
	}
	if err := cmp.Or(l.faults[:]...); err != nil {
		s.Cause, s.Advice = chat.Storage, storageAdvice(l.dir, err)
	}
	return s, l.changed
}

// change edits the fields under mu and wakes those who watch them.
func (l *Link) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	l.wakeWatchers()
}

// wakeWatchers wakes the watchers. It needs mu.
func (l *Link) wakeWatchers() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// currentRecord returns a copy of the record.
func (l *Link) currentRecord() record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record
}

// updateRecord edits the record and, if that changed it, writes link.json. The link
// carries on when the file cannot be written.
func (l *Link) updateRecord(edit func(*record)) {
	l.saving.Lock()
	defer l.saving.Unlock()
	before := l.currentRecord()
	after := before
	edit(&after)
	if reflect.DeepEqual(after, before) {
		return
	}
	// The record says how far the databases have come, so it must not get ahead of them.
	err := l.gate.Sync()
	if err == nil {
		err = after.write(l.dir)
	}
	if err != nil {
		l.log.Warn("cannot save the link's status", "error", err)
	}
	l.change(func() { l.record = after })
}

// WaitReady returns once messages can be sent. It returns [chat.ErrNotLinked] at
// once when there is no account.
func (l *Link) WaitReady(ctx context.Context) error {
	for {
		s, changed := l.watch()
		switch {
		case !s.Linked:
			return chat.ErrNotLinked
		case s.Ready:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// current returns the connection if it has logged in. That is a little before
// the link is ready, as the first messages are.
func (l *Link) current() (*connection, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !l.record.linked():
		return nil, chat.ErrNotLinked
	case l.conn == nil || l.conn.ctx.Err() != nil || !l.conn.client.IsLoggedIn():
		return nil, errOffline
	}
	return l.conn, nil
}

// await is current for calls that nobody repeats: it waits out a short outage,
// and explains a longer one.
func (l *Link) await(ctx context.Context) (*connection, error) {
	patience := time.NewTimer(connectPatience)
	defer patience.Stop()
	for {
		s, changed := l.watch()
		if c, err := l.current(); !errors.Is(err, errOffline) {
			return c, err
		}
		if s.Cause == "" || s.Cause == chat.Storage {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-patience.C:
			}
		}
		return nil, chat.Unavailable.Errorf("%v. %s", errOffline, cmp.Or(s.Advice, "Check the network and try again."))
	}
}
