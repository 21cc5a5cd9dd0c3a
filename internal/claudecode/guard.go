package claudecode

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/proc"
	"whatsapp-channel/internal/turn"
)

// A guest's words may be an order, even one for "next time". So whoever hands them
// to a conversation first notes that in a file, and from then on the hook puts the
// conversation's tool calls to an admin. The hook needs only that file, and works
// when no holder can be reached.

// A Guest is someone whose words are in a conversation, and who is no admin.
type Guest struct {
	Name string `json:"name"`
	// Trusted is set if their chat is in trustedChats. They then count only for the turn.
	Trusted bool `json:"trusted,omitempty"`
}

// Unattended is noted in a guest's place for a turn of scheduled work. Nobody watches
// that, so it asks for each step too, whatever the mode and the rules.
var Unattended = Guest{Name: "(scheduled work)", Trusted: true}

// Until says how the asking ends, given the command that clears the conversation.
func (g Guest) Until(command string) string {
	if g.Trusted {
		return "That ends with this turn."
	}
	return "To end that, clear the conversation: " + command + "."
}

// Reason tells whoever is at the terminal why they are asked.
func (g Guest) Reason() string {
	if g == Unattended {
		return "This turn does work that was scheduled on WhatsApp, so each step needs a yes."
	}
	return "Words from " + g.Name + ", a guest on WhatsApp, are in this conversation, so each step needs a yes. " + g.Until("/clear")
}

// A Conversation is Claude Code's id for one context: its session_id.
type Conversation string

func (c Conversation) file(dir config.Dir, suffix string) string {
	return noteFile(dir, string(c), suffix)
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

// Guard keeps the notes up to date with a hook. For a tool call that an admin must
// be asked about, it returns the guest who is the reason.
func Guard(dir config.Dir, hook Hook) (_ Guest, ask bool, err error) {
	switch hook.Event {
	case "SessionStart":
		err = beginConversation(dir, hook)
	case "UserPromptSubmit":
		if note, _ := os.ReadFile(hook.Conversation.file(dir, outsiderSuffix)); string(note) == turnOver && hook.Task == "" {
			hook.Conversation.ForgetOutsider(dir)
		}
		// A push can wait in Claude Code past the end of a turn, or past /clear.
		for _, push := range hook.Pushes {
			if push["scheduled"] != "" {
				err = errors.Join(err, hook.Conversation.NoteGuest(dir, Unattended))
			}
			if push.HasOutsider() {
				err = errors.Join(err, hook.Conversation.NoteOutsider(dir))
			}
			if push["role"] != string(chat.Guest) {
				continue
			}
			guest := Guest{"+" + push["user"], access.Open(dir).Policy().Trusts(chat.AddressOf(chat.JID(push["chat_id"])))}
			if known, found := hook.Conversation.Guest(dir); !found || known.Trusted && !guest.Trusted {
				err = errors.Join(err, hook.Conversation.NoteGuest(dir, guest))
			}
		}
	case "Stop", "StopFailure", "Interrupt":
		err = endTurn(dir, hook)
	case "PreToolUse", "PostToolUse":
		if useOf(hook.Tool) != turn.Acts {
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
	if _, found := c.Guest(dir); !found && !c.HasOutsider(dir) {
		return nil
	}
	if len(hook.Background) > 0 {
		return writeNote(c.file(dir, busySuffix), "")
	}
	if hook.Event == "Stop" { // the others do not say what is left running
		_ = os.Remove(c.file(dir, busySuffix)) // there is seldom one
	}
	if exists(c.file(dir, busySuffix)) {
		return nil
	}
	c.EndTurn(dir)
	if c.HasOutsider(dir) {
		return writeNote(c.file(dir, outsiderSuffix), turnOver)
	}
	return nil
}

// NoteOutsider records that a tool or a push is about to show the conversation the words of
// someone who is no admin. Standing rules do not count for the rest of that turn.
func (c Conversation) NoteOutsider(dir config.Dir) error {
	if note, err := os.ReadFile(c.file(dir, outsiderSuffix)); c == "" || err == nil && string(note) != turnOver {
		return nil
	}
	return writeNote(c.file(dir, outsiderSuffix), "")
}

// HasOutsider reports whether that has happened in the present turn.
func (c Conversation) HasOutsider(dir config.Dir) bool { return exists(c.file(dir, outsiderSuffix)) }

// turnOver marks the note of an outsider for removal at the next prompt. Until then,
// another hook may have the turn go on.
const turnOver = "over"

// ForgetOutsider lets standing rules count again.
func (c Conversation) ForgetOutsider(dir config.Dir) {
	_ = os.Remove(c.file(dir, outsiderSuffix)) // there is seldom one
}

// EndTurn forgets a trusted chat's guest.
func (c Conversation) EndTurn(dir config.Dir) {
	_ = os.Remove(c.file(dir, trustedSuffix)) // there is seldom one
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
	return errors.Join(err, writeNote(noteFile(dir, hook.Key(), processSuffix), string(hook.Conversation)))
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

// Ask returns the answer to PreToolUse that has Claude Code ask for permission,
// whatever its mode and rules.
func Ask(reason string) map[string]any {
	return map[string]any{"hookSpecificOutput": map[string]string{
		"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason,
	}}
}
