package hub

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/markup"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// A Hook is what Claude Code gives a hook command, less what we have no use for.
type Hook struct {
	Event        string          `json:"hook_event_name"`
	Host         string          `json:"session_id"`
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
}

// HookEvents are the events that the hook command is installed for.
var HookEvents = []string{
	"SessionStart", "SessionEnd", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure",
	"PermissionRequest", "Notification", "Stop", "StopFailure",
}

const (
	// mostRunning bounds the tool calls that are remembered for their exact input.
	mostRunning = 32
	// stopEcho covers the calls that a model made side by side with the one that
	// /stop denied.
	stopEcho = time.Second
	// clearTime is how soon the start of a cleared session follows its end.
	clearTime = 10 * time.Second
	// answeredAtDesk is what the phone sees on a prompt that was overtaken.
	answeredAtDesk = "It was answered at the computer."
)

// hookState is what hooks have shown of a session, and no other holder needs.
type hookState struct {
	running   []Hook // tool calls that have begun and not ended
	clearedAt time.Time
	stoppedAt time.Time
}

// Hook follows a session's turns. It reports whether the tool call that the hook
// announces must be denied.
func (h *Hub) Hook(hook Hook) (deny bool, err error) {
	err = h.step(func(tx *store.Tx) error {
		s := h.hooked(hook)
		if s == nil {
			return nil
		}
		if s.lastLife = h.now; !s.Hooked {
			s.Hooked, s.dirty = true, true
		}
		switch hook.Event {
		case "SessionEnd":
			s.clearedAt = h.now
			return h.leaveTurn(tx, s)
		case "UserPromptSubmit":
			return h.onPrompt(tx, s, hook.Prompt)
		case "PreToolUse":
			deny, err = h.onToolStart(tx, s, hook)
			return err
		case "PermissionRequest":
			s.remember(hook)
		case "PostToolUse", "PostToolUseFailure":
			return h.onToolEnd(tx, s, hook)
		case "Notification":
			return h.onNotification(tx, s, hook.Notification)
		case "Stop":
			if !hook.Continued { // else another hook drew out a turn that we have seen end
				return h.endTurn(tx, s, Ending{Answer: hook.LastMessage})
			}
		case "StopFailure":
			return h.endTurn(tx, s, Ending{Trouble: "Claude stopped with an error: " + markup.Line(cmp.Or(hook.LastMessage, hook.Error), 300)})
		}
		return nil
	})
	return deny && err == nil, err
}

// hooked finds a hook's session. /clear and /resume change Claude Code's id for
// a session while its MCP server stays: one id ends, and the next starts at once.
func (h *Hub) hooked(hook Hook) *session {
	if hook.Host == "" {
		return nil
	}
	s := h.newest(func(s *session) bool { return s.Host == hook.Host && s.Kind == Push })
	if s == nil && hook.Event == "SessionStart" && hook.Source != "startup" {
		if s = h.newest(func(s *session) bool { return h.now.Sub(s.clearedAt) < clearTime }); s != nil {
			s.Host, s.clearedAt, s.dirty = hook.Host, time.Time{}, true
		}
	}
	return s
}

// onPrompt begins a turn: ours if the prompt holds our pushes, else the desk's.
func (h *Hub) onPrompt(tx *store.Tx, s *session, prompt string) error {
	if err := h.leaveTurn(tx, s); err != nil {
		return err
	}
	s.Turn, s.stoppedAt = &turn{Through: s.Taken}, time.Time{}
	if !strings.HasPrefix(strings.TrimSpace(prompt), "<channel") {
		s.Turn.Working = true
		return h.closeOvertaken(tx, s)
	}
	pushes, err := untaken(tx, s)
	if err != nil {
		return err
	}
	pushes = slices.DeleteFunc(pushes, func(d store.Delivery) bool {
		return !strings.Contains(prompt, `message_id="`+markup.Attribute(d.MessageID)+`"`)
	})
	if len(pushes) > 0 {
		s.Listening = true
		err = h.beginTurn(tx, s, pushes)
	}
	s.Turn.Working = true
	return err
}

// leaveTurn drops a turn that will see no end: it was interrupted, or it was
// only expected. Its messages stay unseen.
func (h *Hub) leaveTurn(tx *store.Tx, s *session) error {
	t := s.Turn
	if s.Turn, s.dirty = nil, true; t == nil || !t.Working {
		return nil
	}
	s.Taken = max(s.Taken, t.Through)
	return h.finishTurn(tx, s, t, t.Mirror, "", Ending{Stopped: true})
}

// untaken returns the pushes that no turn has taken yet.
func untaken(tx *store.Tx, s *session) ([]store.Delivery, error) {
	pushed, err := tx.PushedTo(s.ID)
	return slices.DeleteFunc(pushed, func(d store.Delivery) bool { return d.Aside || d.Seq <= s.Taken }), err
}

func (h *Hub) onToolStart(tx *store.Tx, s *session, hook Hook) (deny bool, err error) {
	if h.now.Sub(s.stoppedAt) < stopEcho {
		return true, nil
	}
	s.remember(hook)
	if hook.Subagent != "" && (s.Turn == nil || !s.Turn.Working) {
		return false, nil // left running in the background by an earlier turn
	}
	if s.Turn == nil {
		s.Turn = &turn{Through: s.Taken}
	}
	t := s.Turn
	if !t.Working {
		t.Working, s.dirty = true, true
	}
	if t.Stop {
		if hook.Subagent != "" {
			return true, nil // that ends the subagent, and the turn goes on to its own next call
		}
		s.stoppedAt = h.now
		return true, h.endTurn(tx, s, Ending{Stopped: true})
	}
	t.use(hook.Tool, hook.Input)
	if hook.Tool == "AskUserQuestion" || hook.Tool == "ExitPlanMode" {
		return false, h.reportDialog(tx, s)
	}
	return false, nil
}

func (s *session) remember(hook Hook) {
	// PermissionRequest has no id, and follows the PreToolUse of the same call.
	if hook.UseID != "" || !slices.ContainsFunc(s.running, func(r Hook) bool { return bytes.Equal(r.Input, hook.Input) }) {
		s.running = append(s.running[max(0, len(s.running)-mostRunning):], hook)
	}
}

// withExactInput adds to a request the input that a hook saw, if only one input
// can be meant.
func (s *session) withExactInput(call relay.ToolCall) relay.ToolCall {
	exact := call
	for _, hook := range s.running {
		switch {
		case !call.Previews(hook.Tool, hook.Input):
		case exact.Input == nil:
			exact.Input, exact.UseID, exact.Background = hook.Input, hook.UseID, hook.Subagent != ""
		case bytes.Equal(exact.Input, hook.Input):
			exact.UseID = "" // the same call twice: either id may be the one
		default:
			return call
		}
	}
	return exact
}

func (h *Hub) onToolEnd(tx *store.Tx, s *session, hook Hook) error {
	s.running = slices.DeleteFunc(s.running, func(r Hook) bool {
		return r.UseID == hook.UseID && (r.UseID != "" || bytes.Equal(r.Input, hook.Input))
	})
	if s.Turn != nil {
		s.Turn.blocked = false
	}
	if slices.ContainsFunc(s.running, func(r Hook) bool { return r.UseID != "" && bytes.Equal(r.Input, hook.Input) }) {
		return nil // its twin may be the one that is being asked about
	}
	return h.closePermissions(tx, s.ID, answeredAtDesk, func(_ store.Prompt, call relay.ToolCall) bool {
		return call.UseID != "" && call.UseID == hook.UseID || call.UseID == "" && call.Previews(hook.Tool, hook.Input)
	})
}

// closeOvertaken closes the prompts of a turn that is over. A subagent may work
// on in the background, and still wants its answer.
func (h *Hub) closeOvertaken(tx *store.Tx, s *session) error {
	s.running = slices.DeleteFunc(s.running, func(r Hook) bool { return r.Subagent == "" })
	return h.closePermissions(tx, s.ID, answeredAtDesk, func(_ store.Prompt, call relay.ToolCall) bool { return !call.Background })
}

func (h *Hub) onNotification(tx *store.Tx, s *session, kind string) error {
	open, err := tx.OpenPrompts()
	relayed := slices.ContainsFunc(open, func(p store.Prompt) bool { return p.Session == s.ID && p.Kind == relay.Permission })
	if err == nil && (strings.HasPrefix(kind, "elicitation_") && strings.HasSuffix(kind, "dialog") || kind == "permission_prompt" && !relayed) {
		return h.reportDialog(tx, s)
	}
	return err
}

func (h *Hub) reportDialog(tx *store.Tx, s *session) error {
	t := s.Turn
	if t == nil || t.blocked {
		return nil
	}
	t.blocked = true
	return h.sayFor(tx, s, t.Mirror, "", "⚠️ Claude is waiting at a dialog that can only be answered in the terminal.")
}

// endTurn marks a turn's messages seen and sends what it left unsaid. The pushes
// that came meanwhile begin the next one.
func (h *Hub) endTurn(tx *store.Tx, s *session, end Ending) error {
	t := cmp.Or(s.Turn, &turn{})
	pushes, err := untaken(tx, s)
	if err != nil {
		return err
	}
	var next []store.Delivery
	for _, d := range pushes {
		if d.Seq > t.Through {
			next = append(next, d)
		} else if err := tx.Move(d, store.Done); err != nil {
			return err
		}
	}
	s.Turn, s.Taken, s.dirty = nil, max(s.Taken, t.Through), true
	if err := h.closeOvertaken(tx, s); err != nil {
		return err
	}
	if err := h.finishTurn(tx, s, t, t.Mirror, "", end); err != nil || len(next) == 0 || !s.Listening {
		return err
	}
	return h.beginTurn(tx, s, next)
}

// stop has the turn that a chat is waiting for ended at its next tool call.
func (h *Hub) stop(tx *store.Tx, in store.Peer, routed *session) (string, error) {
	s := cmp.Or(h.newest(func(s *session) bool { return s.Turn != nil && s.Turn.Working && s.Turn.Mirror.Is(in.Address) }), routed)
	switch {
	case s == nil:
		return "No session is running.", nil
	case !s.Hooked:
		return "/stop needs the hooks, and none has been heard from " + s.Name + ". To install them, run: whatsapp-channel setup", nil
	case s.Turn == nil:
		return s.Name + " is not working on anything.", nil
	}
	s.Turn.Stop, s.dirty = true, true
	open, err := tx.OpenPrompts()
	for _, p := range open {
		if err == nil && p.Session == s.ID && p.Kind == relay.Permission {
			err = h.relay.Deny(tx, p, "by /stop")
		}
	}
	return "Stopping " + s.Name + " at its next tool call. A command that is already running will finish.", err
}
