package waclient

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/types"

	"whatsapp-channel/internal/chat"
)

const (
	// membersPatience is how long messages wait for the members of a group.
	membersPatience = 10 * time.Second
	// groupListLifetime is how long the list of all groups is kept up by notices
	// alone. WhatsApp keeps those for two weeks.
	groupListLifetime = 24 * time.Hour
)

// groupReports knows of which groups the handler has the present members. A
// connection starts with none, so that no right rests on a list from before an outage.
type groupReports struct {
	changed sync.Map // the groups with a notice that no question has followed

	mu sync.Mutex // held from a question to its report, so that an older list never follows a newer
	// answered has the groups that were asked for, and whether WhatsApp answered.
	answered map[chat.JID]bool
}

// groupChanged has the whole group reported, since a notice holds only the change.
func (c *connection) groupChanged(j types.JID) {
	group := nameOf(j)
	if !group.IsGroup() {
		return
	}
	c.groups.changed.Store(group, true)
	c.link.updateRecord(func(r *record) { // before the notice is acknowledged
		if !slices.Contains(r.ChangedGroups, group) {
			r.ChangedGroups = append(slices.Clip(r.ChangedGroups), group)
		}
	})
	c.reportGroupSoon(group)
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
	c.link.updateRecord(func(r *record) {
		r.ChangedGroups = slices.DeleteFunc(slices.Clone(r.ChangedGroups), func(group chat.JID) bool {
			_, again := c.groups.changed.Load(group)
			return !again && slices.ContainsFunc(groups, func(u chat.Update) bool { return u.Address.JID == group })
		})
	})
	return nil
}

// refreshGroups lists all groups if that is due, and has those reported whose
// notice an earlier connection took.
func (c *connection) refreshGroups(ctx context.Context) error {
	r := c.link.currentRecord()
	for _, group := range r.ChangedGroups {
		c.reportGroupSoon(group)
	}
	if time.Since(r.GroupsListed).Abs() < groupListLifetime && c.handler.KnowsGroups != nil && c.handler.KnowsGroups() {
		return nil
	}
	if err := c.reportGroups(ctx); err != nil {
		return err
	}
	c.link.updateRecord(func(r *record) { r.GroupsListed = time.Now().Round(0) })
	return nil
}

// queryGroups puts a question about groups to WhatsApp. While that has to be left
// alone, ask gets a context that has ended, with which only whatsmeow's cache answers.
func (c *connection) queryGroups(ctx context.Context, ask task) error {
	wait := c.link.wait(groupPace)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if wait > 0 {
		cancel()
	}
	err := ask(ctx)
	switch {
	case err == nil, isAny(err, whatsmeow.ErrNotInGroup, whatsmeow.ErrGroupNotFound):
	case wait > 0:
		err = tooSoon(wait)
	case c.ctx.Err() == nil && !errors.Is(err, context.Canceled):
		c.link.spend(groupPace, 1)
		c.link.heedLimit(groupPace, err)
	}
	return err
}

func (c *connection) reportGroups(ctx context.Context) error {
	c.groups.mu.Lock()
	defer c.groups.mu.Unlock()
	var groups []*types.GroupInfo
	err := c.queryGroups(ctx, func(ctx context.Context) (err error) {
		groups, err = c.client.GetJoinedGroups(ctx)
		return err
	})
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
