package access

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	keyAllowFrom      = "allowFrom"
	keyAllowGroups    = "allowGroups"
	keyAllowedGroups  = "allowedGroups"
	keyListedInGroups = "requireAllowFromInGroups"
	keyAdmins         = "admins"
	keySelfChat       = "selfChat"
	keyRequireMention = "requireMention"
	keyReadChats      = "readChats"
	keyTrustedChats   = "trustedChats"
	keyListenChats    = "listenChats"
	keyFileRoots      = "fileRoots"
	keyPaused         = "paused"

	anyone   = "*"   // in allowFrom
	allChats = "all" // as the value of readChats

	// maxWarnings keeps get_status readable when a whole list is wrong.
	maxWarnings = 20
)

var knownKeys = []string{
	keyAllowFrom, keyAllowGroups, keyAllowedGroups, keyListedInGroups, keyAdmins,
	keySelfChat, keyRequireMention, keyReadChats, keyTrustedChats, keyListenChats, keyFileRoots, keyPaused,
}

// rules is what one valid file says, before the account and WhatsApp's
// spellings are known. The zero value stands for no file.
type rules struct {
	allowFrom, admins, groups, readChats, trusted, listening []chat.JID // the valid entries
	fileRoots                                                []string

	anyone, allowGroups, listedInGroups, readAll, paused bool
	selfChat, requireMention                             *bool // nil if the default applies

	// namesSomeone is set if allowFrom has entries, valid or not.
	namesSomeone bool
	warnings     []string
}

// A reader collects rules from a file, and keeps the first error.
type reader struct {
	rules
	members map[string]config.Node
	err     error
}

func parseRules(path string, data []byte) (*config.Document, rules, error) {
	file, err := config.ParseDocument(path, data)
	if err != nil {
		return nil, rules{}, err
	}
	r := reader{members: maps.Collect(file.Members())}
	for key := range file.Members() {
		r.read(key)
	}
	r.restrictForTypos(file)
	if r.err != nil {
		return nil, rules{}, r.err
	}
	return file, r.rules, nil
}

func (r *reader) read(key string) {
	// A null may pass for absent only where absent grants the least.
	if r.members[key].IsNull() && slices.Contains([]string{keyAllowGroups, keyAllowedGroups, keyReadChats, keyTrustedChats, keyListenChats, keyFileRoots}, key) {
		return
	}
	switch key {
	case keyAllowFrom:
		entries := r.list(key)
		r.namesSomeone, r.anyone = len(entries) > 0, slices.Contains(entries, anyone)
		r.allowFrom = r.jids(key, slices.DeleteFunc(entries, func(e string) bool { return e == anyone }))
	case keyAdmins:
		r.admins = r.jids(key, r.list(key))
	case keyAllowedGroups:
		r.groups = r.jids(key, r.list(key))
	case keyReadChats:
		r.readAll = r.members[key].Is(allChats)
		if !r.readAll {
			r.readChats = r.jids(key, r.list(key))
		}
	case keyTrustedChats:
		r.trusted = r.jids(key, r.list(key))
	case keyListenChats:
		r.listening = r.jids(key, r.list(key))
	case keyFileRoots:
		r.fileRoots = r.folders(key)
	case keyAllowGroups:
		r.allowGroups = r.flag(key)
	case keyListedInGroups:
		r.listedInGroups = r.flag(key)
	case keyPaused:
		r.paused = r.flag(key)
	case keySelfChat:
		r.selfChat = new(r.flag(key))
	case keyRequireMention:
		r.requireMention = new(r.flag(key))
	default:
		r.warn(key, "%s It is ignored", config.UnknownKey(key, knownKeys))
	}
}

// restrictForTypos settles the defaults that an unknown key may have been meant to
// narrow. Each takes the value that grants the least.
func (r *reader) restrictForTypos(file *config.Document) {
	unknown := false
	for key := range file.Members() {
		if slices.Contains(knownKeys, key) {
			continue
		}
		unknown = true
		meant := config.IntendedKey(key, knownKeys)
		if r.has(meant) {
			continue
		}
		switch meant {
		case keyAllowFrom:
			r.namesSomeone = true
		case keySelfChat:
			r.selfChat = new(false)
			r.requireMention = cmp.Or(r.requireMention, new(true)) // as it would be with selfChat on
		case keyListedInGroups:
			r.listedInGroups = true
		case keyRequireMention:
			r.requireMention = new(true)
		default:
			continue
		}
		r.warn(key, "%s stays at its strictest until that key is corrected", meant)
	}
	switch {
	case r.has(keyAdmins):
	case !unknown:
		r.admins = r.allowFrom
	case len(r.allowFrom) > 0:
		r.warn(keyAllowFrom, `nobody in allowFrom is an admin while the file has an unknown key. Correct that key, or add "admins"`)
	}
}

func (r *reader) has(key string) bool { return r.members[key].Exists() }

func (r *reader) warn(key, format string, args ...any) {
	if len(r.warnings) <= maxWarnings {
		r.warnings = append(r.warnings, r.members[key].Errorf(format, args...).Error())
	}
}

func (r *reader) fail(key, want string) {
	if r.err == nil {
		r.err = r.members[key].Errorf("%s must be %s", key, want)
	}
}

func (r *reader) flag(key string) bool {
	value := r.members[key]
	if !value.Is(true) && !value.Is(false) {
		r.fail(key, "true or false, without quotes")
	}
	return value.Is(true)
}

func (r *reader) list(key string) []string {
	var entries []string
	valid := r.members[key].IsList()
	for item := range r.members[key].Items() {
		text, ok := entryText(item)
		entries = append(entries, text)
		valid = valid && ok
	}
	switch {
	case valid:
		return entries
	case key == keyReadChats:
		r.fail(key, `"all" or a list of chats, such as ["+15555550101"]`)
	case key == keyFileRoots:
		r.fail(key, `a list of folders, such as ["~/Documents"]`)
	case key == keyAllowedGroups:
		r.fail(key, `a list of groups, such as ["120363000000000001@g.us"]`)
	default:
		r.fail(key, `a list of numbers, such as ["+15555550101"], or [] for nobody`)
	}
	return nil
}

// entryText returns a list's item if it is a string, or digits without quotes.
// Those never pass through a float, which would round them.
func entryText(item config.Node) (text string, ok bool) {
	raw := string(item.JSON())
	if raw[0] == '"' {
		err := item.Decode(&text)
		return text, err == nil
	}
	return raw, strings.Trim(raw, "0123456789") == ""
}

func (r *reader) jids(key string, entries []string) []chat.JID {
	var jids []chat.JID
	for _, entry := range entries {
		if j, err := parseEntry(key, entry); err != nil {
			r.warn(key, "an entry of %s is ignored: %s", key, chat.AsError(err).Message)
		} else {
			jids = append(jids, j)
		}
	}
	return jids
}

func parseEntry(key, entry string) (chat.JID, error) {
	j, err := chat.ParseJID(entry)
	switch {
	case key == keyAllowedGroups && !j.IsGroup():
		return "", fmt.Errorf("%.60q is not a group's JID, which ends in @g.us. To see them, run: whatsapp-channel access show", entry)
	case key == keyReadChats && (entry == anyone || entry == "all"):
		return "", fmt.Errorf(`%q is not a chat. For every chat, write "readChats": "all"`, entry)
	case key == keyAdmins && entry == anyone:
		return "", errors.New(`"*" never makes admins. List each number`)
	case j.IsGroup() && (key == keyAllowFrom || key == keyAdmins):
		return "", fmt.Errorf("%q is a group, and belongs in allowedGroups", entry)
	}
	return j, err
}

func (r *reader) folders(key string) []string {
	var folders []string
	for _, entry := range r.list(key) {
		// A relative path would mean another folder in every session.
		if path, err := config.Expand(entry); err != nil || !filepath.IsAbs(path) {
			r.warn(key, "an entry of %s is ignored: %.200q is not a full path. Start it at the root or with ~", key, entry)
		} else {
			folders = append(folders, path)
		}
	}
	return folders
}
