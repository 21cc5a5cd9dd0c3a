// Package access reads access.json and makes every decision about who may do
// what.
//
// Talking to Claude, approving, being read and being written to are separate
// rights, and all are closed until the file opens them. No mistake opens one: a
// wrong type halts the channel, an entry that makes no sense admits nobody, and
// a misspelt key leaves the setting that it resembles at its strictest.
//
// A [Gate] follows the file. Ask it for a [Policy] at each message or call, and
// ask that Policy for a [Verdict]. A Policy never changes, and its decisions are
// look-ups that cost the same however long the lists are.
package access

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// facts is all that a Policy is made from.
type facts struct {
	dir       config.Dir
	rules     rules // of the last valid file
	exists    bool
	problem   error // why the present file is not valid
	account   chat.Address
	spellings map[chat.JID]chat.JID

	pins        pins
	pinsProblem error // why they cannot be read
}

// A Policy is the rights in force at one moment. It is safe for concurrent use.
type Policy struct {
	facts
	personal, requireMention bool

	// These hold WhatsApp's spellings. The account is in none of the first three:
	// selfChat alone speaks for it.
	allowed, admins, groups chat.Scope
	writable, read, kept    chat.Scope // kept is both of the others
	trusted, listening      chat.Scope

	adminChats []chat.Address
	unsettled  []chat.JID
	lapses     []Lapse
	warnings   []string
}

func newPolicy(f facts) *Policy {
	p, r := &Policy{facts: f}, f.rules
	p.problem = cmp.Or(f.problem, f.pinsProblem)
	listsAccount := slices.ContainsFunc(r.allowFrom, p.isAccount)
	p.personal = *cmp.Or(r.selfChat, new(!r.namesSomeone || listsAccount))
	// An allowFrom of nothing but mistakes may have meant the account, and must
	// not open the groups to every message by turning selfChat off.
	mayMeanAccount := r.selfChat == nil && len(r.allowFrom) == 0 && !r.anyone
	p.requireMention = *cmp.Or(r.requireMention, new(p.personal || mayMeanAccount))

	admins := p.stillPinned(p.others(r.admins), f.pins.Admins, Admin)
	p.admins, p.allowed = scopeOf(admins), scopeOf(p.others(r.allowFrom))
	for _, lapse := range p.lapses {
		delete(p.allowed.JIDs, lapse.Entry.JID)
	}
	p.trusted = scopeOf(p.stillPinned(p.settled(r.trusted), f.pins.Trusted, Trust))
	p.listening = scopeOf(p.settled(r.listening))
	p.allowed.Direct = r.anyone
	if r.allowGroups {
		p.groups = scopeOf(r.groups)
	}
	p.writable = scopeOf(admins)
	p.writable.Direct = r.anyone
	maps.Copy(p.writable.JIDs, p.allowed.JIDs)
	maps.Copy(p.writable.JIDs, p.groups.JIDs)
	if p.personal && !p.account.IsZero() {
		maps.Copy(p.writable.JIDs, scopeOf([]chat.JID{p.account.JID, p.account.LID}).JIDs)
		p.adminChats = append(p.adminChats, p.account)
	}
	for _, j := range admins {
		p.adminChats = append(p.adminChats, chat.AddressOf(j))
	}
	p.read = scopeOf(p.settled(r.readChats))
	p.read.All = r.readAll
	p.kept = chat.Scope{All: r.readAll, Direct: r.anyone, JIDs: maps.Clone(p.read.JIDs)}
	maps.Copy(p.kept.JIDs, p.writable.JIDs)

	p.review()
	return p
}

// review finds the numbers to ask WhatsApp about, and what the owner should know.
func (p *Policy) review() {
	r := p.rules
	p.warnings = slices.Clone(r.warnings)
	warn := func(format string, args ...any) {
		p.warnings = append(p.warnings, p.dir.Access()+": "+fmt.Sprintf(format, args...))
	}
	for _, lapse := range p.lapses {
		p.warnings = append(p.warnings, lapse.String())
	}
	if r.anyone {
		warn(`"*" in allowFrom lets anyone write to Claude, and lets Claude read and write to every direct chat`)
	}
	if !p.personal && len(p.adminChats) == 0 && !p.account.IsZero() {
		warn("there is no admin, so nobody can approve from the phone. Run: whatsapp-channel access allow NUMBER --admin")
	}
	if !p.personal && r.selfChat == nil && slices.ContainsFunc(r.admins, p.isAccount) {
		warn(`admins lists the linked account, but its own chat is off. To use it, add "selfChat": true`)
	}
	for _, j := range distinct(slices.Concat(r.allowFrom, r.admins, r.readChats, r.trusted, r.listening)) {
		switch answer, asked := p.spellings[j]; {
		case !j.IsNumber() || j == p.account.JID:
		case !asked:
			p.unsettled = append(p.unsettled, j)
		case answer == "":
			warn("%s is not on WhatsApp. Check the number and its country code", chat.AddressOf(j))
		}
	}
	if len(p.warnings) > maxWarnings {
		p.warnings = append(p.warnings[:maxWarnings], "There are more warnings. Correct these to see them")
	}
}

// Spelling returns the number under which WhatsApp knows j. That is j itself
// unless WhatsApp has named another.
func (p *Policy) Spelling(j chat.JID) chat.JID { return cmp.Or(p.spellings[j], j) }

func (p *Policy) isAccount(j chat.JID) bool { return p.IsSelf(chat.AddressOf(p.Spelling(j))) }

// settled returns WhatsApp's spellings of the entries, each once.
func (p *Policy) settled(entries []chat.JID) []chat.JID {
	jids := make([]chat.JID, len(entries))
	for i, j := range entries {
		jids[i] = p.Spelling(j)
	}
	return distinct(jids)
}

// others is settled, less the account.
func (p *Policy) others(entries []chat.JID) []chat.JID {
	return p.settled(slices.DeleteFunc(slices.Clone(entries), p.isAccount))
}

// distinct drops repeats in place, and keeps the order.
func distinct(jids []chat.JID) []chat.JID {
	seen := make(map[chat.JID]bool, len(jids))
	return slices.DeleteFunc(jids, func(j chat.JID) bool {
		again := seen[j]
		seen[j] = true
		return again
	})
}

func scopeOf(jids []chat.JID) chat.Scope {
	s := chat.Scope{JIDs: make(map[chat.JID]bool, len(jids))}
	for _, j := range jids {
		if j != "" {
			s.JIDs[j] = true
		}
	}
	return s
}

// Personal reports whether the account is the user's own number, which is to say
// that the self-chat is on.
func (p *Policy) Personal() bool { return p.personal }

// HearsAllInGroups reports whether some group is open to all of its members.
func (p *Policy) HearsAllInGroups() bool { return len(p.groups.JIDs) > 0 && !p.rules.listedInGroups }

// Account returns the linked account, which is zero until there is one.
func (p *Policy) Account() chat.Address { return p.account }

// IsSelf reports whether c is the account, whether or not the self-chat is on.
func (p *Policy) IsSelf(c chat.Address) bool { return p.account.Is(c) }

// Admins returns the chats that get prompts: the self-chat when it is on, then
// each admin's.
func (p *Policy) Admins() []chat.Address { return slices.Clone(p.adminChats) }

// Unsettled returns the numbers in the file that WhatsApp has not been asked
// about. The caller must not change the slice.
func (p *Policy) Unsettled() []chat.JID { return p.unsettled }

// Warnings names what was ignored in the last valid file, and what in it is
// probably not meant.
func (p *Policy) Warnings() []string { return slices.Clone(p.warnings) }

// Exists reports whether there is an access.json, valid or not.
func (p *Policy) Exists() bool { return p.exists }

// Problem returns why access.json cannot be used, or nil.
func (p *Policy) Problem() error { return p.problem }
