package waclient

import (
	"context"
	"time"

	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waSyncAction"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
)

const (
	// deletionsCollection is the one in which the phone records "delete for me",
	// "clear chat" and "delete chat".
	deletionsCollection = appstate.WAPatchRegularHigh
	// deletionsPatience is how long a connection's first message waits for them.
	deletionsPatience = 10 * time.Second
	// rangeSlack is how far the phone's clock may be behind the messages that it clears.
	rangeSlack = time.Hour
)

// catchUpDeletions fetches what was deleted since the last connection. The notice
// of a deletion is queued behind the message that it is about, which by then would
// have run, and an earlier connection may have acknowledged it without fetching.
func (c *connection) catchUpDeletions() {
	err := catchPanic(c.ctx, func(ctx context.Context) error { return c.syncSettings(ctx, deletionsCollection) })
	c.caughtUp()
	if err != nil {
		c.syncSoon(deletionsCollection)
	}
}

// awaitDeletions holds up a message until catchUpDeletions is done, or has had its time.
func (c *connection) awaitDeletions() {
	if c.catchingUp.Err() == nil && backoff.Sleep(c.catchingUp, deletionsPatience) {
		c.caughtUp()
	}
}

// hasDeletionsUpTo reports whether the handler has every deletion up to a version.
// whatsmeow stores a version before it shows what was in it.
func (c *connection) hasDeletionsUpTo(version uint64) bool {
	c.commit(func(context.Context) error { return nil }) // what an earlier connection could not store
	return c.link.currentRecord().Deletions == version
}

// takeDeletions gives the handler the deletions among the events that led to a version.
func (c *connection) takeDeletions(version uint64, news []any) {
	if len(news) == 0 && c.link.currentRecord().Deletions == version {
		return
	}
	c.commitOrKeep(func(ctx context.Context) error {
		var updates []chat.Update
		for _, event := range news {
			if u := c.link.people.erasure(ctx, event, c.link.Now()); !u.Address.IsZero() {
				updates = append(updates, u)
			}
		}
		if err := c.report(ctx, updates); err != nil {
			return err
		}
		c.link.updateRecord(func(r *record) { r.Deletions = version })
		return nil
	})
}

// erasure returns what an event deletes, or the zero Update.
func (d directory) erasure(ctx context.Context, event any, now time.Time) chat.Update {
	switch e := event.(type) {
	case *events.DeleteForMe:
		in := d.address(ctx, e.ChatJID)
		key := d.messageKey(ctx, in, e.MessageID, e.IsFromMe, e.SenderJID)
		return chat.Update{Address: in, Erased: &chat.Erasure{Messages: []chat.MessageKey{key}}}
	case *events.ClearChat:
		return d.clearing(ctx, e.JID, e.Action.GetMessageRange(), e.Timestamp, now)
	case *events.DeleteChat:
		return d.clearing(ctx, e.JID, e.Action.GetMessageRange(), e.Timestamp, now)
	}
	return chat.Update{}
}

// clearing reads a range: all up to the chat's last message on the phone, and some
// by name. What was sent after that stays, even if it arrived here first.
func (d directory) clearing(ctx context.Context, j types.JID, span *waSyncAction.SyncActionMessageRange, at, now time.Time) chat.Update {
	in := d.address(ctx, j)
	last := max(span.GetLastMessageTimestamp(), span.GetLastSystemMessageTimestamp())
	// A range that ends in the future would keep out messages that are yet to be written.
	if span == nil || last > at.Add(rangeSlack).Unix() {
		last = at.Unix()
	}
	erased := &chat.Erasure{Through: time.Unix(min(max(last, 0), now.Add(leastSkew).Unix()), 0)}
	for _, m := range span.GetMessages() {
		key := m.GetKey()
		erased.Messages = append(erased.Messages, d.messageKey(ctx, in, key.GetID(), key.GetFromMe(), parseJID(key.GetParticipant())))
	}
	return chat.Update{Address: in, Erased: erased}
}

func (d directory) messageKey(ctx context.Context, in chat.Address, id string, fromMe bool, participant types.JID) chat.MessageKey {
	key := chat.MessageKey{ID: valid(id), Sender: in}
	if fromMe {
		key.Sender = d.self
	} else if in.IsGroup() {
		key.Sender = d.address(ctx, participant)
	}
	return key
}
