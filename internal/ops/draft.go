package ops

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// DraftArgs are the arguments of Draft.
type DraftArgs struct {
	ChatID   string   `json:"chat_id" help:"Any number, JID or exact contact name"`
	Text     string   `json:"text,omitempty" help:"Markdown; @+NUMBER mentions a member"`
	Template string   `json:"template,omitempty" help:"The name of a saved template, in place of text"`
	Files    []string `json:"files,omitempty" help:"Paths of files to attach"`
	ReplyTo  string   `json:"reply_to,omitempty" help:"A message_id to quote"`
	SendAt   string   `json:"send_at,omitempty" help:"To send it later: RFC 3339, local without a zone"`
	AsMe     bool     `json:"as_me,omitempty" help:"As the owner's own words, without Claude's label"`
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
		if a.Text, err = c.view(func(tx *store.Tx) (string, error) { return template(tx, a.Template) }); err != nil {
			return Sent{}, err
		}
	}
	if c.chat.Address, err = c.confirm(c.chat); err != nil {
		return Sent{}, err
	}
	draft, err := c.composeDraft(a)
	if err != nil {
		return Sent{}, err
	}
	ids, err := c.Hub.Propose(c.ctx, c.Caller, draft)
	if err != nil {
		return Sent{}, err
	}
	sent, err := c.await(ids, nil)
	if len(ids) == 0 {
		sent.Later = config.Moment(draft.SendAt)
	}
	return sent, err
})

func (c *call) composeDraft(a DraftArgs) (draft relay.Message, err error) {
	label := c.Hub.Outbox.Label("")
	if a.AsMe {
		label = ""
	}
	if draft, err = c.compose(label, a.Text, a.Files); err != nil {
		return draft, err
	}
	draft.AsOwner = a.AsMe && c.policy.Personal() // a second number is Claude's, and has no label
	if a.SendAt != "" {
		var ok bool
		if draft.SendAt, ok = parseTime(a.SendAt); !ok || len(a.SendAt) == len(time.DateOnly) || draft.SendAt.Before(time.Now()) {
			return draft, chat.Invalid.Errorf("send_at must be a date and time to come, in RFC 3339. It is now %s", config.Local(time.Now()).Format(time.RFC3339))
		}
	}
	if a.ReplyTo == "" {
		return draft, nil
	}
	if err := c.check(Read, c.chat.Address); err != nil {
		return draft, err
	}
	quoted, err := c.message(a.ReplyTo)
	draft.Parts[0].Target = outbox.QuoteOf(quoted.Message)
	return draft, err
}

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
