package waclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"

	"whatsapp-channel/internal/chat"
)

// lookupBatch keeps a question to WhatsApp the size of a phone's own.
const lookupBatch = 100

// A directory knows the two names of each person.
type directory struct {
	self     chat.Address
	lids     store.LIDStore
	contacts store.ContactStore
}

// nameOf returns j without its device and on its plain server, or "" if j is no
// person or group.
func nameOf(j types.JID) chat.JID {
	if j.User == "" {
		return ""
	}
	switch j.Server {
	case types.DefaultUserServer, types.LegacyUserServer, types.HostedServer:
		return chat.JID(j.User + "@" + chat.NumberServer)
	case types.HiddenUserServer, types.HostedLIDServer:
		return chat.JID(j.User + "@" + chat.LIDServer)
	case types.GroupServer:
		return chat.JID(j.User + "@" + chat.GroupServer)
	}
	return ""
}

func jidOf(name chat.JID) types.JID {
	user, server, _ := strings.Cut(string(name), "@")
	return types.NewJID(user, server)
}

// parseJID returns the empty JID for text that names nobody.
func parseJID(text string) types.JID {
	j, err := types.ParseJID(text)
	if err != nil || j.User == "" || strings.Trim(j.User, "0123456789-") != "" && j != types.StatusBroadcastJID {
		return types.EmptyJID
	}
	return j
}

// wireJID returns the name under which WhatsApp addresses a today.
func wireJID(a chat.Address) types.JID { return jidOf(cmp.Or(a.LID, a.JID)) }

func accountOf(device *store.Device) chat.Address {
	return chat.AddressOf(nameOf(device.GetJID()), nameOf(device.GetLID()))
}

// isSelf reports whether j is a device of the account. whatsmeow's IsFromMe
// compares only digits, so it also passes a LID that looks like our number.
func (d directory) isSelf(j types.JID) bool { return d.self.Is(chat.AddressOf(nameOf(j))) }

func (d directory) isPhone(j types.JID) bool { return j.Device == 0 && d.isSelf(j) }

// address completes j with its other name: the first hint that can be one, else
// the one on record. It is zero if j is no person or group.
func (d directory) address(ctx context.Context, j types.JID, hints ...types.JID) chat.Address {
	name := nameOf(j)
	switch {
	case name == "" || name.IsGroup():
		return chat.AddressOf(name)
	case d.isSelf(j):
		return d.self
	}
	fits := func(other types.JID) bool {
		o := nameOf(other)
		return (name.IsLID() && o.IsNumber() || name.IsNumber() && o.IsLID()) && !d.isSelf(other)
	}
	if i := slices.IndexFunc(hints, fits); i >= 0 {
		return chat.AddressOf(name, nameOf(hints[i]))
	}
	lookUp := d.lids.GetLIDForPN
	if name.IsLID() {
		lookUp = d.lids.GetPNForLID
	}
	// A failing database ends the connection by itself.
	if other, err := lookUp(ctx, jidOf(name)); err == nil && fits(other) {
		return chat.AddressOf(name, nameOf(other))
	}
	return chat.AddressOf(name)
}

// Lookup asks WhatsApp who has these numbers. The result maps each number, as it
// was given, to the account's own spelling of it and its LID. A number that is
// absent is not on WhatsApp. Lookup does not wait for a connection.
func (l *Link) Lookup(ctx context.Context, numbers []chat.JID) (map[chat.JID]chat.Address, error) {
	c, err := l.current()
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.during(ctx)
	defer cancel()
	var asked []string
	for _, n := range numbers {
		if n.IsNumber() {
			asked = append(asked, "+"+n.User())
		}
	}
	found := make(map[chat.JID]chat.Address, len(asked))
	for batch := range slices.Chunk(asked, lookupBatch) {
		if err := l.take(lookupPace); err != nil {
			return nil, fmt.Errorf("cannot look up numbers: %w", err)
		}
		answers, err := c.client.IsOnWhatsApp(ctx, batch)
		if err != nil {
			l.heedLimit(lookupPace, err)
			return nil, fmt.Errorf("cannot look up numbers: %w", err)
		}
		for _, answer := range answers {
			if a := l.people.address(ctx, answer.JID, answer.PhoneNumber); answer.IsIn && !a.IsZero() {
				found[chat.JID(strings.TrimPrefix(answer.Query, "+")+"@"+chat.NumberServer)] = a
			}
		}
	}
	return found, nil
}

// Group asks WhatsApp for a group's subject, members and timer. It does not wait
// for a connection.
func (l *Link) Group(ctx context.Context, group chat.JID) (chat.Update, error) {
	if !group.IsGroup() {
		return chat.Update{}, chat.Invalid.Errorf("%s is not a group. A group's id ends in @g.us", group)
	}
	c, err := l.current()
	if err != nil {
		return chat.Update{}, err
	}
	ctx, cancel := c.during(ctx)
	defer cancel()
	var info *types.GroupInfo
	err = c.queryGroups(ctx, func(ctx context.Context) (err error) {
		info, err = c.client.GetGroupInfo(ctx, jidOf(group))
		return err
	})
	if err != nil {
		return chat.Update{}, groupError(group, err)
	}
	return l.people.group(ctx, info), nil
}

// groupError makes err final if it says that the account is not in the group.
func groupError(group chat.JID, err error) error {
	if errors.Is(err, whatsmeow.ErrNotInGroup) || errors.Is(err, whatsmeow.ErrGroupNotFound) {
		return chat.NotFound.Errorf("this account is not in the group %s. Ask a member to add it, or see its groups with: whatsapp-channel access show", group)
	}
	return err
}

func (d directory) group(ctx context.Context, info *types.GroupInfo) chat.Update {
	u := chat.Update{
		Address: chat.AddressOf(nameOf(info.JID)),
		Name:    valid(info.Name),
		Members: make([]chat.Member, 0, len(info.Participants)),
		// WhatsApp does not say when the timer was set, only that it holds now.
		Timer: &chat.Timer{After: seconds(info.DisappearingTimer), SetAt: time.Now().Truncate(time.Second)},
	}
	for _, p := range info.Participants {
		if a := d.address(ctx, p.JID, p.PhoneNumber, p.LID); !a.IsZero() {
			u.Members = append(u.Members, chat.Member{Address: a, Admin: p.IsAdmin || p.IsSuperAdmin})
		}
	}
	return u
}
