//go:build unix

package clients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

// recordedEvents are those that a Desk listens to.
var recordedEvents = []string{
	"SessionStart", "SessionEnd", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PermissionDenied",
	"PostToolUse", "PostToolUseFailure", "PostToolBatch", "MessageDisplay", "Notification", "SubagentStart", "SubagentStop",
	"PreCompact", "PostCompact", "Stop", "StopFailure", "Interrupt",
}

// A Hook is one event that Claude Code gave to its hooks.
type Hook struct {
	Event      string `json:"hook_event_name"`
	SessionID  string `json:"session_id"`
	PromptID   string `json:"prompt_id"`
	AgentID    string `json:"agent_id"` // set in a subagent
	Tool       string `json:"tool_name"`
	Transcript string `json:"transcript_path"`
	JSON       string `json:"-"` // the whole event
}

// recorder returns settings that append each event to a file, as a line.
func recorder(path string) object {
	hook := object{"type": "command", "command": "/bin/sh", "args": []string{"-c", `printf '%s\n' "$(cat)" >>"$0"`, path}}
	hooks := object{}
	for _, event := range recordedEvents {
		hooks[event] = []object{{"hooks": []object{hook}}}
	}
	return hooks
}

// Hooks returns the events so far, oldest first. The product's own hook runs
// beside the one that records, and may not have finished with the last.
func (d *Desk) Hooks() []Hook {
	d.t.Helper()
	data, _ := os.ReadFile(d.hookFile) // none before the first event
	for line := range bytes.Lines(data[d.hookBytes : bytes.LastIndexByte(data, '\n')+1]) {
		hook := Hook{JSON: string(bytes.TrimSpace(line))}
		if err := json.Unmarshal(line, &hook); err != nil {
			d.t.Fatalf("a recorded hook event is not JSON: %v\n%s", err, line)
		}
		d.hooks = append(d.hooks, hook)
		d.hookBytes += len(line)
	}
	return slices.Clone(d.hooks)
}

// WaitHook waits for an event whose JSON contains these texts. It looks only
// past the event that the last WaitHook or WaitIdle returned.
func (d *Desk) WaitHook(event string, texts ...string) Hook {
	d.t.Helper()
	return d.nextHook(fmt.Sprintf("a %s hook with %q", event, texts), func(h Hook) bool {
		return h.Event == event && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(h.JSON, text) })
	})
}

// WaitIdle waits for the next end of a turn: Stop, StopFailure or Interrupt.
// A turn that a hook ends has none of them.
func (d *Desk) WaitIdle() Hook {
	d.t.Helper()
	end := d.nextHook("the end of a turn", func(h Hook) bool {
		return h.AgentID == "" && slices.Contains([]string{"Stop", "StopFailure", "Interrupt"}, h.Event)
	})
	d.WaitReady()
	return end
}

// WaitReady waits until the screen shows no turn, and so its hooks have finished.
func (d *Desk) WaitReady() {
	d.t.Helper()
	d.wait("the turn and its hooks to finish", func() bool { return !strings.Contains(d.Screen(), busySign) })
}

// Transcript returns the file that Claude Code keeps of its current conversation.
// It is written a moment after the events.
func (d *Desk) Transcript() string {
	hooks := d.Hooks()
	data, _ := os.ReadFile(hooks[len(hooks)-1].Transcript) // none before the first prompt
	return string(data)
}

func (d *Desk) nextHook(what string, match func(Hook) bool) (found Hook) {
	d.t.Helper()
	d.wait(what, func() bool {
		rest := d.Hooks()[d.hooksTaken:]
		i := slices.IndexFunc(rest, match)
		if i < 0 {
			return false
		}
		found = rest[i]
		d.hooksTaken += i + 1
		return true
	})
	return found
}
