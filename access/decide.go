package access

import (
	"fmt"
	"slices"
	"strings"

	"whatsapp-channel/internal/chat"
)

// A Verdict is a decision with its reason.
type Verdict struct {
	Allowed bool
	Role    chat.Role // of the sender, or of the chat; empty if not allowed
	Reason  string    // why not, and what to do
}

// Err returns nil, or the reason as a NOT_ALLOWED error.
func (v Verdict) Err() error {
	if v.Allowed {
		return nil
	}
	return chat.NotAllowed.Errorf("%s", v.Reason)
}

func allow(admin bool) Verdict {
	if admin {
		return Verdict{Allowed: true, Role: chat.Admin}
	}
	return Verdict{Allowed: true, Role: chat.Guest}
}

func refuse(format string, args ...any) Verdict {
	return Verdict{Reason: fmt.Sprintf(format, args...)}
}

func isPerson(a chat.Address) bool { return a.JID.IsNumber() || a.JID.IsLID() }

// isChat is false for status posts, newsletters and the like, which a Scope for
// every chat would otherwise take in.
func isChat(a chat.Address) bool { return isPerson(a) || a.IsGroup() }

func notAChat(a chat.Address) Verdict {
	return refuse("%q is not a chat with a person or a group", a)
}

// Admit decides whether m may reach Claude, and as whom. It goes by the last
// valid file. See also Halted and NeedsAddressing.
func (p *Policy) Admit(m chat.Message) Verdict {
	own := m.FromMe || p.IsSelf(m.Sender)
	switch {
	case m.Ours:
		return refuse("this program sent it")
	case !isChat(m.Chat):
		return notAChat(m.Chat)
	case m.Chat.IsGroup():
		return p.admitInGroup(m, own)
	case p.IsSelf(m.Chat) && own:
		if !p.personal {
			return refuse("%s", p.whyClosed(m.Chat))
		}
		return allow(true)
	case own:
		return refuse("the account wrote it to someone else")
	case !m.Sender.Is(m.Chat):
		return refuse("its sender is not the person whose chat it is in")
	}
	// One of the two may carry a name that the other lacks.
	admin := p.isAdmin(m.Chat) || p.isAdmin(m.Sender)
	if admin || p.allowed.Has(m.Chat) || p.allowed.Has(m.Sender) {
		return allow(admin)
	}
	return refuse("%s. To allow it, %s", p.whyClosed(m.Chat), p.runRestore(m.Chat))
}

func (p *Policy) admitInGroup(m chat.Message, own bool) Verdict {
	switch {
	case !p.groups.Has(m.Chat):
		return refuse("%s. To allow it, %s", p.whyClosed(m.Chat), runAllow(m.Chat))
	case own && !p.personal:
		return refuse("the account wrote it, and selfChat is off in access.json")
	case own || p.isAdmin(m.Sender):
		return allow(true)
	case !isPerson(m.Sender):
		return refuse("its sender is not a person")
	case p.rules.listedInGroups && !p.allowed.Has(m.Sender):
		return refuse("requireAllowFromInGroups is on, and %s. To allow it, %s", p.whyClosed(m.Sender), runAllow(m.Sender))
	}
	return allow(false)
}

// AwaitsLookup reports whether a refusal of m may be overturned, because its sender
// could be a number that WhatsApp has not been asked about: under a hidden id, or
// spelt otherwise.
func (p *Policy) AwaitsLookup(m chat.Message) bool {
	if p.IsSelf(m.Sender) || m.Chat.IsGroup() && !p.groups.Has(m.Chat) {
		return false
	}
	return slices.ContainsFunc(p.unsettled, func(j chat.JID) bool { return m.Sender.JID.IsLID() || maySpell(j, m.Sender.JID) })
}

// maySpell reports whether typed can be a spelling of number. What Brazil, Mexico
// and Argentina add comes before the subscriber's digits.
func maySpell(typed, number chat.JID) bool {
	const subscriberDigits = 6
	digits := number.User()
	return strings.HasSuffix(typed.User(), digits[max(0, len(digits)-subscriberDigits):])
}

// whyClosed says why a chat may not write.
func (p *Policy) whyClosed(c chat.Address) string {
	switch spelling := p.Spelling(c.JID); {
	case p.problem != nil:
		return fmt.Sprintf("access.json cannot be used, and no earlier valid one admitted %s", c)
	case p.pins.Admins[c.JID].broken():
		return fmt.Sprintf("%s has been registered with WhatsApp afresh, and may be someone else's now", c)
	case p.IsSelf(c):
		return `the account's own chat is off, until access.json has "selfChat": true`
	case c.IsGroup() && !p.rules.allowGroups:
		return fmt.Sprintf("%s is a group, and allowGroups is off", c)
	case c.IsGroup():
		return fmt.Sprintf("%s is not in allowedGroups", c)
	case c.JID.IsLID():
		return fmt.Sprintf("%s is not in allowFrom, and WhatsApp has not told which number is behind this hidden id", c)
	case spelling != c.JID:
		return fmt.Sprintf("%s is known to WhatsApp as %s, and only that spelling counts", c, chat.AddressOf(spelling))
	}
	return fmt.Sprintf("%s is not in allowFrom", c)
}

func runAllow(c chat.Address) string { return "run: whatsapp-channel access allow " + c.String() }

// runRestore is runAllow for a chat that may have been an admin's.
func (p *Policy) runRestore(c chat.Address) string {
	if p.pins.Admins[c.JID].broken() {
		return runAllow(c) + " --admin"
	}
	return runAllow(c)
}

// Halted returns an UNAVAILABLE error while nothing may be pushed or sent: the
// channel is paused, or access.json cannot be used.
func (p *Policy) Halted() error {
	switch {
	case p.problem != nil:
		return chat.Unavailable.Errorf("Claude gets and sends nothing until this is corrected: %v", p.problem)
	case p.rules.paused:
		return chat.Unavailable.Errorf(`the channel is paused. To resume, set "paused" to false in %s`, p.dir.Access())
	}
	return nil
}

// MayApprove decides whether m can answer a prompt, in a chat with these people.
// While the channel is halted nothing can, since the edit that broke the file may
// have removed an admin.
func (p *Policy) MayApprove(m chat.Message, people []chat.Address) Verdict {
	v := p.Admit(m)
	switch halted := p.Halted(); {
	case !v.Allowed:
		return v
	case v.Role != chat.Admin:
		return refuse("only an admin can answer a prompt")
	case p.Audience(m.Chat, people) != Admins:
		return refuse("an answer does not count in a group with guests. Send it in the direct chat")
	case m.Forwarded:
		return refuse("a forwarded message does not count as an answer. Type it")
	case m.Transcribed:
		return refuse("a voice note does not count as an answer. Type it")
	case halted != nil:
		return refuse("%s", chat.AsError(halted).Message)
	}
	return v
}

// MayWrite decides whether a chat may write to Claude, and so be answered. It goes
// by the last valid file. See also Halted, and Audience for what it may be told.
func (p *Policy) MayWrite(to chat.Address) Verdict {
	switch {
	case !isChat(to):
		return notAChat(to)
	case p.writable.Has(to):
		return allow(p.IsAdminChat(to))
	case p.IsSelf(to):
		return refuse("%s", p.whyClosed(to))
	case p.pins.Admins[to.JID].broken():
		return refuse("%s. If it is still theirs, %s", p.whyClosed(to), p.runRestore(to))
	}
	return refuse("%s. Use draft_message, which asks an admin", p.whyClosed(to))
}

// MayRead decides whether Claude may read a chat.
func (p *Policy) MayRead(c chat.Address) Verdict {
	switch {
	case p.problem != nil:
		return refuse("nothing may be read until this is corrected: %v", p.problem)
	case !isChat(c):
		return notAChat(c)
	case !p.kept.Has(c):
		return refuse("%s is not in readChats. To let Claude read it, %s --read", c, runAllow(c))
	}
	return allow(p.IsAdminChat(c))
}

// Readable returns the chats that MayRead allows. The caller must not change it.
func (p *Policy) Readable() chat.Scope {
	if p.problem != nil {
		return chat.Scope{}
	}
	return p.kept
}
