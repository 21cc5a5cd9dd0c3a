package relay

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// A Rule is what "always" allows. We keep and match rules ourselves, so none is ever
// applied that a prompt has not spelt out.
type Rule struct {
	Key          string       `json:"key"`                    // the same for exactly the calls that it covers
	Text         string       `json:"text"`                   // completes "allows …"
	Thread       chat.Address `json:"thread,omitzero"`        // for the agent, the chat whose thread it is for
	Conversation string       `json:"conversation,omitempty"` // it ends with that
}

// IsFor reports whether the rule is for a chat's thread, or with no chat for a session.
func (r Rule) IsFor(in chat.Address) bool { return r.Thread == in || r.Thread.Is(in) }

// Rule returns the narrowest useful rule that covers a call in a project, or the zero
// Rule if that would be broad: a command only as it stands and where it runs, one file, one site.
func (c ToolCall) Rule(project string) Rule {
	f := fieldsOf(string(c.Input))
	switch {
	case f == nil:
	case c.Tool == "Bash" || c.Tool == "PowerShell" || c.Tool == "Shell":
		for _, name := range []string{"description", "reason", "timeout"} { // these change nothing that runs
			delete(f, name)
		}
		return newRule("exactly the command "+Inline(Mask(f["command"]), 60), c.Tool, f, c.Folder)
	case c.Tool == "Edit" || c.Tool == "Write":
		if name, ok := plainFileIn(project, f["file_path"]); ok {
			return newRule("changes to "+Inline(name, 60), "Edit", name)
		}
	case c.Tool == "WebFetch":
		if address, err := url.Parse(f["url"]); err == nil && address.Host != "" && address.User == nil {
			return newRule("fetching from "+Inline(address.Host, 60), c.Tool, address.Scheme, address.Host)
		}
	}
	return Rule{}
}

// OnlyEdits reports whether all that a call does is to write plain files of a project.
// One that deletes or moves a file, or reaches into the state folder, does more.
func (c ToolCall) OnlyEdits(project string, state config.Dir) bool {
	f := fieldsOf(string(c.Input))
	var paths []string
	switch c.Tool {
	case "Edit", "Write":
		paths = []string{f["file_path"]}
	case "NotebookEdit":
		paths = []string{f["notebook_path"]}
	case "Patch": // Codex's, with a field for each change
		delete(f, "reason")
		for change := range f {
			verb, path, _ := strings.Cut(change, " ")
			if verb != "add" && verb != "update" || strings.Contains(path, " → ") {
				return false
			}
			paths = append(paths, path)
		}
	}
	return len(paths) > 0 && !slices.ContainsFunc(paths, func(path string) bool {
		_, plain := plainFileIn(project, path)
		return !plain || access.WritesState(state, path)
	})
}

func newRule(text string, parts ...any) Rule {
	encoded, _ := json.Marshal(parts) // they are strings
	return Rule{Key: fmt.Sprintf("%x", sha256.Sum256(encoded)), Text: text}
}

// plainFileIn returns a file's name within a project, unless it is elsewhere, behind
// a link or hidden. Settings and git's hooks are hidden files, and say what runs.
func plainFileIn(project, path string) (name string, ok bool) {
	name, err := filepath.Rel(project, path)
	if err != nil || !filepath.IsAbs(path) || path != filepath.Clean(path) {
		return "", false
	}
	if slices.ContainsFunc(strings.Split(filepath.ToSlash(name), "/"), func(part string) bool { return strings.HasPrefix(part, ".") }) {
		return "", false
	}
	for place := name; place != "."; place = filepath.Dir(place) {
		if info, err := os.Lstat(filepath.Join(project, place)); err == nil && info.Mode()&os.ModeSymlink != 0 {
			return "", false
		}
	}
	return name, true
}
