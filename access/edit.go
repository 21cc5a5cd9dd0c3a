package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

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
	object *config.Object
	before *Policy

	// Granting or removing one of these rights forgets whom it was pinned to.
	unpinAdmins, unpinTrusted []chat.JID
}

// Edit changes access.json in one step, or not at all if change returns an
// error or the file is not valid. It first writes admins and selfChat at their
// current values, so that adding a friend neither promotes them nor locks the
// owner out. Whatever it does not understand stays as it is.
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
		old, err = []byte("{}"), nil
	} else if err == nil {
		path, err = filepath.EvalSymlinks(path) // replace a link's target, not the link
	}
	f, current := &File{}, g.Policy().facts
	if err == nil {
		f.object, current.rules, err = parseRules(path, old)
	}
	if err != nil {
		return chat.Invalid.Errorf("access.json was left as it is. Correct this first: %v", err)
	}
	f.before = newPolicy(current)

	f.pinDefaults()
	if err := change(f); err != nil {
		return err
	}
	if !f.has(keySelfChat) && len(f.items(keyAllowFrom)) == 0 {
		f.SetSelfChat(false) // removing the last entry must not turn it on
	}
	data, err := f.object.Indented()
	if err == nil && !bytes.Equal(data, old) {
		err = config.WriteFile(path, data)
	}
	if err != nil {
		return err
	}
	g.Policy() // keeps the copy, in case this process is the only one and now ends
	return g.unpin(f.unpinAdmins, f.unpinTrusted)
}

func (f *File) pinDefaults() {
	p := f.before
	if !f.has(keyAdmins) {
		f.setItems(keyAdmins, nil)
		f.add(keyAdmins, distinct(slices.Clone(p.rules.admins))...)
	}
	// While an entry may yet turn out to be the account, selfChat has no value to
	// write: false would lock the owner out.
	undecided := !p.personal && slices.ContainsFunc(p.rules.allowFrom, p.mayBeAccount)
	if !f.has(keySelfChat) && !undecided {
		f.SetSelfChat(p.personal)
		if !f.has(keyRequireMention) && p.requireMention && !p.personal {
			f.setFlag(keyRequireMention, true) // its default would now follow selfChat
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
		if !f.is(keyReadChats, allChats) {
			f.list(keyReadChats, j)
		}
	case right == Write && j.IsGroup():
		return f.allowGroup(j)
	case right == Write:
		f.list(keyAllowFrom, j)
	case right == Trust:
		f.list(keyTrustedChats, j)
		f.unpinTrusted = append(f.unpinTrusted, f.before.Spelling(j))
		return f.Allow(j, Write)
	case right == Admin && j.IsGroup():
		return chat.Invalid.Errorf("%s is a group, and only a person can be an admin", j)
	case right == Admin:
		f.list(keyAllowFrom, j)
		f.list(keyAdmins, j)
		f.unpinAdmins = append(f.unpinAdmins, f.before.Spelling(j))
	default:
		return chat.Invalid.Errorf("%q is not a right. Use read, write, trusted or admin", right)
	}
	return nil
}

func (f *File) allowGroup(j chat.JID) error {
	if !f.is(keyAllowGroups, "true") {
		for _, item := range f.items(keyAllowedGroups) {
			if other := jidOf(item); other.IsGroup() && other != j {
				return chat.Invalid.Errorf("turning on allowGroups would also open %s, which is listed in allowedGroups. "+
					`Set "allowGroups" to true in %s, or first run: whatsapp-channel access remove %[1]s`, other, f.before.dir.Access())
			}
		}
	}
	f.setFlag(keyAllowGroups, true)
	f.list(keyAllowedGroups, j)
	return nil
}

// Remove takes j off every list, however it is spelt there, and reports whether
// it was on any. It also takes "*".
func (f *File) Remove(j chat.JID) bool {
	f.unpinAdmins = append(f.unpinAdmins, f.before.Spelling(j))
	f.unpinTrusted = append(f.unpinTrusted, f.before.Spelling(j))
	removed := false
	for _, key := range []string{keyAllowFrom, keyAdmins, keyAllowedGroups, keyReadChats, keyTrustedChats, keyListenChats} {
		removed = f.unlist(key, j) || removed
	}
	return removed
}

// SetListening says whether everything in a chat is for Claude.
func (f *File) SetListening(c chat.Address, on bool) {
	if on {
		f.list(keyListenChats, c.JID)
		return
	}
	f.unlist(keyListenChats, c.JID)
	f.unlist(keyListenChats, c.LID)
}

// unlist takes j off a list, and reports whether it was there.
func (f *File) unlist(key string, j chat.JID) bool {
	items := f.items(key)
	rest := slices.DeleteFunc(items, f.naming(j))
	if len(rest) < len(items) {
		f.setItems(key, rest)
	}
	return len(rest) < len(items)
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
		f.object.Set(keyReadChats, json.RawMessage(allChats))
	} else {
		f.setItems(keyReadChats, f.items(keyReadChats))
	}
}

// SetSelfChat says whether the account is the user's personal number.
func (f *File) SetSelfChat(on bool) { f.setFlag(keySelfChat, on) }

// naming returns a test for the items that stand for j.
func (f *File) naming(j chat.JID) func(json.RawMessage) bool {
	return func(item json.RawMessage) bool {
		listed := jidOf(item)
		return listed != "" && f.before.Spelling(listed) == f.before.Spelling(j)
	}
}

// jidOf returns what an item names, which is "" if it is not valid.
func jidOf(item json.RawMessage) chat.JID {
	text, _ := entryText(item)
	if text == anyone {
		return anyone
	}
	j, _ := chat.ParseJID(text)
	return j
}

// list puts j on a list, unless it is there.
func (f *File) list(key string, j chat.JID) {
	if !slices.ContainsFunc(f.items(key), f.naming(j)) {
		f.add(key, j)
	}
}

func (f *File) add(key string, jids ...chat.JID) {
	items := f.items(key)
	for _, j := range jids {
		items = append(items, strconv.AppendQuote(nil, chat.AddressOf(j).String())) // a JID needs no escapes
	}
	f.setItems(key, items)
}

func (f *File) items(key string) []json.RawMessage {
	var items []json.RawMessage
	raw, _ := f.object.Get(key)
	_ = json.Unmarshal(raw, &items) // the file is valid, so anything else is absent or "all"
	return items
}

func (f *File) setItems(key string, items []json.RawMessage) {
	list := []byte{'['}
	for i, item := range items {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, item...)
	}
	f.object.Set(key, append(list, ']'))
}

func (f *File) setFlag(key string, on bool) { f.object.Set(key, strconv.AppendBool(nil, on)) }

func (f *File) has(key string) bool {
	_, ok := f.object.Get(key)
	return ok
}

func (f *File) is(key, value string) bool {
	raw, _ := f.object.Get(key)
	return string(raw) == value
}
