package waclient

import (
	"context"
	"sync"
	"time"

	"go.mau.fi/whatsmeow/types"

	"whatsapp-channel/internal/chat"
)

// membersPatience is how long messages wait for the members of a group.
const membersPatience = 10 * time.Second

// groupReports knows of which groups the handler has the present members. A
// connection starts with none, since an earlier one may have ended between a
// notice and its report.
type groupReports struct {
	changed sync.Map // the groups with a notice that no question has followed

	mu sync.Mutex // held from a question to its report, so that an older list never follows a newer
	// answered has the groups that were asked for, and whether WhatsApp answered.
	answered map[chat.JID]bool
}

// groupChanged has the whole group reported, since a notice holds only the change.
func (c *connection) groupChanged(j types.JID) {
	c.groups.changed.Store(nameOf(j), true)
	c.reportGroupSoon(nameOf(j))
}

func (c *connection) reportGroupSoon(group chat.JID) {
	c.jobs.add("fetch the group "+string(group), func(ctx context.Context) error {
		c.groups.mu.Lock()
		defer c.groups.mu.Unlock()
		if _, changed := c.groups.changed.LoadAndDelete(group); !changed && c.groups.answered[group] {
			return nil
		}
		u, err := c.askForGroup(ctx, group)
		if err != nil {
			return err
		}
		return c.reportAnswers(ctx, u)
	})
}

// reportGroupBefore brings the report of m's group forward, if one is due and
// rights may depend on it. When WhatsApp does not answer, m goes ahead without.
func (c *connection) reportGroupBefore(ctx context.Context, m chat.Message) error {
	if !m.Chat.IsGroup() || !m.FromMe && !c.handler.Keeps(m.Chat) {
		return nil
	}
	group := m.Chat.JID
	c.groups.mu.Lock()
	defer c.groups.mu.Unlock()
	_, asked := c.groups.answered[group]
	if _, changed := c.groups.changed.LoadAndDelete(group); asked && !changed {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, membersPatience)
	defer cancel()
	u, err := c.askForGroup(brief, group)
	if err != nil {
		c.reportGroupSoon(group)
		return ctx.Err()
	}
	return c.reportAnswers(ctx, u)
}

// askForGroup needs groups.mu.
func (c *connection) askForGroup(ctx context.Context, group chat.JID) (chat.Update, error) {
	c.groups.answered[group] = false
	u, err := c.link.Group(ctx, group)
	if chat.NotFound.Is(err) {
		return chat.Update{Address: chat.AddressOf(group), Members: []chat.Member{}}, nil
	}
	return u, err
}

// reportAnswers needs groups.mu.
func (c *connection) reportAnswers(ctx context.Context, groups ...chat.Update) error {
	if err := c.report(ctx, groups); err != nil {
		return err
	}
	for _, u := range groups {
		c.groups.answered[u.Address.JID] = true
	}
	return nil
}

func (c *connection) reportGroups(ctx context.Context) error {
	c.groups.mu.Lock()
	defer c.groups.mu.Unlock()
	groups, err := c.client.GetJoinedGroups(ctx)
	if err != nil {
		return err
	}
	var updates []chat.Update
	for _, info := range groups {
		if u := c.link.people.group(ctx, info); u.Address.IsGroup() {
			updates = append(updates, u)
		}
	}
	return c.reportAnswers(ctx, updates...)
}
