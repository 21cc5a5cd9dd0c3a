package ops

import (
	"fmt"
	"slices"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

const (
	// quoteText is enough to tell which message a reply answers.
	quoteText = 60
	// namesShown is how many people a row names for one emoji or option.
	namesShown = 4
	// notesText keeps a row's notes from crowding out its text.
	notesText = 1_000
)

// A Quote is the message that a reply answers.
type Quote struct {
	Sender string `json:"sender"`
	Text   string `json:"text"`
	// Unverified means that the archive lacks it, and this is the reply's own account.
	Unverified bool `json:"unverified,omitempty"`
}

// A Tally is everyone who reacted with one emoji, or voted for one option.
type Tally struct {
	Text string   `json:"text"`
	By   []string `json:"by"`
}

// Notes returns what the phone shows around the text, in brackets after a space, or
// nothing. Nobody's words can close the brackets.
func (m Message) Notes() string {
	var notes []string
	if m.Edited {
		notes = append(notes, "edited")
	}
	if m.ReplyTo != "" {
		notes = append(notes, "re "+plain(oneWord(m.ReplyTo))+m.Quote.note())
	}
	for _, t := range m.Votes {
		notes = append(notes, fmt.Sprintf("%d voted %s (%s)", len(t.By), inQuotes(t.Text, quoteText), t.names()))
	}
	for _, t := range m.Reactions {
		notes = append(notes, t.Text+" "+t.names())
	}
	if len(notes) == 0 {
		return ""
	}
	return " [" + markup.Line(strings.Join(notes, "; "), notesText) + "]"
}

func (q *Quote) note() string {
	switch {
	case q == nil:
		return ""
	case q.Unverified: // it can be read nowhere else
		return " unverified " + q.Sender + " " + inQuotes(q.Text, notesText/2)
	}
	return " " + q.Sender + " " + inQuotes(q.Text, quoteText)
}

var withinQuotes = strings.NewReplacer("[", "(", "]", ")", `"`, "'")

func inQuotes(text string, longest int) string {
	return `"` + withinQuotes.Replace(markup.Line(text, longest)) + `"`
}

func (t Tally) names() string {
	if more := len(t.By) - namesShown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(t.By[:namesShown], ", "), more)
	}
	return strings.Join(t.By, ", ")
}

// annotate gives the rows of these messages their quotes, votes and reactions, and
// reveals whose words and names that adds.
func (c *call) annotate(tx *store.Tx, rows []Message, stored []store.Message) error {
	responses, err := tx.Responses(stored)
	if err != nil {
		return err
	}
	var shown []store.Message
	people := map[store.Key]store.Peer{}
	name := func(key store.Key, in store.Message) (string, error) {
		p, known := people[key]
		if !known {
			var err error
			if p, err = tx.Peer(key); err != nil {
				return "", err
			}
			people[key] = p
		}
		if c.policy.IsSelf(p.Address) {
			return "me", nil
		}
		if p.Name != "" && !p.Saved {
			shown = append(shown, store.Message{SenderKey: key, Chat: in.Chat, Sender: p.Address})
		}
		return nameOf(p), nil
	}
	for i, m := range stored {
		row := &rows[i]
		quoted, found, err := tx.Quoted(m)
		if err != nil {
			return err
		}
		if found {
			shown = append(shown, quoted)
			if quoted.Text, err = tx.NameMentions(quoted); err != nil {
				return err
			}
			row.Quote = &Quote{Text: Message{Kind: quoted.Kind, Text: quoted.Text}.Body(), Unverified: quoted.Row == 0}
			if !row.Quote.Unverified {
				row.Quote.Text = markup.Line(row.Quote.Text, quoteText)
			}
			if row.Quote.Sender, err = name(quoted.SenderKey, m); err != nil {
				return err
			}
		}
		for _, r := range responses[i] {
			if r.Kind == chat.Reaction && !markup.IsEmoji(r.Text) {
				continue
			}
			by, err := name(r.Sender, m)
			if err != nil {
				return err
			}
			if r.Kind == chat.Vote {
				row.Votes = count(row.Votes, r.Text, by)
			} else {
				row.Reactions = count(row.Reactions, r.Text, by)
			}
		}
		slices.SortStableFunc(row.Votes, func(a, b Tally) int { return len(b.By) - len(a.By) })
	}
	return c.reveal(tx, shown...)
}

func count(tallies []Tally, text, by string) []Tally {
	i := slices.IndexFunc(tallies, func(t Tally) bool { return t.Text == text })
	if i < 0 {
		return append(tallies, Tally{text, []string{by}})
	}
	tallies[i].By = append(tallies[i].By, by)
	return tallies
}
