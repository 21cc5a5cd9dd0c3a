package relay

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// proposalLife is how long a yes still means what it meant when it was asked.
const proposalLife = time.Hour

// A Message is what a model with tools has for one chat. Its files are private
// copies, so if it becomes a draft, what is sent is what was shown.
type Message struct {
	To    chat.Address    `json:"to"`
	Parts []chat.Outgoing `json:"parts"`
	// People are those in the chat when the draft was shown. A yes is for them alone.
	People  []chat.Address `json:"people,omitempty"`
	SendAt  time.Time      `json:"sendAt,omitzero"`   // set if it is to go later
	AsOwner bool           `json:"asOwner,omitempty"` // it has no label

	// Origins has the path that each copy was made from. A file without one holds
	// text that was too long for messages.
	Origins map[string]string `json:"origins,omitempty"`
	// Why is set if it needs a yes whoever is in the chat.
	Why string `json:"-"`
}

// Send posts a model's message if its chat may hear that, and otherwise shows it
// to the admins as a draft. It returns the ids or the prompt.
func (r *Relay) Send(tx *store.Tx, from Asker, m Message) (ids []string, draft store.Prompt, err error) {
	if draft, asked, err := tx.PromptByCall(from.Call); asked || err != nil {
		return nil, draft, err
	}
	to, err := tx.PeerAt(m.To)
	if err != nil {
		return nil, draft, err
	}
	if m.Why == "" {
		letter := outbox.Letter{To: to, Purpose: store.Reply, Parts: m.Parts, Call: from.Call, Session: from.Session}
		m.Why = "Guests are in that chat."
		if len(m.Origins) > 0 {
			letter.Purpose, m.Why = store.Files, "It has files, and guests are in that chat."
		}
		if ids, err = r.out.Post(tx, letter); !chat.NotApproved.Is(err) {
			return ids, draft, err
		}
	}
	draft, err = r.Propose(tx, from, m)
	return nil, draft, err
}

// Propose shows a message to the admins as a draft, which is sent on a yes.
func (r *Relay) Propose(tx *store.Tx, from Asker, m Message) (store.Prompt, error) {
	to, err := tx.PeerAt(m.To)
	if err != nil {
		return store.Prompt{}, err
	}
	people, err := outbox.People(tx, to)
	if err != nil {
		return store.Prompt{}, err
	}
	audience := r.gate.Policy().Audience(to.Address, people)
	if audience == access.Admins { // no other chat gets prompts
		m.Parts = outbox.Disclaim(m.Parts)
	}
	shown, err := m.show(tx, to)
	if err != nil {
		return store.Prompt{}, err
	}
	mentions, err := showMentions(tx, to, m.Parts)
	if err != nil {
		return store.Prompt{}, err
	}
	q := Question{Asker: from, Kind: Draft, Heading: outbox.DraftHeading, Title: "a draft from " + from.Name, Life: proposalLife}
	q.Body = strings.TrimSpace(fmt.Sprintf("%s wants to send this to %s. %s", from.Name, Identify(to), m.Why)) + "\n" + mentions + shown
	m.People = people
	if audience == access.Guests && len(people) > 0 && m.isPlainText() {
		q.Always = "also trusts that chat for good: Claude may then tell it anything that it can see, your files and other chats too, without asking"
	}
	q.Subject = m
	return r.Ask(tx, q)
}

// isPlainText reports whether a trusted chat would get it with no yes.
func (m Message) isPlainText() bool { return len(m.Origins) == 0 && m.SendAt.IsZero() && !m.AsOwner }

func (m Message) show(tx *store.Tx, to store.Peer) (string, error) {
	var blocks []string
	if !m.SendAt.IsZero() {
		blocks = append(blocks, "🕘 It goes on "+config.Moment(m.SendAt)+".")
	}
	if m.AsOwner {
		blocks = append(blocks, "👤 It goes as your own words, with no sign that Claude wrote it.")
	}
	for _, part := range m.Parts {
		switch part.Kind {
		case chat.Edit:
			blocks = append(blocks, "In place of its earlier message:")
		case chat.Reaction:
			blocks = append(blocks, "As a reaction:")
		case chat.Poll:
			blocks = append(blocks, "As a poll:")
		default:
			if part.Target != nil {
				quoted, err := tx.NameMentions(store.Message{ChatKey: to.Key, Text: part.Target.Text})
				if err != nil {
					return "", err
				}
				blocks = append(blocks, "In reply to “"+Inline(quoted, 0)+"”:")
			}
		}
		if part.Text != "" {
			blocks = append(blocks, markup.Literal(strings.Join(append([]string{part.Text}, part.Options...), "\n○ ")))
		}
		file := part.File
		if file == nil {
			continue
		}
		blocks = append(blocks, fmt.Sprintf("📎 %s (%s, %s)", Inline(file.Name, 0), file.MIME, markup.Size(file.Size)))
		detail, copied := m.Origins[file.Path]
		if !copied {
			text, err := os.ReadFile(file.Path)
			if err != nil {
				return "", err
			}
			detail = string(text)
		}
		blocks = append(blocks, markup.Literal(detail))
	}
	return strings.Join(blocks, "\n"), nil
}

// Identify names someone to an admin, who must not take a name that they chose
// for themselves for one in the address book.
func Identify(p store.Peer) string {
	switch name := Inline(p.Name, 60); {
	case name == "":
		return p.Address.String()
	case p.Address.IsGroup():
		return fmt.Sprintf("the group %s (%s)", name, p.Address)
	case p.Saved:
		return fmt.Sprintf("%s (%s)", name, p.Address)
	default:
		return fmt.Sprintf("%s (not a contact; calls themselves %s)", p.Address, name)
	}
}

// awaitingYes is all that a guest learns of a draft.
const awaitingYes = "Claude's answer is waiting for an admin, who decides whether it is sent."

// TellOfDraft lets a chat that waits for an answer know why it is slow, unless an
// earlier draft for it is still open.
func (r *Relay) TellOfDraft(tx *store.Tx, to store.Peer) error {
	open, err := tx.OpenPrompts()
	open = slices.DeleteFunc(open, func(p store.Prompt) bool {
		var m Message
		return p.Kind != Draft || json.Unmarshal(p.Subject, &m) != nil || !m.To.Is(to.Address)
	})
	if len(open) != 1 {
		return err
	}
	return r.out.TellGuests(tx, to, awaitingYes)
}

// HasSent reports whether Send has been given this call before.
func HasSent(tx *store.Tx, call string) (bool, error) {
	if ids, err := outbox.Posted(tx, call); len(ids) > 0 || err != nil {
		return true, err
	}
	_, asked, err := tx.PromptByCall(call)
	return asked, err
}

// approvedCall names the letter that a yes to this call's draft posts.
func approvedCall(call string) string { return call + "/approved" }

// Approved returns the ids under which a call's draft was posted.
func Approved(tx *store.Tx, call string) ([]string, error) {
	return outbox.Posted(tx, approvedCall(call))
}

func (m Message) approved(to store.Peer, session string) outbox.Letter {
	letter := outbox.Letter{To: to, Purpose: store.Approved, Parts: m.Parts, Session: session, People: m.People}
	if m.AsOwner {
		letter.Purpose = store.AsOwner
	}
	return letter
}

// refreshQuote follows an edit or a deletion of what a draft quotes, made while it waited.
func (m *Message) refreshQuote(tx *store.Tx, to store.Peer) error {
	first := &m.Parts[0]
	if first.Target == nil || first.Kind.IsChange() {
		return nil
	}
	quoted, found, err := tx.Message(to.Key, first.Target.ID)
	first.Target = nil
	if found {
		first.Target = outbox.QuoteOf(quoted.Message)
	}
	return err
}

// sendDraft does what a yes to a draft, given in some chat, was for.
func (r *Relay) sendDraft(tx *store.Tx, in store.Peer, p store.Prompt, always bool) error {
	var m Message
	if err := json.Unmarshal(p.Subject, &m); err != nil {
		return err
	}
	to, err := tx.PeerAt(m.To)
	if err != nil {
		return err
	}
	if m.SendAt.After(time.Now()) {
		return r.keepForLater(tx, in, to, p, m)
	}
	if err := m.refreshQuote(tx, to); err != nil {
		return err
	}
	letter := m.approved(to, p.Session)
	if p.Call != "" {
		letter.Call = approvedCall(p.Call)
	}
	if m.Parts[0].Kind == chat.Poll {
		_, err = r.postPoll(tx, letter, false)
	} else {
		_, err = r.out.Post(tx, letter)
	}
	if err != nil || !always {
		return err
	}
	return r.editAccess(tx, in, to.Address, "trusted", func() error { return r.trust(to.Address, m.People) })
}

// trust puts a chat in trustedChats, for as long as only these people are in it.
func (r *Relay) trust(c chat.Address, people []chat.Address) error {
	if err := r.gate.Policy().MayWrite(c).Err(); err != nil {
		return err // it has been removed since the draft was shown
	}
	if err := r.gate.Edit(func(f *access.File) error { return f.Allow(c.JID, access.Trust) }); err != nil {
		return err
	}
	return r.gate.Observe(c, people...)
}

// Refusal returns nil for a prompt that was allowed, else why nothing happened.
func Refusal(p store.Prompt, what string) error {
	switch p.Outcome {
	case store.Allowed:
		return nil
	case store.Pending:
		return chat.NotApproved.Errorf("the %s needs an admin's yes, and none has answered yet. "+
			"It goes ahead by itself if one says yes within the hour. Do not ask again", what)
	case store.Denied:
		return chat.NotApproved.Errorf("an admin said no to the %s. %s", what, whatNext(p.Answer))
	}
	return chat.NotApproved.Errorf("the %s was not approved. %s", what, p.Answer)
}
