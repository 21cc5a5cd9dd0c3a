package claudecode

import (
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
		hook.asked = hook.Event == "PermissionRequest"
		if i := calls.indexOf(hook); i >= 0 && hook.asked {
			calls = slices.Clone(calls)
			calls[i].asked = true
		}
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
	return hook.Tool == other.Tool && hook.Subagent == other.Subagent && relay.SameInput(hook.Input, other.Input)
}

// Is reports whether a hook is about a call that has been asked about.
func (hook Hook) Is(call relay.ToolCall) bool {
	if call.Input == nil && call.UseID == "" {
		return call.Resembles(hook.Tool, hook.Input)
	}
	return hook.isSameCall(Hook{Tool: call.Tool, Input: call.Input, UseID: call.UseID, Subagent: call.Subagent})
}

// Has reports whether a call is among those that run.
func (calls Calls) Has(call relay.ToolCall) bool {
	return slices.ContainsFunc(calls, func(hook Hook) bool { return hook.Is(call) })
}

// UseIDOf returns the id of the call that a PermissionRequest is about. It is empty if
// that call's PreToolUse went unheard.
func (calls Calls) UseIDOf(request Hook) string {
	if i := calls.indexOf(request); i >= 0 {
		return calls[i].UseID
	}
	return ""
}

// indexOf finds the oldest like call that has not been asked about, else the latest:
// a hook that is installed twice asks twice.
func (calls Calls) indexOf(request Hook) int {
	found := -1
	for i, hook := range calls {
		if hook.isSameCall(request) {
			if found = i; !hook.asked {
				break
			}
		}
	}
	return found
}

// Identify adds to the channel's request what the hooks know of its call. If several
// calls can be meant, it reports false: only a hook can say which is asked about.
func (calls Calls) Identify(call relay.ToolCall) (_ relay.ToolCall, ok bool) {
	like := calls.Without(func(hook Hook) bool { return !hook.Is(call) })
	if len(like) == 1 {
		call.UseID, call.Input = like[0].UseID, like[0].Input
		call.Folder, call.Subagent = like[0].Folder, like[0].Subagent
	}
	return call, len(like) <= 1
}

// Ended reports whether a hook is the end of the call that was asked about, given
// the calls that still run.
func (calls Calls) Ended(call relay.ToolCall, hook Hook) bool {
	return hook.Is(call) && !calls.Has(call)
}
