// Package claudecode holds what this program knows of Claude Code: how it was
// launched, what its hooks mean for a turn, and the notes that a hook must be able
// to act on with no holder to ask.
package claudecode

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
)

// HookEvents are the events that the hook command is installed for.
var HookEvents = []string{
	"SessionStart", "SessionEnd", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure",
	"PermissionRequest", "Notification", "Stop", "StopFailure", "Interrupt",
}

// A Hook is what Claude Code gives a hook command, less what we have no use for.
type Hook struct {
	Event        string          `json:"hook_event_name"`
	Conversation Conversation    `json:"session_id,omitempty"`
	PromptID     string          `json:"prompt_id,omitempty"`
	Transcript   string          `json:"transcript_path,omitempty"`
	Folder       string          `json:"cwd,omitempty"`
	Subagent     string          `json:"agent_id,omitempty"`
	Source       string          `json:"source,omitempty"`
	Reason       string          `json:"reason,omitempty"`
	Tool         string          `json:"tool_name,omitempty"`
	Input        json.RawMessage `json:"tool_input,omitempty"`
	UseID        string          `json:"tool_use_id,omitempty"`
	Continued    bool            `json:"stop_hook_active,omitempty"`
	LastMessage  string          `json:"last_assistant_message,omitempty"`
	Error        string          `json:"error,omitempty"`
	Notification string          `json:"notification_type,omitempty"`
	Background   []Task          `json:"background_tasks,omitempty"`

	// The hook command adds the rest. What was typed at the desk goes no further than that.
	PID    int    `json:"pid,omitempty"`
	Pushes []Push `json:"pushes,omitempty"` // those that a prompt is made of
	Task   string `json:"task,omitempty"`   // the one whose result a prompt is
	Denied bool   `json:"denied,omitempty"` // this call was denied for /stop

	asked bool `json:"-"` // among Calls: a PermissionRequest has been about it
}

// A Task is a command or subagent that runs in the background.
type Task struct {
	ID string `json:"id"`
}

// A Push is the attributes of one of our channel's tags.
type Push map[string]string

// HasOutsider reports whether it holds words that could be anyone's, though an admin sent it.
func (p Push) HasOutsider() bool {
	return p["forwarded"]+p["reply_to_forwarded"]+p["reply_to_unverified"] != ""
}

// ReadHook reads a hook's input. pid is the value of CLAUDE_PID.
func ReadHook(input io.Reader, pid string) (Hook, error) {
	var in struct {
		Hook
		Prompt string `json:"prompt"`
	}
	err := json.NewDecoder(input).Decode(&in)
	in.PID, _ = strconv.Atoi(pid) // older versions do not set it
	switch prompt := strings.TrimSpace(in.Prompt); {
	case strings.HasPrefix(prompt, "<channel"):
		in.Pushes = pushesIn(prompt)
	case strings.HasPrefix(prompt, "<task-notification>"):
		_, rest, _ := strings.Cut(prompt, "<task-id>")
		id, _, _ := strings.Cut(rest, "<")
		in.Task = cmp.Or(id, "unknown")
	}
	return in.Hook, err
}

var (
	channelTag   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<channel source="[^"]*whatsapp[^>]*>`) })
	tagAttribute = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w+)="([^"]*)"`) })
)

func pushesIn(text string) (pushes []Push) {
	for _, tag := range channelTag().FindAllString(text, -1) {
		push := Push{}
		for _, match := range tagAttribute().FindAllStringSubmatch(tag, -1) {
			push[match[1]] = match[2]
		}
		pushes = append(pushes, push)
	}
	return pushes
}

// PushesSeen returns the latest pushes that the transcript shows the model to have
// been given. One that joins a running turn may have no hook of its own.
func (hook Hook) PushesSeen() (pushes []Push) {
	const latest = 1 << 20
	f, err := os.Open(hook.Transcript)
	if err != nil {
		return nil
	}
	defer f.Close()
	_, _ = f.Seek(-latest, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(f)
	for line := range strings.Lines(string(text)) {
		if strings.Contains(line, `"queued_command"`) {
			pushes = append(pushes, pushesIn(strings.ReplaceAll(line, `\"`, `"`))...)
		}
	}
	return pushes
}

// Repeats reports whether a hook is the same end of a turn as the last.
func (hook Hook) Repeats(last Hook) bool {
	return hook.LastMessage+hook.Error != "" && hook.Event == last.Event && hook.PromptID == last.PromptID &&
		hook.LastMessage == last.LastMessage && hook.Error == last.Error
}

// TurnEvent returns what a hook means for the turns of its session. It has no Kind
// if it means nothing.
func (hook Hook) TurnEvent() turn.Event {
	switch hook.Event {
	case "UserPromptSubmit":
		return turn.Event{Kind: turn.Prompted, Call: hook.Task}
	case "PreToolUse":
		if hook.Denied && hook.Subagent == "" { // else it ends the subagent, and the turn goes on to its own next call
			return turn.Event{Kind: turn.Stopped}
		}
		return ToolEvent(turn.ToolStarted, hook.UseID, hook.Tool, hook.Input)
	case "PostToolUse", "PostToolUseFailure":
		return ToolEvent(turn.ToolEnded, hook.UseID, hook.Tool, nil)
	case "Stop":
		e := turn.Event{Kind: turn.Finished, Text: hook.LastMessage}
		if hook.Continued {
			e.Kind = turn.Continued
		}
		for _, task := range hook.Background {
			e.Tasks = append(e.Tasks, task.ID)
		}
		return e
	case "StopFailure":
		return turn.Event{Kind: turn.Failed, Text: "Claude stopped with an error: " + markup.Line(cmp.Or(hook.LastMessage, hook.Error), 300)}
	}
	switch n := hook.Notification; {
	case hook.Event == "Interrupt", n == "idle_prompt", hook.Event == "SessionEnd" && (hook.Reason == "clear" || hook.Reason == "resume"):
		return turn.Event{Kind: turn.Interrupted}
	case n == "permission_prompt", strings.HasPrefix(n, "elicitation_") && strings.HasSuffix(n, "dialog"):
		return turn.Event{Kind: turn.Blocked}
	}
	return turn.Event{}
}

// ToolEvent describes the start or end of a tool call, by Claude Code's name for the tool.
func ToolEvent(kind turn.Kind, id, tool string, input json.RawMessage) turn.Event {
	e := turn.Event{Kind: kind, Call: id, Use: useOf(tool)}
	if kind == turn.ToolStarted && !IsOurTool(tool) {
		e.Text = activity(tool, input)
	}
	return e
}

func useOf(tool string) turn.Use {
	switch {
	case IsOurTool(tool) && (strings.HasSuffix(tool, "__reply") || strings.HasSuffix(tool, "__react")):
		return turn.Speaks
	case IsOurTool(tool), slices.Contains([]string{"Read", "Grep", "Glob"}, tool):
		return turn.Reads
	}
	return turn.Acts
}

// IsOurTool reports whether Claude Code's name for a tool is one of this program's,
// or the search that loads them.
func IsOurTool(tool string) bool {
	return tool == "ToolSearch" || strings.HasPrefix(tool, "mcp__whatsapp__") || strings.HasPrefix(tool, "mcp__plugin_whatsapp_whatsapp__")
}

// longestSubject bounds the search for secrets, which Claude Code waits for. A longer
// subject is left out, since a cut one could show the start of a secret unmasked.
const longestSubject = 4096

// activity names a tool and a short subject. A trusted chat may read it, so it
// leaves out a command's arguments, an address's path and a file's folder.
func activity(tool string, input []byte) string {
	var fields struct {
		Description, Command, Pattern, URL string
		Path                               string `json:"file_path"`
	}
	_ = json.Unmarshal(input, &fields) // what does not fit leaves no subject
	var subject string
	if words := strings.Fields(fields.Command); len(words) > 0 && !strings.Contains(words[0], "=") {
		subject = filepath.Base(words[0])
	} else if fields.Path != "" {
		subject = filepath.Base(fields.Path)
	} else if address, err := url.Parse(fields.URL); err == nil {
		subject = address.Hostname()
	}
	if subject = cmp.Or(fields.Description, subject, fields.Pattern); subject != "" && len(subject) <= longestSubject {
		tool += ": " + subject
	}
	return markup.Line(relay.Mask(tool), 80)
}

// Decide returns the answer to PermissionRequest that settles it.
func Decide(d relay.Decision) map[string]any {
	return map[string]any{"hookSpecificOutput": map[string]any{"hookEventName": "PermissionRequest", "decision": d}}
}
