package hub

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

// A Hook is one of Claude Code's hook events.
type Hook claudecode.Hook

// HookEvents are the events that the hook command is installed for.
var HookEvents = []string{
	"SessionStart", "SessionEnd", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure",
	"PermissionRequest", "Notification", "Stop", "StopFailure",
}

const (
	// echoTime covers what comes at once: the calls that a model made side by side
	// with the one that /stop denied, and the second run of a hook that is installed
	// both in the settings and by the plugin.
	echoTime = time.Second
	// clearTime is how soon the start of a cleared session follows its end.
	clearTime = 10 * time.Second
)

// hookState is what hooks have shown of a session, and no other holder needs.
type hookState struct {
	running   toolCalls
	listed    []store.Delivery // seen in a reply's result, ahead of their own turn
	endReason string
	endedAt   time.Time
	stoppedAt time.Time
	edge      turnEdge
	edgeAt    time.Time
}

// A turnEdge is a hook that begins or ends a turn, and the pushes there had been.
type turnEdge struct {
	event, text string
	sent        int64
}

// Hook follows a session's turns. It reports whether the tool call that the hook
// announces must be denied.
func (h *Hub) Hook(hook Hook) (deny bool, err error) {
	err = h.step(func(tx *store.Tx) (err error) {
		s := h.hooked(hook)
		if s == nil {
			NoteUnheard(h.dir, hook)
			return nil
		}
		if s.lastLife = h.now; !s.Hooked {
			s.Hooked, s.dirty = true, true
		}
		if takeUnheard(h.dir, string(hook.Conversation)) {
			if err := h.beginDeskTurn(tx, s); err != nil {
				return err
			}
		}
		if hook.Event == "PreToolUse" {
			deny, err = h.onToolStart(tx, s, hook)
			return err
		}
		return h.follow(tx, s, hook)
	})
	return deny && err == nil, err
}

func (h *Hub) follow(tx *store.Tx, s *session, hook Hook) error {
	if h.isRepeat(s, hook) {
		return nil
	}
	switch hook.Event {
	case "SessionEnd":
		s.endReason, s.endedAt = hook.Reason, h.now
		return h.leaveTurn(tx, s)
	case "UserPromptSubmit":
		if s.stoppedAt = (time.Time{}); claudecode.Hook(hook).FromChannel() {
			return h.beginChannelTurn(tx, s, hook.Prompt)
		}
		return errors.Join(h.beginDeskTurn(tx, s), h.closeOvertaken(tx, s))
	case "PermissionRequest":
		s.running.add(hook)
	case "PostToolUse", "PostToolUseFailure":
		return h.onToolEnd(tx, s, hook)
	case "Notification":
		return h.onNotification(tx, s, hook.Notification)
	case "Stop":
		if t := s.Turn; hook.Continued && t != nil && t.Through > s.Taken {
			// Another hook drew out a turn that we have seen end. The next is still to come.
			t.Working, t.doing, s.dirty = false, "", true
			return nil
		}
		return h.endTurn(tx, s, Ending{Answer: hook.LastMessage})
	case "StopFailure":
		return h.endTurn(tx, s, Ending{Trouble: "Claude stopped with an error: " + markup.Line(cmp.Or(hook.LastMessage, hook.Error), 300)})
	}
	return nil
}

// isRepeat reports whether a turn's beginning or end has just been heard. A second
// Stop would give one turn's answer to the chat that waits for the next.
func (h *Hub) isRepeat(s *session, hook Hook) bool {
	edge := turnEdge{hook.Event, hook.Prompt + hook.LastMessage + hook.Error, s.sent}
	repeat := edge.text != "" && edge == s.edge && h.now.Sub(s.edgeAt) < echoTime
	s.edge, s.edgeAt = edge, h.now
	return repeat
}

// hooked finds a hook's session. /clear and /resume change Claude Code's id for
// a session while its MCP server stays: one id ends, and the next starts at once
// for the same reason.
func (h *Hub) hooked(hook Hook) *session {
	if string(hook.Conversation) == "" {
		return nil
	}
	s := h.newest(func(s *session) bool { return s.Host == string(hook.Conversation) && s.Kind == Push })
	if s != nil || hook.Event != "SessionStart" || hook.Source != "clear" && hook.Source != "resume" {
		return s
	}
	s = h.newest(func(s *session) bool {
		return h.now.Sub(s.endedAt) < clearTime && cmp.Or(s.endReason, hook.Source) == hook.Source
	})
	if s != nil {
		s.Host, s.endedAt, s.dirty = string(hook.Conversation), time.Time{}, true
	}
	return s
}

// beginDeskTurn begins a turn that takes no push and that no chat may watch.
func (h *Hub) beginDeskTurn(tx *store.Tx, s *session) error {
	err := h.leaveTurn(tx, s)
	s.Turn = &turn{Through: s.Taken, Working: true}
	return err
}

// beginChannelTurn begins the turn of the pushes that a prompt holds. They may be
// another channel's, and then it is like the desk's.
//
// If a turn is still at work, it was either interrupted, which no hook reports, or
// it has been handed these pushes and goes on. In doubt it is the latter: the desk's
// turn stays at the desk, and another chat's is shown to no one but an admin.
func (h *Hub) beginChannelTurn(tx *store.Tx, s *session, prompt string) error {
	pushes, err := untaken(tx, s)
	if err != nil {
		return err
	}
	pushes = slices.DeleteFunc(append(pushes, s.listed...), func(d store.Delivery) bool {
		return d.Seq <= s.Taken || !strings.Contains(prompt, `message_id="`+markup.Attribute(d.MessageID)+`"`)
	})
	if len(pushes) == 0 {
		return h.beginDeskTurn(tx, s)
	}
	slices.SortFunc(pushes, func(a, b store.Delivery) int { return cmp.Compare(a.Seq, b.Seq) })
	s.Listening, s.dirty = true, true
	last := *cmp.Or(s.Turn, &turn{})
	if last.Working && last.atDesk() {
		s.Taken = pushes[len(pushes)-1].Seq // only a reply answers them; else their chat is told
		return nil
	}
	if err := h.leaveTurn(tx, s); err != nil {
		return err
	}
	// The client has dropped any push before these, so the turn's end must leave it unseen.
	s.Taken = pushes[0].Seq - 1
	if err := h.beginTurn(tx, s, pushes); err != nil {
		return err
	}
	t := s.Turn
	t.Working, t.Stop = true, last.Stop && !last.Working // it came while the turn was only expected
	if last.Working && !t.Mirror.Is(last.Mirror) && !h.policy.IsAdminChat(t.Mirror) {
		t.Mirror = chat.Address{}
	}
	return nil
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
	if h.now.Sub(s.stoppedAt) < echoTime {
		return true, nil
	}
	s.running.add(hook)
	s.edge = turnEdge{}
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

func (h *Hub) onNotification(tx *store.Tx, s *session, kind string) error {
	if kind == "idle_prompt" && s.Turn != nil && s.Turn.Working {
		// Esc, or a no in the terminal, ends a turn without a Stop.
		return errors.Join(h.leaveTurn(tx, s), h.closeOvertaken(tx, s))
	}
	relayed, err := openPermissions(tx, s.ID)
	if err == nil && (strings.HasPrefix(kind, "elicitation_") && strings.HasSuffix(kind, "dialog") || kind == "permission_prompt" && len(relayed) == 0) {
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
	if err := h.checkMirror(tx, s, t); err != nil {
		return err
	}
	return h.tellTrouble(tx, t.Mirror, "Claude is waiting at a dialog that can only be answered in the terminal.")
}

// endTurn marks a turn's messages seen and sends what it left unsaid. The pushes
// that came meanwhile begin the next one.
func (h *Hub) endTurn(tx *store.Tx, s *session, end Ending) error {
	t := cmp.Or(s.Turn, &turn{})
	pushes, err := untaken(tx, s)
	if err := errors.Join(err, h.checkMirror(tx, s, t)); err != nil {
		return err
	}
	var next []store.Delivery
	for _, d := range pushes {
		switch {
		case d.Seq > t.Through:
			next = append(next, d)
		case end.Trouble != "" && t.Mirror.IsZero():
			// Nobody hears of the failure, so the message stays unanswered and its chat is told that.
		default:
			if err := tx.Move(d, store.Done); err != nil {
				return err
			}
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
	open, err := openPermissions(tx, s.ID)
	for _, p := range open {
		if err == nil {
			err = h.relay.Deny(tx, p, "by /stop")
		}
	}
	return "Stopping " + s.Name + " at its next tool call. A command that is already running will finish.", err
}
