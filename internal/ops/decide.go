package ops

import (
	"cmp"
	"fmt"
	"strings"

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

// DraftArgs are the arguments of Draft.
type DraftArgs struct {
	ChatID   string   `json:"chat_id" help:"Any number, JID or exact contact name"`
	Text     string   `json:"text,omitempty" help:"Markdown"`
	Template string   `json:"template,omitempty" help:"The name of a saved template, in place of text"`
	Files    []string `json:"files,omitempty" help:"Paths of files to attach"`
}

// Draft sends to anyone, once an admin has said yes.
var Draft = define(Op{
	Name: "draft_message", Right: Propose,
	Summary: "Write to anyone on WhatsApp, with approval: an admin sees the exact text, files and recipient, and it is sent only on yes. " +
		"The only way to write to someone who may not write to you.",
}, func(c *call, a DraftArgs) (_ Sent, err error) {
	if a.Template != "" {
		if a.Text != "" {
			return Sent{}, chat.Invalid.Errorf("give text or template, not both")
		}
		if a.Text, err = view(c, func(tx *store.Tx) (string, error) { return template(tx, a.Template) }); err != nil {
			return Sent{}, err
		}
	}
	if c.chat.Address, err = c.confirm(c.chat); err != nil {
		return Sent{}, err
	}
	draft, err := c.compose(c.Hub.Outbox.Label(""), a.Text, a.Files)
	if err != nil {
		return Sent{}, err
	}
	ids, err := c.Hub.Propose(c.ctx, c.Caller, draft)
	if err != nil {
		return Sent{}, err
	}
	return c.await(ids, nil)
})

// confirm has WhatsApp settle a number that we have never seen, so that an admin
// is shown the person who would really get the message.
func (c *call) confirm(who store.Peer) (chat.Address, error) {
	number := who.Address.JID
	if who.Address.LID != "" || !number.IsNumber() {
		return who.Address, nil
	}
	if err := c.Hub.Attachments.Connected(c.ctx); err != nil {
		return chat.Address{}, err
	}
	found, err := c.Hub.Numbers.Lookup(c.ctx, number)
	if err != nil {
		return chat.Address{}, fmt.Errorf("cannot ask WhatsApp about %s: %w. Try again", who.Address, err)
	} else if found[number].IsZero() {
		return chat.Address{}, chat.NotFound.Errorf("%s is not on WhatsApp. Check the number and its country code", who.Address)
	}
	return found[number], nil
}

func template(tx *store.Tx, name string) (string, error) {
	text, found, err := tx.Template(name)
	if found || err != nil {
		return text, err
	}
	names, err := tx.Templates()
	if err != nil {
		return "", err
	}
	return "", chat.NotFound.Errorf("there is no template %q. Saved with save_template: %s",
		markup.Line(name, maxTemplateName), markup.Line(cmp.Or(strings.Join(names, ", "), "none"), 2000))
}

const (
	maxTemplateName = 60
	// maxNote bounds a template or a reminder: one message's worth.
	maxNote = markup.MaxPart
)

// TemplateArgs are the arguments of SaveTemplate.
type TemplateArgs struct {
	Name string `json:"name" help:"A short name; saving under it again replaces the text"`
	Text string `json:"text" help:"Markdown"`
}

// SaveTemplate keeps a text for Draft.
var SaveTemplate = define(Op{
	Name: "save_template", Right: Read, Place: Locally,
	Summary: "Save a text under a name, for use as draft_message's template. Sends nothing.",
}, func(c *call, a TemplateArgs) (Text, error) {
	if !holdsText(a.Name, maxTemplateName) || !holdsText(a.Text, maxNote) {
		return "", chat.Invalid.Errorf("a template has a name of 1 to %d characters and a text of 1 to %d", maxTemplateName, maxNote)
	}
	return "saved", c.DB.Update(func(tx *store.Tx) error { return tx.SaveTemplate(a.Name, a.Text) })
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
