package access

import (
	"errors"
	"io/fs"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// A Right is something that Allow can grant.
type Right string

// Each right includes those before it.
const (
	Read  Right = "read"    // Claude may read the chat
	Write Right = "write"   // the chat may write to Claude, and be answered
	Trust Right = "trusted" // it may be told anything without an admin's yes
	Admin Right = "admin"   // the person approves and commands
)

// A File is access.json in the course of an Edit.
type File struct {
	doc    *config.Document
	before *Policy

	// Granting or removing one of these rights forgets whom it was pinned to.
	unpinAdmins, unpinTrusted []chat.JID
}

// Edit changes access.json in one step, or not at all if change returns an
// error or the file is not valid. It first writes admins and selfChat at their
// current values, so that adding a friend neither promotes them nor locks the
// owner out. Comments, layout and whatever it does not understand stay as they are.
func (g *Gate) Edit(change func(*File) error) error {
	if err := g.dir.Create(); err != nil {
		return err
	}
	path := g.dir.Access()
	lock, err := lockFor(path)
	if err != nil {
		return err
	}
	defer lock.Close()

	old, err := config.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		old, err = []byte("{}\n"), nil
	}
	f, current := &File{}, g.Policy().facts
	if err == nil {
		f.doc, current.rules, err = parseRules(path, old)
	}
	if err != nil {
		return chat.Invalid.Errorf("access.json was left as it is. Correct this first: %v", err)
	}
	f.before = newPolicy(current)

	f.writeDefaults()
	if err := change(f); err != nil {
		return err
	}
	if !f.has(keySelfChat) && f.doc.Get(keyAllowFrom).Len() == 0 {
		f.SetSelfChat(false) // removing the last entry must not turn it on
	}
	if f.doc.Changed() {
		if err := config.WriteThroughLink(path, f.doc.Bytes()); err != nil {
			return err
		}
	}
	g.Policy() // keeps the copy, in case this process is the only one and now ends
	return g.unpin(f.unpinAdmins, f.unpinTrusted)
}

func (f *File) writeDefaults() {
	p := f.before
	if !f.has(keyAdmins) {
		admins := f.ensureList(keyAdmins)
		for _, j := range distinct(slices.Clone(p.rules.admins)) {
			admins.Append(chat.AddressOf(j).String())
		}
	}
	// While an entry may yet turn out to be the account, selfChat has no value to
	// write: false would lock the owner out.
	undecided := !p.personal && slices.ContainsFunc(p.rules.allowFrom, p.mayBeAccount)
	if !f.has(keySelfChat) && !undecided {
		f.SetSelfChat(p.personal)
		if !f.has(keyRequireMention) && p.requireMention && !p.personal {
			f.doc.Set(keyRequireMention, true) // its default would now follow selfChat
		}
	}
}

func (p *Policy) mayBeAccount(j chat.JID) bool {
	if p.account.IsZero() {
		return true
	}
	_, asked := p.spellings[j]
	return !asked && maySpell(j, p.account.JID)
}

// Allow grants a right to a person or group. It takes none away.
func (f *File) Allow(j chat.JID, right Right) error {
	j, err := chat.ParseJID(string(j))
	switch {
	case err != nil:
		return err
	case right == Read:
		if !f.doc.Get(keyReadChats).Is(allChats) {
			f.addToList(keyReadChats, j)
		}
	case right == Write && j.IsGroup():
		return f.allowGroup(j)
	case right == Write:
		f.addToList(keyAllowFrom, j)
	case right == Trust:
		f.addToList(keyTrustedChats, j)
		f.unpinTrusted = append(f.unpinTrusted, f.before.Spelling(j))
		return f.Allow(j, Write)
	case right == Admin && j.IsGroup():
		return chat.Invalid.Errorf("%s is a group, and only a person can be an admin", j)
	case right == Admin:
		f.addToList(keyAllowFrom, j)
		f.addToList(keyAdmins, j)
		f.unpinAdmins = append(f.unpinAdmins, f.before.Spelling(j))
	default:
		return chat.Invalid.Errorf("%q is not a right. Use read, write, trusted or admin", right)
	}
	return nil
}

func (f *File) allowGroup(j chat.JID) error {
	if !f.doc.Get(keyAllowGroups).Is(true) {
		for item := range f.doc.Get(keyAllowedGroups).Items() {
			if other := jidOf(item); other.IsGroup() && other != j {
				return chat.Invalid.Errorf("turning on allowGroups would also open %s, which is listed in allowedGroups. "+
					`Set "allowGroups" to true in %s, or first run: whatsapp-channel access remove %[1]s`, other, f.before.dir.Access())
			}
		}
	}
	f.doc.Set(keyAllowGroups, true)
	f.addToList(keyAllowedGroups, j)
	return nil
}

// Remove takes j off every list, however it is spelt there, and reports whether
// it was on any. It also takes "*".
func (f *File) Remove(j chat.JID) bool {
	f.unpinAdmins = append(f.unpinAdmins, f.before.Spelling(j))
	f.unpinTrusted = append(f.unpinTrusted, f.before.Spelling(j))
	removed := false
	for _, key := range []string{keyAllowFrom, keyAdmins, keyAllowedGroups, keyReadChats, keyTrustedChats, keyListenChats} {
		removed = f.removeFromList(key, j) || removed
	}
	return removed
}

// SetListening says whether everything in a chat is for Claude.
func (f *File) SetListening(c chat.Address, on bool) {
	if on {
		f.addToList(keyListenChats, c.JID)
		return
	}
	f.removeFromList(keyListenChats, c.JID)
	f.removeFromList(keyListenChats, c.LID)
}

// removeFromList takes j off a list, and reports whether it was there.
func (f *File) removeFromList(key string, j chat.JID) bool {
	return f.doc.Get(key).DeleteItems(f.matching(j))
}

// RemoveAddress is Remove for both of a person's names.
func (f *File) RemoveAddress(a chat.Address) bool {
	byJID, byLID := f.Remove(a.JID), f.Remove(a.LID)
	return byJID || byLID
}

// SetReadAll says whether Claude may read every chat. Turning that off keeps a
// list of chats, if there is one.
func (f *File) SetReadAll(on bool) {
	if on {
		f.doc.Set(keyReadChats, allChats)
	} else {
		f.ensureList(keyReadChats)
	}
}

// SetSelfChat says whether the account is the user's personal number.
func (f *File) SetSelfChat(on bool) { f.doc.Set(keySelfChat, on) }

// matching returns a test for the items that stand for j.
func (f *File) matching(j chat.JID) func(config.Node) bool {
	return func(item config.Node) bool {
		listed := jidOf(item)
		return listed != "" && f.before.Spelling(listed) == f.before.Spelling(j)
	}
}

// jidOf returns what an item names, which is "" if it is not valid.
func jidOf(item config.Node) chat.JID {
	text, _ := entryText(item)
	if text == anyone {
		return anyone
	}
	j, _ := chat.ParseJID(text)
	return j
}

// addToList puts j on a list, unless it is there.
func (f *File) addToList(key string, j chat.JID) {
	list := f.ensureList(key)
	if !list.Contains(f.matching(j)) {
		list.Append(chat.AddressOf(j).String())
	}
}

// ensureList returns the list under key. It puts an empty one in the place of
// anything else, which in a valid file is nothing, null or "all".
func (f *File) ensureList(key string) config.Node {
	if !f.doc.Get(key).IsList() {
		f.doc.Set(key, []string{})
	}
	return f.doc.Get(key)
}

func (f *File) has(key string) bool { return f.doc.Get(key).Exists() }
