package ops

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

const (
	// maxText is far more than a model writes, and still quick to format.
	maxText = 8 << 20
	// maxFiles is as many as WhatsApp lets a person pick at once.
	maxFiles = 30
)

// ReplyArgs are the arguments of Reply.
type ReplyArgs struct {
	ChatID  string   `json:"chat_id" help:"The chat_id of the message; or a number or an exact name"`
	Text    string   `json:"text,omitempty" help:"Markdown; @+NUMBER mentions a member. Required unless there are files"`
	ReplyTo string   `json:"reply_to,omitempty" help:"A message_id to quote. Leave it out when answering the latest message"`
	Files   []string `json:"files,omitempty" help:"Paths of files to attach"`
}

// Reply sends text and files to a chat that may write.
var Reply = define(Op{
	Name: "reply", Right: Write,
	Summary: "Send a WhatsApp message to a chat that may write to you. Markdown is converted and long text is split. " +
		"What is for a chat with guests, or has a file from outside the project, first goes to an admin for a yes.",
}, func(c *call, a ReplyArgs) (Sent, error) {
	var quote *chat.Quote
	var about string
	if a.ReplyTo != "" && !strings.HasPrefix(a.ReplyTo, session.ScheduledPrefix) {
		quoted, err := c.message(a.ReplyTo)
		if err != nil {
			return Sent{}, err
		}
		quote, about = outbox.QuoteOf(quoted.Message), quoted.ID
	}
	label, err := c.Hub.Label(c.Caller, c.chat)
	if err != nil {
		return Sent{}, err
	}
	draft, err := c.compose(label, a.Text, a.Files)
	if err != nil {
		return Sent{}, err
	}
	draft.Parts[0].Target = quote
	return c.speak(draft, about)
})

// compose makes the messages for some text and files. The draft's Why is set if
// a file lies outside the roots.
func (c *call) compose(label, text string, files []string) (draft relay.Message, err error) {
	switch {
	case strings.TrimSpace(text) == "" && len(files) == 0:
		return draft, chat.Invalid.Errorf("there is nothing to send. Give text or files")
	case len(text) > maxText:
		return draft, chat.Invalid.Errorf("text is over %s. Send it as a file", markup.Size(maxText))
	case len(files) > maxFiles:
		return draft, chat.Invalid.Errorf("%d files are more than the %d that go at once. Pack them into one", len(files), maxFiles)
	}
	draft = relay.Message{To: c.chat.Address, Origins: map[string]string{}}
	if draft.Parts, err = c.Hub.Outbox.ComposeMarkdown(label, text); err != nil {
		return draft, err
	}
	for _, path := range files {
		f, inRoots, err := c.policy.OpenFile(path, c.Project)
		if err != nil {
			return draft, err
		}
		kind, file, err := media.Spool(c.Dir, f, filepath.Base(path))
		f.Close()
		if err != nil {
			return draft, err
		}
		draft.Origins[file.Path] = f.Name()
		if !inRoots {
			draft.Why = "It has a file from outside the allowed folders."
		}
		draft.Parts = append(draft.Parts, chat.Outgoing{Kind: kind, Text: outbox.Labelled(label, ""), File: file})
	}
	return draft, nil
}

func (c *call) speak(m relay.Message, about string) (Sent, error) {
	m.To = c.chat.Address
	ids, others, err := c.Hub.Speak(c.ctx, c.Caller, hub.Speech{Message: m, In: c.chat, About: about})
	if err != nil {
		return Sent{}, err
	}
	return c.await(ids, others)
}

// await waits a little for posted messages, and says truthfully what became of them.
func (c *call) await(ids []string, others []delivery.Unseen) (Sent, error) {
	sends, err := c.Hub.Outbox.Wait(c.ctx, ids)
	if err != nil {
		return Sent{}, err
	}
	result := Sent{OK: true, Sent: []string{}, Queued: []string{}, Unseen: others}
	var failure *chat.Error
	for _, send := range sends {
		switch {
		case send.Failure != nil:
			failure = send.Failure
		case send.Content == nil:
			result.Sent = append(result.Sent, send.MessageID)
		default:
			result.Queued = append(result.Queued, send.MessageID)
		}
	}
	if failure != nil {
		failed := len(sends) - len(result.Sent) - len(result.Queued)
		return Sent{}, failure.Code.Errorf("%s", strings.TrimSpace(fmt.Sprintf("%d of %d not sent: %s\n%s", failed, len(sends), failure.Message, result)))
	}
	return result, nil
}

// Sent says which messages WhatsApp has accepted, and which still wait.
type Sent struct {
	OK     bool              `json:"ok"`
	Sent   []string          `json:"sent"`
	Queued []string          `json:"queued"`
	Later  string            `json:"later,omitempty"` // when a draft will go
	Unseen []delivery.Unseen `json:"unseen,omitempty"`
}

func (s Sent) String() string {
	var lines []string
	if len(s.Sent) > 0 {
		lines = append(lines, "sent (id: "+strings.Join(s.Sent, ", ")+")")
	}
	if len(s.Queued) > 0 {
		lines = append(lines, "queued (id: "+strings.Join(s.Queued, ", ")+"). WhatsApp has not confirmed it yet. "+
			"It goes out by itself when the link allows: do not repeat it.")
	}
	if s.Later != "" {
		lines = append(lines, "An admin said yes. It goes by itself on "+s.Later+": do not repeat it.")
	}
	if len(s.Unseen) > 0 {
		lines = append(lines, "Other messages in this chat had no answer yet. Deal with any that you have not (fetch_messages has the full text):")
	}
	for _, m := range s.Unseen {
		lines = append(lines, fmt.Sprintf("%s %s (%s): %s", oneWord(m.ID), m.From, m.Role, m.Text))
	}
	return markup.Inert(strings.Join(lines, "\n"))
}

// ReactArgs are the arguments of React.
type ReactArgs struct {
	ChatID    string `json:"chat_id" help:"The chat"`
	MessageID string `json:"message_id" help:"The message to react to"`
	Emoji     string `json:"emoji" help:"One emoji"`
}

// React puts an emoji on a message.
var React = define(Op{
	Name: "react", Right: Write,
	Summary: "React to a WhatsApp message with an emoji. Use it when a message needs no answer, so that it counts as seen. " +
		"In a chat with guests, only a first " + strings.Join(outbox.PlainReactions, " ") + " needs no admin's yes.",
}, func(c *call, a ReactArgs) (Sent, error) {
	if !markup.IsEmoji(a.Emoji) {
		return Sent{}, chat.Invalid.Errorf("emoji must be one emoji, such as 👍")
	}
	m, err := c.message(a.MessageID)
	if err != nil {
		return Sent{}, err
	}
	reaction := chat.Outgoing{Kind: chat.Reaction, Text: a.Emoji, Target: outbox.QuoteOf(m.Message)}
	return c.speak(relay.Message{Parts: []chat.Outgoing{reaction}}, m.ID)
})

// EditArgs are the arguments of EditMessage.
type EditArgs struct {
	ChatID    string `json:"chat_id" help:"The chat"`
	MessageID string `json:"message_id" help:"An id that reply returned"`
	Text      string `json:"text" help:"The new text, in Markdown"`
}

// EditMessage changes one of Claude's own messages.
var EditMessage = define(Op{
	Name: "edit_message", Right: Write,
	Summary: "Change the text of a WhatsApp message that you sent in the last 15 minutes. An edit does not ring the phone.",
}, func(c *call, a EditArgs) (Sent, error) {
	m, err := c.message(a.MessageID)
	if err != nil {
		return Sent{}, err
	}
	send, err := c.view(func(tx *store.Tx) (store.Send, error) { send, _, err := tx.Send(m.ID); return send, err })
	switch {
	case err != nil:
		return Sent{}, err
	case !m.Ours || slices.Contains([]store.Purpose{store.Notice, store.Progress, store.Detail, store.Private, store.AwayLine, store.AsOwner}, send.Purpose):
		return Sent{}, chat.NotAllowed.Errorf("message %s is not one of your own replies, so it cannot be edited", m.ID)
	case m.Kind != chat.Text:
		return Sent{}, chat.Invalid.Errorf("only text can be edited, and message %s is %s. Send a new one with reply", m.ID, m.Kind)
	case c.Link.Now().Sub(m.Time) > outbox.EditWindow:
		return Sent{}, chat.Invalid.Errorf("message %s is over 15 minutes old, which is too late to edit. Send a new one with reply", m.ID)
	}
	label, err := c.Hub.Label(c.Caller, c.chat)
	if err != nil {
		return Sent{}, err
	}
	text := markup.Format(a.Text)
	if !holdsText(text, markup.MaxPart-utf8.RuneCountInString(label)) {
		return Sent{}, chat.Invalid.Errorf("an edit holds 1 to %d characters. Send longer text with reply", markup.MaxPart)
	}
	result, err := c.speak(relay.Message{Parts: []chat.Outgoing{outbox.Revision(m.ID, outbox.Labelled(label, text))}}, "")
	for _, ids := range [][]string{result.Sent, result.Queued} {
		copy(ids, []string{m.ID}) // the edit's own id is of no use to the caller
	}
	return result, err
})
