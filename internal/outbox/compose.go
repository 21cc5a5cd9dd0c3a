package outbox

import (
	"fmt"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/media"
)

const (
	// Mark begins this program's messages on a personal number, where they would
	// otherwise look like the owner's.
	Mark = "🤖"
	// maxParts is how many bubbles are still pleasant to scroll through.
	maxParts = 5
	// leadLength is how much of a longer text is shown ahead of its document.
	leadLength = 600
	// numberRoom is what a part's number takes.
	numberRoom = len("(1/5) ")
)

// Label returns what goes before a message: Mark on a personal number, and the
// project if one is given.
func (o *Outbox) Label(project string) string {
	var label string
	if o.gate.Policy().Personal() {
		label = Mark + " "
	}
	if project != "" {
		label += "[" + project + "] "
	}
	return label
}

// Labelled puts a label before formatted text. Fences, lists and quotes work
// only at the start of a line, so they go below it.
func Labelled(label, text string) string {
	for _, block := range []string{"```", "> ", "- ", "* ", "1. "} {
		if label != "" && strings.HasPrefix(text, block) {
			return strings.TrimSpace(label) + "\n" + text
		}
	}
	return strings.TrimRight(label+text, " ")
}

// Compose turns formatted text into labelled messages: a few parts, or a lead
// and a document.
func (o *Outbox) Compose(label, text string) ([]chat.Outgoing, error) {
	return o.compose(label, text, text, "message.txt", false)
}

// ComposeMarkdown is Compose for Markdown. Several parts are numbered, and a
// document holds it as it was written.
func (o *Outbox) ComposeMarkdown(label, markdown string) ([]chat.Outgoing, error) {
	text := markup.Format(markdown)
	if strings.TrimSpace(text) == "" {
		text = markdown // all markup, such as a lone link definition
	}
	return o.compose(label, text, markdown, "reply.md", true)
}

func (o *Outbox) compose(label, text, source, filename string, numbered bool) ([]chat.Outgoing, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var parts []chat.Outgoing
	texts := markup.Split(text, markup.MaxPart-len(label))
	if numbered = numbered && len(texts) > 1; numbered {
		texts = markup.Split(text, markup.MaxPart-len(label)-numberRoom)
	}
	if len(texts) <= maxParts {
		for i, text := range texts {
			label := label
			if numbered {
				label += fmt.Sprintf("(%d/%d) ", i+1, len(texts))
			}
			parts = append(parts, chat.Outgoing{Kind: chat.Text, Text: Labelled(label, text)})
		}
		return parts, nil
	}
	_, file, err := media.Spool(o.dir, strings.NewReader(source), filename)
	if err != nil {
		return nil, err
	}
	lead := markup.Split(texts[0], leadLength)[0] + "\n\n… the whole text is in " + filename
	return []chat.Outgoing{
		{Kind: chat.Text, Text: Labelled(label, lead)},
		{Kind: chat.Document, Text: Labelled(label, ""), File: file},
	}, nil
}

// Document returns a message that carries a text as a file.
func (o *Outbox) Document(text, filename string) (chat.Outgoing, error) {
	_, file, err := media.Spool(o.dir, strings.NewReader(text), filename)
	return chat.Outgoing{Kind: chat.Document, Text: Labelled(o.Label(""), ""), File: file}, err
}

// QuoteOf points at m, with as much of its text as a phone shows in a quote.
func QuoteOf(m chat.Message) *chat.Quote {
	const shown = 300
	return &chat.Quote{ID: m.ID, Sender: m.Sender, FromMe: m.FromMe, Text: markup.Line(m.Body(), shown)}
}

// Revision is the edit that gives one of our messages a new text.
func Revision(id, text string) chat.Outgoing {
	return chat.Outgoing{Kind: chat.Edit, Text: text, Target: &chat.Quote{ID: id, FromMe: true}}
}
