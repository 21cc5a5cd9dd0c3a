package ops

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/session"
)

const (
	// usualWait is under the minute after which some clients give up on a call.
	usualWait   = 50
	longestWait = 3600
	// longestEvent, in characters, leaves room for one more message in a batch
	// that is nearly full.
	longestEvent = 8_000
)

// WaitArgs are the arguments of Wait.
type WaitArgs struct {
	Seconds int `json:"timeout_s,omitempty" help:"How long to wait for one; 50 if left out"`
}

// Events is the messages that a session has fetched.
type Events []session.Event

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
	for i, event := range events {
		e := event.Render()
		// Escapes lengthen a text by an amount that only encoding it shows.
		for keep := longestEvent; keep > 0 && utf8.RuneCountInString(e.JSON()) > longestEvent; keep = keep * 3 / 4 {
			e.Content = markup.Inert(fmt.Sprintf("%.*s… (cut: fetch_messages with around and limit 1 has the rest)", keep, event.Text))
		}
		lines[i] = e.JSON()
	}
	return strings.Join(lines, "\n")
}

// Hook follows a session's turns. Its result is the id of the call that a PermissionRequest is about.
var Hook = define(Op{Name: "hook"}, func(c *call, hook claudecode.Hook) (Text, error) {
	useID, err := c.Hub.Hook(c.ctx, hook)
	return Text(useID), err
})
