package agent

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"whatsapp-channel/internal/config"
)

// codexProfile names the permissions of a Codex thread that has tools.
const codexProfile = "whatsapp-channel"

// readOnlyProfile has Codex's sandbox hide the state folder outside inbox/.
// To keep it hidden, Codex leaves even an approved command in the sandbox, where it
// may write but has no network unless it has asked for that.
func readOnlyProfile(dir config.Dir) (object, error) {
	resolved, err := filepath.EvalSymlinks(string(dir))
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(resolved, "*?[]{}") {
		return nil, fmt.Errorf("codex would take %s for a pattern, and not hide it. Choose another state folder with WHATSAPP_STATE_DIR", resolved)
	}
	dir = config.Dir(resolved)
	rules := object{string(dir): "deny", dir.Inbox(): "read"}
	if runtime.GOOS == "linux" {
		rules, err = denyAllButInbox(dir)
	}
	return object{"extends": ":read-only", "filesystem": rules}, err
}

// denyAllButInbox is for Linux, where the sandbox shows a folder inside a hidden one
// only if it may be written to. Folders and the holder's socket are hidden by name.
// Patterns cover the rest: Codex matches them before each command, against plain
// files only, and cannot start one if they match inside a hidden folder.
func denyAllButInbox(dir config.Dir) (object, error) {
	entries, err := os.ReadDir(string(dir))
	if err != nil {
		return nil, err
	}
	rules := object{}
	folders := []string{stateFolder} // the first turn makes it
	for _, entry := range entries {
		switch {
		case entry.Type() == fs.ModeSocket:
			rules[dir.Join(entry.Name())] = "deny"
		case entry.IsDir() && strings.Trim(entry.Name(), plainLetters) == "":
			folders = append(folders, entry.Name())
		}
	}
	for _, name := range folders {
		rules[dir.Join(name)] = "deny"
	}
	delete(rules, dir.Inbox())
	for _, pattern := range patternsExcept(folders) {
		rules[dir.Join(pattern)] = "deny"
		rules[dir.Join(pattern, "**")] = "deny"
	}
	return rules, nil
}

// plainLetters mean only themselves anywhere in a pattern.
const plainLetters = "abcdefghijklmnopqrstuvwxyz"

// patternsExcept returns patterns that together match every name but these.
func patternsExcept(names []string) (patterns []string) {
	next := map[string]string{} // the letters that follow each prefix
	for _, name := range names {
		for i, letter := range name {
			next[name[:i]] += string(letter)
		}
	}
	for _, name := range names {
		if next[name] == "" {
			patterns = append(patterns, name+"?*")
		}
	}
	for prefix, letters := range next {
		patterns = append(patterns, prefix+"[!"+letters+"]*")
		if prefix != "" && !slices.Contains(names, prefix) {
			patterns = append(patterns, "["+prefix[:1]+"]"+prefix[1:]) // the brackets make it a pattern
		}
	}
	return patterns
}
