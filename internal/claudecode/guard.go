package claudecode

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/proc"
)

// A guest's words may be an order, even one for "next time". So whoever hands them
// to a conversation first notes that in a file, and from then on the hook puts the
// conversation's tool calls to an admin. The hook needs only that file, and works
// when no holder can be reached.

// conversationsFolder has a file for each such conversation, and one for each
// running Claude Code that names its current conversation.
const (
	conversationsFolder = "conversations"
	untrustedSuffix     = ".guest"
	trustedSuffix       = ".trusted-guest"
	busySuffix          = ".busy" // it has left work running, which outlives /clear
	processSuffix       = ".process"
)

// A Guest is someone whose words are in a conversation, and who is no admin.
type Guest struct {
	Name string `json:"name"`
	// Trusted is set if their chat is in trustedChats. They then count only for the turn.
	Trusted bool `json:"trusted,omitempty"`
}

// Until says how the asking ends, given the command that clears the conversation.
func (g Guest) Until(clear string) string {
	if g.Trusted {
		return "That ends with this turn."
	}
	return "To end that, clear the conversation: " + clear + "."
}

// Reason tells whoever is at the terminal why they are asked.
func (g Guest) Reason() string {
	return "Words from " + g.Name + ", a guest on WhatsApp, are in this conversation, so each step needs a yes. " + g.Until("/clear")
}

// A Conversation is Claude Code's id for one context: its session_id.
type Conversation string

func (c Conversation) file(dir config.Dir, suffix string) string {
	return dir.Join(conversationsFolder, url.QueryEscape(string(c))+suffix)
}

// NoteGuest records that a guest's words are about to reach the conversation. If
// it fails, they must not.
func (c Conversation) NoteGuest(dir config.Dir, g Guest) error {
	path := c.file(dir, untrustedSuffix)
	if g.Trusted {
		path = c.file(dir, trustedSuffix)
	}
	if noted, err := os.ReadFile(path); c == "" || g.Name == "" || err == nil && string(noted) == g.Name {
		return nil
	}
	return writeNote(path, g.Name)
}

func writeNote(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return config.WriteFile(path, []byte(text))
}

// Guest returns the last guest whose words are in the conversation, if any are.
func (c Conversation) Guest(dir config.Dir) (_ Guest, found bool) {
	for _, suffix := range []string{untrustedSuffix, trustedSuffix} {
		switch name, err := os.ReadFile(c.file(dir, suffix)); {
		case err == nil:
			return Guest{string(name), suffix == trustedSuffix}, true
		case !errors.Is(err, fs.ErrNotExist):
			return Guest{Name: "an unknown guest"}, true
		}
	}
	return Guest{}, false
}

// A Process is one running Claude Code, as its MCP server sees it.
type Process struct {
	// PIDs are the server's ancestors, nearest first. Claude Code is among them.
	PIDs []int `json:"pids,omitempty"`
	// First is the conversation that it began with.
	First Conversation `json:"first,omitempty"`
}

// Conversation returns the one that the process is in now, which /clear, /resume
// and /branch change. It is empty for any other MCP client.
func (p Process) Conversation(dir config.Dir) Conversation {
	for _, pid := range p.PIDs {
		if current, err := os.ReadFile(processFile(dir, pid)); err == nil {
			return Conversation(current)
		}
	}
	return p.First
}

func processFile(dir config.Dir, pid int) string {
	return dir.Join(conversationsFolder, strconv.Itoa(pid)+processSuffix)
}

// Guard keeps the notes up to date with a hook. For a tool call that an admin must
// be asked about, it returns the guest who is the reason.
func Guard(dir config.Dir, hook Hook) (_ Guest, ask bool, err error) {
	switch hook.Event {
	case "SessionStart":
		err = beginConversation(dir, hook)
	case "UserPromptSubmit":
		// A push can wait in Claude Code past the end of a turn, or past /clear.
		for _, guest := range guestsIn(dir, hook.Prompt) {
			if known, found := hook.Conversation.Guest(dir); !found || known.Trusted && !guest.Trusted {
				err = errors.Join(err, hook.Conversation.NoteGuest(dir, guest))
			}
		}
	case "Stop", "StopFailure", "Interrupt":
		err = endTurn(dir, hook)
	case "PreToolUse", "PostToolUse":
		if slices.Contains([]string{"Read", "Grep", "Glob"}, hook.Tool) || IsOurTool(hook.Tool) {
			break
		}
		guest, found := hook.Conversation.Guest(dir)
		if hook.Event == "PreToolUse" || !found {
			return guest, found, nil
		}
		err = writeNote(hook.Conversation.file(dir, busySuffix), "") // until a Stop says otherwise
	}
	return Guest{}, false, err
}

func endTurn(dir config.Dir, hook Hook) error {
	c := hook.Conversation
	if _, found := c.Guest(dir); !found {
		return nil
	}
	if len(hook.Background) > 0 {
		return writeNote(c.file(dir, busySuffix), "")
	}
	if hook.Event == "Stop" { // the others do not say what is left running
		_ = os.Remove(c.file(dir, busySuffix)) // there is seldom one
	}
	if !exists(c.file(dir, busySuffix)) {
		c.EndTurn(dir)
	}
	return nil
}

// EndTurn forgets a trusted chat's guest.
func (c Conversation) EndTurn(dir config.Dir) {
	_ = os.Remove(c.file(dir, trustedSuffix)) // there is seldom one
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// beginConversation notes a process's new conversation, which takes over the guest
// of one that it is forked from, or whose background work it inherits.
func beginConversation(dir config.Dir, hook Hook) error {
	if !exists(string(dir)) {
		return nil // nothing was ever set up, so no guest can write
	}
	forgetEnded(dir)
	parent := Process{PIDs: []int{hook.PID}}.Conversation(dir)
	if parent == "" && hook.Source == "fork" {
		parent = forkedFrom(dir, proc.CommandLine(hook.PID))
	}
	busy := hook.Source != "startup" && exists(parent.file(dir, busySuffix))
	var err error
	if guest, found := parent.Guest(dir); found && (busy || hook.Source == "fork") {
		err = hook.Conversation.NoteGuest(dir, guest)
	}
	if busy {
		err = errors.Join(err, writeNote(hook.Conversation.file(dir, busySuffix), ""))
	}
	return errors.Join(err, writeNote(processFile(dir, hook.PID), string(hook.Conversation)))
}

// named returns what comes before the suffix in the name of each file that has it.
func named(dir config.Dir, suffix string) (names []string) {
	entries, _ := os.ReadDir(dir.Join(conversationsFolder)) // there may be none yet
	for _, entry := range entries {
		if name, found := strings.CutSuffix(entry.Name(), suffix); found {
			names = append(names, name)
		}
	}
	return names
}

func forgetEnded(dir config.Dir) {
	for _, name := range named(dir, processSuffix) {
		if pid, _ := strconv.Atoi(name); !proc.Alive(pid) {
			_ = os.Remove(processFile(dir, pid)) // another hook may have been quicker
		}
	}
}

// forkedFrom returns the conversation that --fork-session has copied. If the command
// line does not name it, it may be any that has a guest.
func forkedFrom(dir config.Dir, args []string) Conversation {
	id := regexp.MustCompile(`(?:--resume|-r)[ =]([\da-f-]{36})\b`).FindStringSubmatch(strings.Join(args, " "))
	if id != nil {
		return Conversation(id[1])
	}
	if withGuests := named(dir, untrustedSuffix); len(withGuests) > 0 {
		return Conversation(withGuests[0])
	}
	return ""
}

var (
	channelTag   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<channel source="[^"]*whatsapp[^>]*>`) })
	tagAttribute = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w+)="([^"]*)"`) })
)

// pushesIn returns the attributes of each of our pushes in a prompt.
func pushesIn(prompt string) (pushes []map[string]string) {
	if !strings.Contains(prompt, "<channel") {
		return nil
	}
	for _, tag := range channelTag().FindAllString(prompt, -1) {
		attributes := map[string]string{}
		for _, match := range tagAttribute().FindAllStringSubmatch(tag, -1) {
			attributes[match[1]] = match[2]
		}
		pushes = append(pushes, attributes)
	}
	return pushes
}

func guestsIn(dir config.Dir, prompt string) (guests []Guest) {
	for _, push := range pushesIn(prompt) {
		if push["role"] == string(chat.Guest) {
			trusted := access.Open(dir).Policy().Trusts(chat.AddressOf(chat.JID(push["chat_id"])))
			guests = append(guests, Guest{"+" + push["user"], trusted})
		}
	}
	return guests
}

// IsOurTool reports whether Claude Code's name for a tool is one of this program's,
// or the search that loads them.
func IsOurTool(tool string) bool {
	return tool == "ToolSearch" || strings.HasPrefix(tool, "mcp__whatsapp__") || strings.HasPrefix(tool, "mcp__plugin_whatsapp_whatsapp__")
}
