package claudecode

import (
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/proc"
)

// The hook and the holder leave each other notes in this folder, for what must hold
// while the holder is slow, out of disk space or gone.
const notesFolder = "conversations"

// Notes on a conversation.
const (
	untrustedSuffix = ".guest"
	trustedSuffix   = ".trusted-guest"
	outsiderSuffix  = ".outsider" // in this turn a tool or a push has shown the words of someone who is no admin
	busySuffix      = ".busy"     // it has left work running, which outlives /clear
)

// Notes on a running Claude Code, named by Hook.Key.
const (
	processSuffix = ".process" // its current conversation
	stopSuffix    = ".stop"    // an admin sent /stop
	stoppedSuffix = ".stopped" // and a call has been denied, as those beside it must be
	unheardSuffix = ".unheard" // hooks that reached no session
)

// threadSuffix marks the note on a chat of the agent's: the thread that is at work there.
const threadSuffix = ".thread"

func noteFile(dir config.Dir, name, suffix string) string {
	return dir.Join(notesFolder, url.QueryEscape(name)+suffix)
}

func writeNote(path, text string) error {
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !os.IsExist(err) {
		return err
	}
	return config.WriteFile(path, []byte(text))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// named returns what comes before the suffix in the name of each note that has it.
func named(dir config.Dir, suffix string) (names []string) {
	entries, _ := os.ReadDir(dir.Join(notesFolder)) // there may be none yet
	for _, entry := range entries {
		if name, found := strings.CutSuffix(entry.Name(), suffix); found {
			names = append(names, name)
		}
	}
	return names
}

// forgetEnded removes the notes on processes that have ended.
func forgetEnded(dir config.Dir) {
	for _, name := range named(dir, processSuffix) {
		if pid, _ := strconv.Atoi(name); proc.Alive(pid) {
			continue
		}
		for _, suffix := range []string{stopSuffix, stoppedSuffix, unheardSuffix, processSuffix} {
			_ = os.Remove(noteFile(dir, name, suffix)) // most are not there
		}
	}
}

// Key names the Claude Code that ran a hook: by its process, which outlasts /clear,
// /resume and /branch, or failing that by its conversation.
func (hook Hook) Key() string {
	if hook.PID == 0 {
		return string(hook.Conversation)
	}
	return strconv.Itoa(hook.PID)
}

// A Process is one running Claude Code, as its MCP server sees it.
type Process struct {
	PIDs  []int        `json:"pids,omitempty"`  // the server's ancestors, up to Claude Code
	First Conversation `json:"first,omitempty"` // the conversation that it began with
	Logs  string       `json:"logs,omitempty"`  // its LogFolder, if it was given the flag
}

// Keys returns what Hook.Key may be for the process.
func (p Process) Keys() (keys []string) {
	for _, pid := range p.PIDs {
		keys = append(keys, strconv.Itoa(pid))
	}
	return append(keys, string(p.First))
}

// Conversation returns the one that the process is in now. It is empty for any
// other MCP client.
func (p Process) Conversation(dir config.Dir) Conversation {
	for _, pid := range p.PIDs {
		if current, err := os.ReadFile(noteFile(dir, strconv.Itoa(pid), processSuffix)); err == nil {
			return Conversation(current)
		}
	}
	return p.First
}

// NoteThreadOf records that the agent's turns in a chat now run in this conversation.
// Codex does not tell its MCP servers, which know only the chat, by either name.
func (c Conversation) NoteThreadOf(dir config.Dir, in chat.Address) (err error) {
	for _, name := range []chat.JID{in.JID, in.LID} {
		if name != "" && ThreadOf(dir, name) != c {
			err = errors.Join(err, writeNote(noteFile(dir, string(name), threadSuffix), string(c)))
		}
	}
	return err
}

// ThreadOf returns what NoteThreadOf has recorded.
func ThreadOf(dir config.Dir, in chat.JID) Conversation {
	id, _ := os.ReadFile(noteFile(dir, string(in), threadSuffix)) // a chat may have had no turn
	return Conversation(id)
}

// SetStop has the hook deny a Claude Code's tool calls, or no longer.
func SetStop(dir config.Dir, key string, on bool) error {
	if on {
		return writeNote(noteFile(dir, key, stopSuffix), "")
	}
	_ = os.Remove(noteFile(dir, key, stopSuffix)) // the hook may have been quicker
	return nil
}

// StopOutput is the hook's answer to a call that MustStop denies. "continue" alone
// would end the turn and still run the tool.
const StopOutput = `{"continue":false,"stopReason":"Stopped from WhatsApp.","hookSpecificOutput":{"hookEventName":"PreToolUse",` +
	`"permissionDecision":"deny","permissionDecisionReason":"An admin sent /stop from WhatsApp."}}`

// MustStop reports whether a hook announces a call that /stop denies. That goes on
// until the next prompt, since calls that the model made side by side each have a hook.
func MustStop(dir config.Dir, hook Hook) bool {
	stop, stopped := noteFile(dir, hook.Key(), stopSuffix), noteFile(dir, hook.Key(), stoppedSuffix)
	switch {
	case hook.Event == "PreToolUse":
		if hook.Subagent == "" {
			_ = os.Rename(stop, stopped) // there is seldom one
		}
		return exists(stop) || exists(stopped)
	case hook.Event == "UserPromptSubmit" && hook.Task == "":
		_ = os.Remove(stopped)
	}
	return false
}

// NoteUnheard keeps a hook that reached no session, if it begins or ends a turn. A
// prompt on the command line comes before the server has attached, and its answer
// would otherwise pass for that to the next push.
func NoteUnheard(dir config.Dir, hook Hook) {
	before := Unheard(dir, hook.Key())
	kept := slices.Concat(before, []Hook{hook})
	switch hook.Event {
	case "SessionStart":
		kept = []Hook{hook}
	case "UserPromptSubmit":
	case "PreToolUse":
		if !hook.Denied { // a denial ends the turn, and no other hook follows it
			return
		}
	case "Stop", "StopFailure", "Interrupt":
		if i := slices.IndexFunc(before, func(h Hook) bool { return h.Event == "UserPromptSubmit" }); i >= 0 && before[i].Pushes == nil {
			kept = before[:i] // all of that turn has passed unheard
		}
	default:
		return
	}
	_ = writeNote(noteFile(dir, hook.Key(), unheardSuffix), string(config.Encode(kept))) // with no state folder there is no hub to tell
}

// Unheard returns what NoteUnheard has kept.
func Unheard(dir config.Dir, key string) (hooks []Hook) {
	if text, err := os.ReadFile(noteFile(dir, key, unheardSuffix)); err == nil {
		_ = json.Unmarshal(text, &hooks) // it is written in one step
	}
	return hooks
}

// ForgetUnheard drops that.
func ForgetUnheard(dir config.Dir, key string) { _ = os.Remove(noteFile(dir, key, unheardSuffix)) }
