package waclient

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.mau.fi/whatsmeow/types"

	"whatsapp-channel/internal/chat"
)

// Someone who has left a group since they wrote stays unlisted. So each sender
// causes one question in unlistedPause, and at most maxUnlisted senders do.
const (
	unlistedPause = time.Hour
	maxUnlisted   = 20
)

// unlistedSenders holds when each was last a reason to fetch a group. It belongs to
// the intake's tasks.
type unlistedSenders map[[2]chat.JID]time.Time // by group and sender

// noteUnlisted takes a message from someone whom whatsmeow does not list in its
// group for a notice that the group has changed. An answer would not reach them.
func (c *connection) noteUnlisted(ctx context.Context, m chat.Message) {
	if !m.Chat.IsGroup() || m.FromMe || !c.handler.Keeps(m.Chat) || !c.isUnlisted(ctx, m.Chat, m.Sender) {
		return
	}
	maps.DeleteFunc(c.unlisted, func(_ [2]chat.JID, at time.Time) bool { return time.Since(at) > unlistedPause })
	key := [2]chat.JID{m.Chat.JID, m.Sender.JID}
	if _, asked := c.unlisted[key]; !asked && len(c.unlisted) < maxUnlisted {
		c.unlisted[key] = time.Now()
		c.groups.changed.Store(m.Chat.JID, true)
	}
}

// isUnlisted reports whether whatsmeow has a list of the group's members that lacks
// this person. Without a list it fetches one at the next send.
func (c *connection) isUnlisted(ctx context.Context, group, person chat.Address) bool {
	ended, end := context.WithCancel(ctx)
	end()
	//nolint:staticcheck // With a context that has ended, this reads the cache and writes nothing to WhatsApp.
	cached, err := c.client.DangerousInternals().GetCachedGroupData(ended, jidOf(group.JID))
	return err == nil && cached != nil && !slices.ContainsFunc(cached.Members, func(member types.JID) bool {
		return member.User == person.LID.User() || member.User == person.JID.User()
	})
}
