package access

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"whatsapp-channel/internal/chat"
)

// A Summary is the values in force, with defaults applied and numbers as
// WhatsApp spells them. While there is a Problem, they are the last valid file's.
type Summary struct {
	File    string `json:"file"`
	Exists  bool   `json:"exists"`
	Problem string `json:"problem,omitempty"`
	Account string `json:"account,omitempty"`

	AllowFrom                []string `json:"allowFrom"`
	Admins                   []string `json:"admins"` // beside the account, for which SelfChat speaks
	SelfChat                 bool     `json:"selfChat"`
	AllowGroups              bool     `json:"allowGroups"`
	AllowedGroups            []string `json:"allowedGroups"`
	RequireAllowFromInGroups bool     `json:"requireAllowFromInGroups"`
	RequireMention           bool     `json:"requireMention"`
	ReadAll                  bool     `json:"readAll"`
	ReadChats                []string `json:"readChats"`
	TrustedChats             []string `json:"trustedChats"`
	ListenChats              []string `json:"listenChats"`
	FileRoots                []string `json:"fileRoots"`
	Paused                   bool     `json:"paused"`

	Warnings []string `json:"warnings"`
}

// Summary returns the values in force.
func (p *Policy) Summary() Summary {
	r := p.rules
	s := Summary{
		File:                     p.dir.Access(),
		Exists:                   p.exists,
		Account:                  p.account.String(),
		AllowFrom:                written(p.settled(r.allowFrom)),
		Admins:                   written(p.others(r.admins)),
		SelfChat:                 p.personal,
		AllowGroups:              r.allowGroups,
		AllowedGroups:            written(p.settled(r.groups)),
		RequireAllowFromInGroups: r.listedInGroups,
		RequireMention:           p.requireMention,
		ReadAll:                  r.readAll,
		ReadChats:                written(p.settled(r.readChats)),
		TrustedChats:             written(p.settled(r.trusted)),
		ListenChats:              written(p.settled(r.listening)),
		FileRoots:                append([]string{}, r.fileRoots...),
		Paused:                   r.paused,
		Warnings:                 append([]string{}, p.warnings...),
	}
	if r.anyone {
		s.AllowFrom = append(s.AllowFrom, anyone)
	}
	if p.problem != nil {
		s.Problem = p.problem.Error()
	}
	return s
}

func written(jids []chat.JID) []string {
	names := make([]string, len(jids))
	for i, j := range jids {
		names[i] = chat.AddressOf(j).String()
	}
	return names
}

// String lays the summary out for people, under the file's own keys.
func (s Summary) String() string {
	lines := []string{s.File}
	switch {
	case s.Problem != "":
		lines = []string{s.Problem, "Claude gets, sends and reads nothing until that is corrected. Messages are kept by these earlier values:"}
	case !s.Exists:
		lines[0] += " does not exist. These are the defaults:"
	}
	row := func(key string, value any) {
		lines = append(lines, fmt.Sprintf("  %-*s  %v", len(keyListedInGroups), key, value))
	}
	list := func(items []string, empty string) string { return cmp.Or(strings.Join(items, ", "), empty) }
	noAdmins, noChats := "nobody", "only the chats that are allowed above"
	if s.SelfChat {
		noAdmins = `only you, in "Message yourself"`
	}
	if s.ReadAll {
		noChats = "all"
	}
	row("account", cmp.Or(s.Account, "not linked"))
	row(keySelfChat, s.SelfChat)
	row(keyAllowFrom, list(s.AllowFrom, "nobody"))
	row(keyAdmins, list(s.Admins, noAdmins))
	row(keyAllowGroups, s.AllowGroups)
	row(keyAllowedGroups, list(s.AllowedGroups, "none"))
	row(keyListedInGroups, s.RequireAllowFromInGroups)
	row(keyRequireMention, s.RequireMention)
	row(keyReadChats, list(s.ReadChats, noChats))
	row(keyTrustedChats, list(s.TrustedChats, "none"))
	row(keyListenChats, list(s.ListenChats, "none"))
	row(keyFileRoots, list(s.FileRoots, "only the project, the temp folder and inbox/"))
	row(keyPaused, s.Paused)
	for _, warning := range s.Warnings {
		lines = append(lines, "Warning: "+warning)
	}
	return strings.Join(lines, "\n")
}

// InWords says who may do what, as a table for someone who has not seen the file.
func (s Summary) InWords() string {
	admins := s.Admins
	if s.SelfChat {
		admins = append([]string{`you, in "Message yourself"`}, admins...)
	}
	guests := slices.DeleteFunc(slices.Clone(s.AllowFrom), func(who string) bool { return who == s.Account || slices.Contains(s.Admins, who) })
	if i := slices.Index(guests, anyone); i >= 0 {
		guests[i] = "anyone"
	}
	if s.AllowGroups {
		guests = append(guests, s.AllowedGroups...)
	}
	others := cmp.Or(strings.Join(s.ReadChats, ", "), "none")
	if s.ReadAll {
		others = "all"
	}
	return fmt.Sprintf("  Admins (write to Claude, approve):  %s\n  Guests (only write to Claude):      %s\n  Other chats that Claude can read:   %s",
		cmp.Or(strings.Join(admins, ", "), "nobody"), cmp.Or(strings.Join(guests, ", "), "nobody"), others)
}

// MayHaveGuests reports whether anyone but admins may be able to write to Claude.
func (p *Policy) MayHaveGuests() bool {
	return p.rules.anyone || slices.ContainsFunc(slices.Collect(maps.Keys(p.writable.JIDs)), func(j chat.JID) bool {
		return !p.IsAdminChat(chat.AddressOf(j))
	})
}

// Tips names the closed defaults that this file's owner will meet, each with the
// step that opens it.
func (p *Policy) Tips() (tips []string) {
	if p.personal && p.NeedsAddressing(p.account) {
		tips = append(tips, `In "Message yourself", begin with @claude. To give Claude everything there, send /listen.`)
	}
	untrusted := func(j chat.JID) bool {
		return !p.IsAdminChat(chat.AddressOf(j)) && !p.Trusts(chat.AddressOf(j)) && !p.listening.JIDs[j]
	}
	if p.rules.anyone || slices.ContainsFunc(slices.Collect(maps.Keys(p.writable.JIDs)), untrusted) {
		tips = append(tips, "What Claude writes to a guest needs your yes. To skip that for someone, run: whatsapp-channel access allow WHO --trusted")
	}
	return tips
}
