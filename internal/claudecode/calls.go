package claudecode

import (
	"bytes"
	"slices"

	"whatsapp-channel/relay"
)

// mostRunning bounds the tool calls that are remembered for their exact input.
const mostRunning = 32

// Calls are the tool calls that hooks have seen begin and not end. A permission
// request shares no id with them, so the two are matched by their input. No method
// changes its receiver.
type Calls []Hook

// After returns the calls that are running after a hook.
func (calls Calls) After(hook Hook) Calls {
	switch hook.Event {
	case "PreToolUse", "PermissionRequest":
		if !hook.Denied && !slices.ContainsFunc(calls, hook.isSameCall) {
			return append(slices.Clip(calls[max(0, len(calls)+1-mostRunning):]), hook)
		}
	case "PostToolUse", "PostToolUseFailure":
		return calls.Without(hook.isSameCall)
	}
	return calls
}

// Without returns the calls that do not fit.
func (calls Calls) Without(fits func(Hook) bool) Calls {
	return slices.DeleteFunc(slices.Clone(calls), fits)
}

// isSameCall goes by the input for PermissionRequest, which has no id.
func (hook Hook) isSameCall(other Hook) bool {
	if hook.UseID != "" && other.UseID != "" {
		return hook.UseID == other.UseID
	}
	return hook.Tool == other.Tool && bytes.Equal(hook.Input, other.Input)
}

// Identify adds to a request what the hooks know of its call. The input is added
// only if no other can be meant. If another can, the phone cannot know what it would allow.
func (calls Calls) Identify(call relay.ToolCall) relay.ToolCall {
	like := calls.Without(func(hook Hook) bool { return !call.Resembles(hook.Tool, hook.Input) })
	if len(like) == 1 {
		call.UseID = like[0].UseID
	}
	switch {
	case len(like) == 0:
		like = calls.Without(func(hook Hook) bool { return hook.Tool != call.Tool })
	case slices.ContainsFunc(like, func(hook Hook) bool { return !relay.SameInput(hook.Input, like[0].Input) }):
		call.Ambiguous = true
	default:
		call.Input = like[0].Input
	}
	call.Background = slices.ContainsFunc(like, func(hook Hook) bool { return hook.Subagent != "" })
	return call
}

// Ended reports whether a hook is the end of the call that was asked about, given
// the calls that still run.
func (calls Calls) Ended(call relay.ToolCall, hook Hook) bool {
	if call.UseID != "" {
		return call.UseID == hook.UseID
	}
	resembles := func(hook Hook) bool { return call.Resembles(hook.Tool, hook.Input) }
	return resembles(hook) && !slices.ContainsFunc(calls, resembles) // else its twin may be the one asked about
}
