package waclient

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/chat"
)

var errStorage = errors.New("cannot store what arrives")

// A storage fault is shown until the work that met it succeeds.
const (
	intakeFault = iota
	historyFault
	faultSources
)

// A task stores one thing that has arrived.
type task func(context.Context) error

// An intake runs tasks one at a time, across connections.
type intake struct {
	mu sync.Mutex
	// pending holds the tasks that WhatsApp may not bring again, because whatsmeow
	// acknowledges their stanzas before it shows them to us.
	pending []task
	timers  map[chat.JID]chat.Timer    // as last reported
	ringing map[string]*events.Message // by call id, what each call leaves if it is missed
}

// wait returns when no task is running.
func (in *intake) wait() {
	in.mu.Lock()
	defer in.mu.Unlock()
}

// commit runs t, after all that is pending, and reports whether its stanza may be
// acknowledged. A failure ends the connection before the next stanza is taken up.
func (c *connection) commit(t task) bool {
	in := &c.link.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.pending) > 0 {
		if !c.attempt(in.pending[0]) {
			return false
		}
		in.pending = in.pending[1:]
	}
	// A fault in device.db ends the connection without failing the task.
	return c.attempt(t) && c.ctx.Err() == nil
}

// commitOrKeep is commit for a task that gets no second delivery: until it succeeds, it
// stays ahead of everything else.
func (c *connection) commitOrKeep(t task) bool {
	in := &c.link.intake
	in.mu.Lock()
	in.pending = append(in.pending, t)
	in.mu.Unlock()
	return c.commit(func(context.Context) error { return c.link.gate.Sync() })
}

func (c *connection) attempt(t task) bool {
	if c.ctx.Err() != nil {
		return false
	}
	err := catchPanic(c.ctx, t)
	if err != nil && c.ctx.Err() == nil {
		c.link.storageFailed(err)
	}
	return err == nil
}

// catchPanic turns a panic into an error. whatsmeow would take it for success.
func catchPanic(ctx context.Context, t task) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return t(ctx)
}

// storageFailed ends the connection, so that nothing more is acknowledged.
func (l *Link) storageFailed(err error) {
	l.change(func() {
		l.faults[intakeFault] = err
		if l.conn != nil {
			l.conn.end(fmt.Errorf("%w: %w", errStorage, err))
		}
	})
}

// clearFault withdraws a fault, unless a new one has just ended the connection.
func (c *connection) clearFault(source int) {
	l := c.link
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.faults[source] != nil && c.ctx.Err() == nil {
		l.faults[source] = nil
		l.wakeWatchers()
	}
}

// backlogDone follows the last stanza that WhatsApp had kept. Whatever had
// failed has now come again.
func (c *connection) backlogDone() bool {
	return c.commit(func(ctx context.Context) error {
		if err := c.backlog.finish(ctx); err != nil {
			return err
		}
		err := c.link.buffer.sweep(ctx)
		if err == nil {
			c.clearFault(intakeFault)
		}
		return err
	})
}

func (c *connection) receive(e *events.Message) bool {
	if e.UnavailableRequestID != "" {
		// whatsmeow has unpacked a resend without saying who sent it. The message
		// that carried it comes next.
		return c.ctx.Err() == nil
	}
	c.notePhone(e.Info.Sender, e.Info.Timestamp)
	if c.link.people.isSelf(e.Info.Sender) {
		p := e.Message.GetProtocolMessage()
		if n := p.GetHistorySyncNotification(); n != nil {
			return c.receiveHistory(e.Info.ID, n)
		}
		if share := p.GetAppStateSyncKeyShare(); share != nil {
			return c.receiveSettingsKeys(share)
		}
		if r := p.GetPeerDataOperationRequestResponseMessage(); r != nil && c.link.people.isPhone(e.Info.Sender) {
			if r.GetPeerDataOperationRequestType() == waE2E.PeerDataOperationRequestType_COMPANION_SYNCD_SNAPSHOT_FATAL_RECOVERY {
				return c.receiveRecovery(r)
			}
			return c.receiveResends(r)
		}
	}
	return c.commit(func(ctx context.Context) error { return c.deliver(ctx, e) })
}

// receiveResends takes the phone's copies of messages that we could not read.
func (c *connection) receiveResends(r *waE2E.PeerDataOperationRequestResponseMessage) bool {
	return c.commitOrKeep(func(ctx context.Context) error {
		for _, result := range r.GetPeerDataOperationResult() {
			var web waWeb.WebMessageInfo
			if proto.Unmarshal(result.GetPlaceholderMessageResendResponse().GetWebMessageInfoBytes(), &web) != nil {
				continue
			}
			if e, ok := c.decoder().fromPhone(types.EmptyJID, &web); ok {
				if err := c.deliver(ctx, e); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (c *connection) receivePlaceholder(e *events.UndecryptableMessage) bool {
	if e.DecryptFailMode == events.DecryptFailHide {
		return true
	}
	return c.commitOrKeep(func(ctx context.Context) error {
		m, ok := c.envelope(ctx, &e.Info)
		if !ok {
			return nil
		}
		m.Kind = chat.Undecryptable
		if e.UnavailableType == events.UnavailableTypeViewOnce {
			m.Kind = chat.ViewOnce
		}
		return c.handOver(ctx, m)
	})
}

// deliver gives the handler whatever e holds for it.
func (c *connection) deliver(ctx context.Context, e *events.Message) error {
	if isOnlyAKey(e.RawMessage) {
		return nil
	}
	m, ok := c.envelope(ctx, &e.Info)
	if !ok {
		return nil
	}
	m, timer := c.decoder().decode(ctx, m, e)
	if err := c.reportTimer(ctx, m.Chat, timer); err != nil || m.Kind == "" {
		return err
	}
	return c.handOver(ctx, m)
}

// isOnlyAKey reports whether m is the part of a stanza that brings the key to the rest.
func isOnlyAKey(m *waE2E.Message) bool {
	key := m.GetSenderKeyDistributionMessage()
	return key != nil && proto.Equal(m, &waE2E.Message{SenderKeyDistributionMessage: key, MessageContextInfo: m.MessageContextInfo})
}

func (c *connection) envelope(ctx context.Context, info *types.MessageInfo) (chat.Message, bool) {
	m, unwanted := c.decoder().envelope(ctx, info)
	if unwanted != "" && unwanted != housekeeping {
		c.link.unlogged.add(unwanted)
	}
	m.Skew = c.link.Skew()
	return m, unwanted == ""
}

func (c *connection) handOver(ctx context.Context, m chat.Message) error {
	if err := ctx.Err(); err != nil {
		return err // and m may lack what could not be looked up
	}
	c.noteUnlisted(ctx, m)
	if err := c.reportGroupBefore(ctx, m); err != nil {
		return err
	}
	if prepare := c.handler.Prepare; prepare != nil {
		if err := prepare(ctx, m); err != nil {
			return err
		}
	}
	take := c.backlog.take
	if len(c.link.intake.pending) > 0 { // m may not come again, so it cannot wait in a batch
		take = c.backlog.store
	}
	if err := take(ctx, m); err != nil {
		return err
	}
	if !c.brought.Swap(true) {
		c.link.refill(loginPace)
	}
	c.clearFault(intakeFault)
	return nil
}

// reportTimer passes on a timer when it is news. Every message in a disappearing
// chat repeats it.
func (c *connection) reportTimer(ctx context.Context, in chat.Address, timer *chat.Timer) error {
	intake := &c.link.intake
	known := intake.timers[in.JID]
	if timer == nil || timer.SetAt.Before(known.SetAt) || *timer == known {
		return nil
	}
	if err := c.handler.Update(ctx, []chat.Update{{Address: in, Timer: timer}}); err != nil {
		return err
	}
	if intake.timers == nil {
		intake.timers = map[chat.JID]chat.Timer{}
	}
	intake.timers[in.JID] = *timer
	return nil
}
