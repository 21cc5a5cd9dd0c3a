package access

import (
	"slices"

	"whatsapp-channel/internal/chat"
)

// An Audience says who would read what is sent to a chat. Each may hear all that
// those before it may.
type Audience int

// The audiences.
const (
	Strangers Audience = iota // the chat may not write to Claude
	Guests                    // it may, and has people in it who are not admins
	Trusted                   // it has, but is in trustedChats
	Admins                    // an admin's direct chat, or an allowed group with no other members
)

// Audience judges a chat by the people in it: a group's members, or the one
// person. A group whose members are unknown may have anyone in it.
func (p *Policy) Audience(c chat.Address, people []chat.Address) Audience {
	guests, entry := p.guestsAmong(people), p.trustEntry(c)
	switch {
	case !p.MayWrite(c).Allowed:
		return Strangers
	case len(people) == 0:
		return Guests
	case len(guests) == 0:
		return Admins
	case entry != "" && !p.pins.Trusted[entry].with(guests).broken():
		return Trusted
	}
	return Guests
}

// NobodyNew reports whether these people are all admins or among those known before.
// If none were known, there is nothing to go by.
func (p *Policy) NobodyNew(before, people []chat.Address) bool {
	return !pin{People: before}.with(p.guestsAmong(people)).broken()
}

// OnlyAdmins reports whether these people are known, and all admins or the account.
func (p *Policy) OnlyAdmins(people []chat.Address) bool {
	return len(people) > 0 && len(p.guestsAmong(people)) == 0
}

func (p *Policy) guestsAmong(people []chat.Address) []chat.Address {
	return slices.DeleteFunc(slices.Clone(people), func(a chat.Address) bool { return p.IsSelf(a) || p.isAdmin(a) })
}

// isAdmin reports whether a is listed in admins, and is who was first seen there.
func (p *Policy) isAdmin(a chat.Address) bool {
	if pinned := p.pins.Admins[a.JID].People; len(pinned) > 0 && a.LID != "" && a.LID != pinned[0].LID {
		return false
	}
	return p.admins.Has(a)
}

// IsAdminChat reports whether c is an admin's direct chat, or the self-chat when
// that is on.
func (p *Policy) IsAdminChat(c chat.Address) bool {
	if p.IsSelf(c) {
		return p.personal
	}
	return p.isAdmin(c)
}

// Trusts reports whether a chat is in trustedChats, and nobody new has been seen there.
func (p *Policy) Trusts(c chat.Address) bool { return p.trustEntry(c) != "" && p.writable.Has(c) }

// ShowsSigns reports whether a chat may see ticks, typing and notices. On a personal
// number, other people would take them for the owner's.
func (p *Policy) ShowsSigns(c chat.Address) bool { return !p.personal || p.IsSelf(c) }
