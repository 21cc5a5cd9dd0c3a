package waclient

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
)

const (
	// phoneSeenStep is how far PhoneSeen may lag. It is judged in days.
	phoneSeenStep = time.Hour
	// unknownRestriction is assumed for a restriction that names no end.
	unknownRestriction = 24 * time.Hour
)

// A connection is one login. Its goroutines belong to run.
type connection struct {
	socket
	link    *Link
	handler Handler
	backlog *backlog

	up      chan struct{} // closed on login
	upSince time.Time     // set before that
	brought atomic.Bool   // a message has been stored
	jobs    jobQueue
	peers   peerReceipts

	audiences audiences
	groups    groupReports
	unlisted  unlistedSenders

	downloadFailure atomic.Value // the text of the latest network error in a download

	settings   [len(appstate.AllPatchNames)]sync.Mutex
	catchingUp context.Context // ends once messages need not wait for catchUpDeletions
	caughtUp   context.CancelFunc

	imported int // the highest progress that a chunk of history claimed; importHistory's own
}

func (l *Link) newConnection(ctx context.Context, h Handler) *connection {
	c := &connection{
		link:     l,
		handler:  h,
		backlog:  newBacklog(l.buffer, h),
		unlisted: unlistedSenders{},
		up:       make(chan struct{}),
		groups:   groupReports{answered: map[chat.JID]bool{}},
		jobs:     jobQueue{added: make(chan struct{}, 1)},
	}
	c.handler.Update = func(ctx context.Context, updates []chat.Update) error {
		// An unread count or a group's new admin must not overtake earlier messages.
		if err := c.backlog.flush(c.ctx); err != nil {
			return err
		}
		return h.Update(ctx, updates)
	}
	c.socket = newSocket(ctx, l.device, l.currentRecord().Version, libraryLog{log: l.log, stanza: c.inspect, warning: c.heed, counted: c.countInstead})
	c.catchingUp, c.caughtUp = context.WithCancel(c.ctx)
	c.gateOutput()
	l.buffer.backlog.Store(c.backlog)
	c.client.SynchronousAck = true
	c.client.EnableDecryptedEventBuffer = true // or a redelivery could not be decrypted
	c.client.ManualHistorySyncDownload = true
	c.client.DisableManualHistorySyncReceipt = true
	c.client.GetMessageForRetry = c.sentEarlier
	c.client.PreRetryCallback = c.mayResend
	c.client.SendReportingTokens = true
	return c
}

// inspect sees each stanza before whatsmeow handles or writes it.
func (c *connection) inspect(stanza *binary.Node) {
	c.link.readClock(stanza)
	c.link.showShape(stanza)
	c.holdPeerReceipt(stanza)
	c.checkRecipients(stanza)
	if stanza.Attrs["from"] != nil {
		c.pings.heard()
	}
}

// heed sees each of whatsmeow's warnings, some of which it reports in no other way.
func (c *connection) heed(format string, args []any) {
	c.noteGap(format, args)
	c.noteDownloadFailure(format, args)
}

// run returns why the connection ended, once no handler is at work.
func (c *connection) run() error {
	l := c.link
	l.change(func() { l.conn, l.retryAt = c, time.Time{} })

	var workers sync.WaitGroup
	workers.Go(func() {
		if awaitWake(c.ctx, time.Now) {
			c.end(errors.New("the computer has slept, or its clock has been set"))
		}
	})
	workers.Go(func() {
		select {
		case <-c.up:
			workers.Go(c.catchUpDeletions)
			workers.Go(c.importHistory)
			workers.Go(c.keepVersionFresh)
			workers.Go(c.keepSecretsClear)
			c.jobs.run(c.ctx, l.log)
		case <-time.After(loginTimeout):
			c.end(errors.New("the login took too long"))
		case <-c.ctx.Done():
		}
	})
	workers.Go(func() {
		<-c.ctx.Done()
		l.change(func() { l.conn, l.phase = nil, chat.Recovering })
		l.intake.wait()
		_ = c.backlog.flush(c.ctx) // it waits for the handler, and drops the rest
	})
	err := c.serve(c.handle)
	workers.Wait()
	http.DefaultClient.CloseIdleConnections() // they probably died with the socket
	return err
}

func (c *connection) wasGood() bool {
	select {
	case <-c.up:
		return c.brought.Load() || time.Since(c.upSince) > goodConnection
	default:
		return c.brought.Load()
	}
}

// handle reports whether the event may be acknowledged. Stanzas come one at a
// time; other events come from any goroutine.
func (c *connection) handle(event any) bool {
	c.link.showShape(event)
	switch e := event.(type) {
	case *events.Message:
		defer c.peers.release(e)
		c.awaitDeletions()
		stored := c.receive(e)
		c.link.senders.deliver(e.Info.Sender)
		c.link.buffer.traceless.Store(!c.link.keeps(c.ctx, e.Info.Chat, e.Info.Sender) && e.Info.Category != "peer")
		return stored
	case *events.UndecryptableMessage:
		c.awaitDeletions()
		return c.receivePlaceholder(e)
	case *events.CallOffer, *events.CallOfferNotice, *events.CallAccept, *events.CallReject, *events.CallTerminate:
		return c.followCall(e)
	case *events.OfflineSyncCompleted:
		return c.backlogDone()
	case *events.Connected:
		c.connected()
	case *events.ManualLoginReconnect:
		c.end(errors.New("WhatsApp asked for a new connection"))
	case *events.MediaRetry:
		c.link.reuploads.deliver(e)
	case *events.NotifyAccountReachoutTimelock:
		c.link.updateRecord(func(r *record) { r.Restricted = restrictedUntil(e) })
	default:
		return c.handleUpdate(event)
	}
	return true
}

func (c *connection) connected() {
	l := c.link
	first := false
	l.change(func() {
		first = l.conn == c && l.phase != chat.Ready
		if first {
			l.phase = chat.Ready
		}
	})
	if !first {
		return
	}
	l.log.Info("connected to WhatsApp")
	c.stayUnavailable()
	c.jobs.add("list the groups", c.refreshGroups)
	c.jobs.add("list the contacts", c.reportContacts)
	c.jobs.add("finish the first sync", c.finishFirstSync)
	c.upSince = time.Now()
	close(c.up)
}

// stayUnavailable tells WhatsApp that nobody is at this device. "Available"
// would silence the phone. It also keeps our delivery receipts of the inactive
// kind, which shows senders no ticks.
func (c *connection) stayUnavailable() {
	// This fails until the account's name has been synced, and is repeated then.
	_ = c.client.SendPresence(c.ctx, types.PresenceUnavailable)
}

func (c *connection) keepVersionFresh() {
	for ok := true; ok; ok = backoff.Sleep(c.ctx, versionLifetime) {
		if c.link.currentRecord().Version.stale() {
			c.link.refreshVersion(c.ctx, versionPace)
		}
	}
}

// notePhone records a sign of life, if sender is the account's phone.
func (c *connection) notePhone(sender types.JID, at time.Time) {
	l := c.link
	if l.people.isPhone(sender) && at.Sub(l.currentRecord().PhoneSeen) > phoneSeenStep {
		l.updateRecord(func(r *record) { r.PhoneSeen = at })
	}
}

func restrictedUntil(e *events.NotifyAccountReachoutTimelock) time.Time {
	switch {
	case !e.IsActive:
		return time.Time{}
	case e.TimeEnforcementEnds.IsZero():
		return time.Now().Add(unknownRestriction)
	}
	return e.TimeEnforcementEnds.Time
}
