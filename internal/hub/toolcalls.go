package hub

import (
	"bytes"
	"slices"

	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

const (
	// mostRunning bounds the tool calls that are remembered for their exact input.
	mostRunning = 32
	// answeredAtDesk is what the phone sees on a prompt that was overtaken.
	answeredAtDesk = "It was answered at the computer."
)

// toolCalls are the calls that hooks have seen begin and not end. A permission
// request shares no id with them, so the two are matched by their input.
type toolCalls []Hook

func (calls *toolCalls) add(hook Hook) {
	if !slices.ContainsFunc(*calls, hook.isSameCall) {
		*calls = append((*calls)[max(0, len(*calls)+1-mostRunning):], hook)
	}
}

func (calls *toolCalls) drop(fits func(Hook) bool) { *calls = slices.DeleteFunc(*calls, fits) }

// isSameCall goes by the input for PermissionRequest, which has no id.
func (hook Hook) isSameCall(other Hook) bool {
	if hook.UseID != "" && other.UseID != "" {
		return hook.UseID == other.UseID
	}
	return hook.Tool == other.Tool && bytes.Equal(hook.Input, other.Input)
}

// identify adds to a request what the hooks know of its call. The input is added
// only if no other can be meant. If another can, the phone cannot know what it would allow.
func (calls toolCalls) identify(call relay.ToolCall) relay.ToolCall {
	like := slices.DeleteFunc(slices.Clone(calls), func(hook Hook) bool { return !call.Resembles(hook.Tool, hook.Input) })
	if len(like) == 1 {
		call.UseID = like[0].UseID
	}
	if len(like) == 0 {
		like = slices.DeleteFunc(slices.Clone(calls), func(hook Hook) bool { return hook.Tool != call.Tool })
	} else if slices.ContainsFunc(like, func(hook Hook) bool { return !relay.SameInput(hook.Input, like[0].Input) }) {
		call.Ambiguous = true
	} else {
		call.Input = like[0].Input
	}
	call.Background = slices.ContainsFunc(like, func(hook Hook) bool { return hook.Subagent != "" })
	return call
}

// onToolEnd closes the prompt of a call that has run without the phone's answer.
func (h *Hub) onToolEnd(tx *store.Tx, s *session, hook Hook) error {
	if s.running.drop(hook.isSameCall); s.Turn != nil {
		s.Turn.blocked = false
	}
	return h.closePermissions(tx, s.ID, answeredAtDesk, func(_ store.Prompt, call relay.ToolCall) bool {
		if call.UseID != "" {
			return call.UseID == hook.UseID
		}
		resembles := func(hook Hook) bool { return call.Resembles(hook.Tool, hook.Input) }
		return resembles(hook) && !slices.ContainsFunc(s.running, resembles) // else its twin may be the one asked about
	})
}

// closeOvertaken closes the prompts of a turn that is over. A subagent may work
// on in the background, and still wants its answer.
func (h *Hub) closeOvertaken(tx *store.Tx, s *session) error {
	s.running.drop(func(hook Hook) bool { return hook.Subagent == "" })
	return h.closePermissions(tx, s.ID, answeredAtDesk, func(_ store.Prompt, call relay.ToolCall) bool { return !call.Background })
}
