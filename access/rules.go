package access

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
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

	anyone   = "*"     // in allowFrom
	allChats = `"all"` // as the value of readChats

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
	file *config.Object
	err  error
}

func parseRules(path string, data []byte) (*config.Object, rules, error) {
	file, err := config.ParseObject(path, data)
	if err != nil {
		return nil, rules{}, err
	}
	r := reader{file: file}
	for _, key := range file.Keys() {
		r.read(key)
	}
	r.allowForTypos()
	if r.err != nil {
		return nil, rules{}, r.err
	}
	return file, r.rules, nil
}

func (r *reader) read(key string) {
	raw, _ := r.file.Get(key)
	// A null may pass for absent only where absent grants the least.
	if string(raw) == "null" && slices.Contains([]string{keyAllowGroups, keyAllowedGroups, keyReadChats, keyTrustedChats, keyListenChats, keyFileRoots}, key) {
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
		if r.readAll = string(raw) == allChats; !r.readAll {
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

// allowForTypos settles the defaults that an unknown key may have been meant to
// narrow. Each takes the value that grants the least.
func (r *reader) allowForTypos() {
	unknown := false
	for _, key := range r.file.Keys() {
		if slices.Contains(knownKeys, key) {
			continue
		}
		unknown = true
		meant := config.Meant(key, knownKeys)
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

func (r *reader) has(key string) bool {
	_, ok := r.file.Get(key)
	return ok
}

func (r *reader) warn(key, format string, args ...any) {
	if len(r.warnings) <= maxWarnings {
		r.warnings = append(r.warnings, r.file.Errorf(key, format, args...).Error())
	}
}

func (r *reader) fail(key, want string) {
	if r.err == nil {
		r.err = r.file.Errorf(key, "%s must be %s", key, want)
	}
}

func (r *reader) flag(key string) bool {
	raw, _ := r.file.Get(key)
	if string(raw) != "true" && string(raw) != "false" {
		r.fail(key, "true or false, without quotes")
	}
	return string(raw) == "true"
}

func (r *reader) list(key string) []string {
	raw, _ := r.file.Get(key)
	var items []json.RawMessage
	valid := raw[0] == '[' && json.Unmarshal(raw, &items) == nil
	entries := make([]string, len(items))
	for i := 0; valid && i < len(items); i++ {
		entries[i], valid = entryText(items[i])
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
func entryText(item json.RawMessage) (text string, ok bool) {
	if item[0] == '"' {
		err := json.Unmarshal(item, &text)
		return text, err == nil
	}
	return string(item), strings.Trim(string(item), "0123456789") == ""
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
