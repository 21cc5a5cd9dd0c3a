package relay

import (
	"encoding/json"
	"strings"

	"whatsapp-channel/store"
)

// A Decision is the answer to a request for permission, in the form that Claude Code
// takes from a hook and from a program that drives it. The zero Decision is none.
type Decision struct {
	Behavior     string          `json:"behavior,omitempty"` // allow or deny
	Message      string          `json:"message,omitempty"`  // why not
	UpdatedInput json.RawMessage `json:"updatedInput,omitempty"`
}

func (d Decision) String() string { return d.Behavior }

// Allowed reports whether the call may run.
func (d Decision) Allowed() bool { return d.Behavior == "allow" }

// Allow lets a call run as it is. A plan is approved only if its input comes back.
func Allow(c ToolCall) Decision { return Decision{Behavior: "allow", UpdatedInput: c.Input} }

// Deny refuses a call, with an admin's reason if they gave one.
func Deny(reason string) Decision {
	return Decision{Behavior: "deny", Message: "An admin said no. " + whatNext(reason)}
}

const theyWrote = "They wrote: "

func whatNext(reason string) string {
	if reason == "" {
		return "Do not try another way"
	}
	return theyWrote + reason
}

// HasReason reports whether it is a no with an admin's words.
func (d Decision) HasReason() bool { return strings.Contains(d.Message, theyWrote) }

// DecisionOf returns what the end of a prompt means for its call.
func DecisionOf(p store.Prompt, c ToolCall) Decision {
	switch p.Outcome {
	case store.Allowed:
		return Allow(c)
	case store.Denied:
		return Deny(p.Answer)
	}
	return Decision{}
}
