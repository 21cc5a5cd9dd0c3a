// Package claudecode holds what this program knows of Claude Code: its hooks, and
// which conversations have a guest's words in them.
package claudecode

import (
	"encoding/json"
	"strings"
)

// A Hook is what Claude Code gives a hook command, less what we have no use for.
type Hook struct {
	Event        string          `json:"hook_event_name"`
	Conversation Conversation    `json:"session_id"`
	Subagent     string          `json:"agent_id,omitempty"`
	Source       string          `json:"source,omitempty"`
	Reason       string          `json:"reason,omitempty"`
	Prompt       string          `json:"prompt,omitempty"`
	Tool         string          `json:"tool_name,omitempty"`
	Input        json.RawMessage `json:"tool_input,omitempty"`
	UseID        string          `json:"tool_use_id,omitempty"`
	Continued    bool            `json:"stop_hook_active,omitempty"`
	LastMessage  string          `json:"last_assistant_message,omitempty"`
	Error        string          `json:"error,omitempty"`
	Notification string          `json:"notification_type,omitempty"`
	Background   []struct {
		ID string `json:"id"`
	} `json:"background_tasks,omitempty"` // what goes on after a Stop

	// PID is Claude Code's process, from CLAUDE_PID.
	PID int `json:"pid,omitempty"`
}

// FromChannel reports whether a prompt is a push, and not typed at the desk.
func (hook Hook) FromChannel() bool {
	return strings.HasPrefix(strings.TrimSpace(hook.Prompt), "<channel")
}

// Ask returns the answer to PreToolUse that has Claude Code ask for permission,
// whatever its mode and rules.
func Ask(reason string) map[string]any {
	return map[string]any{"hookSpecificOutput": map[string]string{
		"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason,
	}}
}
