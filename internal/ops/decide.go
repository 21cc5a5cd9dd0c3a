package ops

import (
	"fmt"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// Permit has a tool call decided that the channel has reported.
var Permit = define(Op{Name: "permit"}, func(c *call, call relay.ToolCall) (relay.Decision, error) {
	c.Hub.Numbers.SettleSoon(c.ctx)
	return c.Hub.Permit(c.ctx, c.Caller, call)
})

// PermitHook is Permit for a PermissionRequest hook.
var PermitHook = define(Op{Name: "permit_hook"}, func(c *call, hook claudecode.Hook) (relay.Decision, error) {
	c.Hub.Numbers.SettleSoon(c.ctx)
	return c.Hub.PermitHook(c.ctx, c.Caller, hook)
})

func checkPoll(question string, options []string) error {
	switch {
	case !holdsText(question, relay.MaxQuestion):
		return chat.Invalid.Errorf("question must be 1 to %d characters. Send the background with reply, then ask briefly", relay.MaxQuestion)
	case !relay.FitsPoll(question, options):
		return chat.Invalid.Errorf("options must be 2 to %d different texts of 1 to %d characters", relay.MaxOptions, relay.MaxOption)
	}
	return nil
}

// AskArgs are the arguments of Ask.
type AskArgs struct {
	ChatID   string   `json:"chat_id" help:"The chat to ask in"`
	Question string   `json:"question" help:"At most 220 characters"`
	Options  []string `json:"options" help:"2 to 12 different choices, each at most 100 characters"`
}

// An Answer is what came of a poll.
type Answer struct {
	Answered bool   `json:"answered"`
	Text     string `json:"text"`
}

func (a Answer) String() string {
	if !a.Answered {
		return "No answer yet. If one comes, it arrives as a message: end your turn, and do not ask again."
	}
	return "Answer: " + markup.Inert(a.Text)
}

// Ask sends a poll and waits for the choice.
var Ask = define(Op{
	Name: "ask", Right: Write,
	Summary: "Ask a question in a WhatsApp chat as a one-tap poll. Returns the choice or a typed answer; " +
		"after 50 seconds it returns without one, and the answer arrives later as a message.",
}, func(c *call, a AskArgs) (Answer, error) {
	if err := checkPoll(a.Question, a.Options); err != nil {
		return Answer{}, err
	}
	p, err := c.Hub.Choose(c.ctx, c.Caller, relay.Choice{In: c.chat.Address, Question: a.Question, Options: a.Options})
	if p.Outcome != store.Answered {
		return Answer{}, err
	}
	return Answer{Answered: true, Text: p.Answer}, err
})

// AccessArgs are the arguments of ManageAccess.
type AccessArgs struct {
	Action string `json:"action" help:"show, allow or remove"`
	Who    string `json:"who,omitempty" help:"For allow and remove: a number, a JID or an exact name"`
}

// ManageAccess shows access.json, or proposes a change to it.
var ManageAccess = define(Op{
	Name: "manage_access", Right: Read,
	Summary: "Show who may write to you on WhatsApp, or propose to allow or remove someone. " +
		"An admin confirms each change on the phone. It cannot make admins.",
}, func(c *call, a AccessArgs) (Text, error) {
	switch {
	case a.Action == "show":
		return Text(c.policy.Summary().String()), nil
	case a.Action != "allow" && a.Action != "remove" || a.Who == "":
		return "", chat.Invalid.Errorf("action is show, or allow or remove with who")
	}
	if err := c.authorise(Propose, a.Who); err != nil {
		return "", err
	}
	change := relay.Change{Who: c.chat.Address, Allow: a.Action == "allow"}
	if change.Allow {
		var err error
		if change.Who, err = c.confirm(c.chat); err != nil {
			return "", err
		}
	}
	return "An admin said yes, and access.json is changed.", c.Hub.ProposeChange(c.ctx, c.Caller, change)
})

// Standing says whether a chat can be written to without an admin's yes.
type Standing struct{ MayWrite bool }

func (s Standing) String() string { return fmt.Sprint("may write: ", s.MayWrite) }

// Recipient tells the send command whether it needs Reply or Draft.
var Recipient = define(Op{Name: "recipient", Right: Propose}, func(c *call, a WhoArgs) (Standing, error) {
	err := c.authorise(Propose, a.Who)
	return Standing{c.policy.MayWrite(c.chat.Address).Allowed}, err
})
