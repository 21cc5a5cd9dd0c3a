package ops

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

const (
	// usualWait is under the minute after which some clients give up on a call.
	usualWait   = 50
	longestWait = 3600
	// longestEvent leaves room for one more message in a batch that is nearly full.
	longestEvent = 8_000
)

// WaitArgs are the arguments of Wait.
type WaitArgs struct {
	Seconds int `json:"timeout_s,omitempty" help:"How long to wait for one; 50 if left out"`
}

// Events is the messages that a session has fetched.
type Events []hub.Event

// Wait is the queue for clients that take no pushes.
var Wait = define(Op{
	Name: "wait_for_messages", Right: Write,
	Summary: "Get the WhatsApp messages that wait for you, or wait for one. For clients without channels. " +
		"A message comes back until you reply or react to it.",
}, func(c *call, a WaitArgs) (Events, error) {
	if a.Seconds < 0 || a.Seconds > longestWait {
		return nil, chat.Invalid.Errorf("timeout_s must be from 1 to %d", longestWait)
	}
	return c.Hub.Fetch(c.ctx, c.Caller, time.Duration(cmp.Or(a.Seconds, usualWait))*time.Second)
})

func (events Events) String() string {
	if len(events) == 0 {
		return "No messages."
	}
	lines := make([]string, len(events))
	for i, e := range events {
		if len(e.JSON()) > longestEvent {
			e.Content = markup.Line(e.Content, longestEvent) + " (cut: fetch_messages with around and limit 1 has the rest)"
		}
		lines[i] = e.JSON()
	}
	return strings.Join(lines, "\n")
}

// Hook follows a session's turns. Its result is what the hook command prints.
var Hook = define(Op{Name: "hook"}, func(c *call, hook hub.Hook) (Text, error) {
	if deny, err := c.Hub.Hook(hook); !deny {
		return "", err
	}
	// "continue" alone would end the turn and still run the tool.
	return `{"continue":false,"stopReason":"Stopped from WhatsApp.","hookSpecificOutput":{"hookEventName":"PreToolUse",` +
		`"permissionDecision":"deny","permissionDecisionReason":"An admin sent /stop from WhatsApp."}}`, nil
})

// TurnArgs are the arguments of the agent's operations. Each uses what it needs.
type TurnArgs struct {
	Chat   chat.JID        `json:"chat"`
	Seq    int64           `json:"seq,omitempty"`
	Tool   string          `json:"tool,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Ending hub.Ending      `json:"ending,omitzero"`
}

// forAgent defines an operation of the agent's session, which the hub alone
// accepts from it. What it sends meets its rights check in the outbox.
func forAgent[R Result](name string, handle func(*call, TurnArgs) (R, error)) Typed[TurnArgs, R] {
	return define(Op{Name: name}, func(c *call, a TurnArgs) (none R, err error) {
		err = c.DB.Update(func(tx *store.Tx) (err error) { c.chat, err = tx.Meet(chat.AddressOf(a.Chat)); return err })
		if err != nil {
			return none, err
		}
		return handle(c, a)
	})
}

// The agent's operations: see the methods of hub.Hub with the same names.
var (
	BeginTurn = forAgent("begin_turn", func(c *call, a TurnArgs) (Events, error) {
		event, err := c.Hub.BeginTurn(c.Caller, c.chat, a.Seq)
		if event == nil {
			return nil, err
		}
		return Events{*event}, err
	})
	Progress = forAgent("progress", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.Progress(c.Caller, c.chat, a.Tool, a.Input)
	})
	EndTurn = forAgent("end_turn", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.EndTurn(c.Caller, c.chat, a.Ending)
	})
	Say = forAgent("say", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.Say(c.Caller, c.chat, a.Ending.Answer)
	})
)
