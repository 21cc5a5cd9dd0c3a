package ops

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

const (
	// budget keeps a result, with its heading, under the 40,000 characters that
	// reach a model inline. It counts bytes, of which there are never fewer.
	budget = 38_000
	// rowText is how much of one message a list of several shows.
	rowText = 2_000
	rowTime = "2006-01-02 15:04"
)

// A Message is a row of the archive, as commands print it with --json.
type Message struct {
	Chat      string    `json:"chat,omitempty"`
	ChatID    chat.JID  `json:"chatId,omitempty"`
	ID        string    `json:"id"`
	Sender    string    `json:"sender"`
	SenderID  chat.JID  `json:"senderId"`
	TS        int64     `json:"ts"`
	Text      string    `json:"text"`
	HasMedia  bool      `json:"hasMedia"`
	Kind      chat.Kind `json:"kind"`
	File      string    `json:"file,omitempty"`
	ReplyTo   string    `json:"replyTo,omitempty"`
	Forwarded bool      `json:"forwarded,omitempty"`
	Edited    bool      `json:"edited,omitempty"`
	ByClaude  bool      `json:"byClaude,omitempty"`
	Quote     *Quote    `json:"quote,omitempty"`
	Votes     []Tally   `json:"votes,omitempty"`
	Reactions []Tally   `json:"reactions,omitempty"`
	// Author is Sender in a form that nobody can choose so as to pass for another.
	Author string `json:"-"`
	Cursor string `json:"-"`
}

// Time returns when the message was sent, in local time.
func (m Message) Time() string { return config.Local(time.Unix(m.TS, 0)).Format(rowTime) }

// Body returns the text, after the kind and the file name of what is not text.
func (m Message) Body() string {
	var marks []string
	if m.Forwarded {
		marks = append(marks, "forwarded")
	}
	if m.Kind != chat.Text {
		marks = append(marks, strings.TrimSpace(string(m.Kind)+" "+m.File))
	} else if m.HasMedia {
		marks = append(marks, strings.TrimSpace("with the quoted file "+m.File))
	}
	if len(marks) == 0 {
		return m.Text
	}
	return strings.TrimSpace("(" + strings.Join(marks, " ") + ") " + m.Text)
}

// row is the message on one line, whatever it holds.
func (m Message) row(longest int) string {
	in := ""
	if m.Chat != "" {
		in = "[" + plain(m.Chat) + "] "
	}
	notes := markup.Inert(m.Notes())
	if longest > rowText {
		longest = max(longest-len(notes), rowText)
	}
	// Inert lengthens a text, so it comes before the cut too.
	return markup.Inert(fmt.Sprintf("%s %s %s%s%s: %s", oneWord(m.ID), m.Time(), in, m.Author, notes, markup.Line(markup.Inert(m.Body()), longest)))
}

// oneWord keeps a message's id, which its sender chose, from passing for the
// rest of a row.
func oneWord(id string) string { return strings.Join(strings.Fields(markup.Attribute(id)), "_") }

// plain makes a name that cannot end its own place in a row.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(":[]", r) {
			return ' '
		}
		return r
	}, markup.Line(name, 60))
}

// nameOf marks a name that a person chose for themselves with ~, as WhatsApp does.
func nameOf(p store.Peer) string {
	if p.Name == "" || p.Saved {
		return plain(p.Label())
	}
	return "~" + plain(p.Name)
}

func (c *call) rowsOf(tx *store.Tx, stored []store.Message) ([]Message, error) {
	if err := c.reveal(tx, stored...); err != nil {
		return nil, err
	}
	rows := make([]Message, len(stored))
	authors := map[store.Key]string{}
	for i, m := range stored {
		var err error
		if m.Text, err = tx.NameMentions(m); err != nil {
			return nil, err
		}
		row := Message{
			ID: m.ID, Sender: "me", Author: "me", SenderID: m.Sender.JID, TS: m.Time.Unix(), Text: m.Text, HasMedia: m.Media != nil,
			Kind: m.Kind, ReplyTo: m.ReplyTo, Forwarded: m.Forwarded, Edited: m.Edited, ByClaude: m.Ours, Cursor: cursor(m.Row),
		}
		if m.Media != nil {
			row.File = m.Media.Name
		}
		switch {
		case m.Ours:
			row.Author = "me (Claude)"
		case !m.FromMe:
			if authors[m.SenderKey] == "" {
				sender, err := tx.Peer(m.SenderKey)
				if err != nil {
					return nil, err
				}
				authors[m.SenderKey] = nameOf(sender)
			}
			row.Author, row.Sender = authors[m.SenderKey], cmp.Or(m.SenderName, m.Sender.String())
			if strings.EqualFold(row.Sender, "me") {
				row.Sender = m.Sender.String()
			}
		}
		rows[i] = row
	}
	return rows, c.annotate(tx, rows, stored)
}

// fit returns the lines of as many items, from the first, as the budget allows.
func fit[T any](items []T, line func(T) string) (lines []string) {
	size := 0
	for _, item := range items {
		text := line(item)
		size += len(text) + 1
		if size > budget && len(lines) > 0 {
			break
		}
		lines = append(lines, text)
	}
	return lines
}

// zone says "now" because a row from before a clock change has another offset.
func zone() string {
	return "times are local (now UTC" + config.Local(time.Now()).Format("-07:00") + ")"
}
