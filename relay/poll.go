package relay

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// pollLife is how long a choice is still likely to be about the work in hand.
const pollLife = 24 * time.Hour

// A Choice is a question with options, for anyone who is heard in one chat. Its
// answer informs Claude and approves nothing.
type Choice struct {
	In       chat.Address `json:"in"`
	Question string       `json:"question"`
	Options  []string     `json:"options"`

	// The rest is for a question that holds up a tool call.
	ForAdmins bool     `json:"forAdmins,omitempty"` // it goes where a prompt would
	Preface   string   `json:"-"`                   // what does not fit the poll
	Answers   []string `json:"answers,omitempty"`   // what each option stands for
	Multiple  bool     `json:"multiple,omitempty"`
}

// Poll is Send for a choice. It returns the poll's prompt, or that of its draft. A
// call that has asked before gets the same prompt again.
func (r *Relay) Poll(tx *store.Tx, from Asker, c Choice, label string) (store.Prompt, error) {
	if p, asked, err := tx.PromptByCall(from.Call); asked || err != nil {
		return p, err
	}
	to, err := tx.PeerAt(c.In)
	if err != nil {
		return store.Prompt{}, err
	}
	poll := chat.Outgoing{Kind: chat.Poll, Text: label + c.Question, Options: c.Options}
	if len(c.Options) == 0 { // an open question, which takes a typed answer
		poll.Kind = chat.Text
	}
	parts := []chat.Outgoing{poll}
	audience, err := r.out.Audience(tx, to)
	if err != nil {
		return store.Prompt{}, err
	}
	if audience == access.Guests {
		return r.Propose(tx, from, Message{To: c.In, Parts: parts, Why: "Guests are in that chat."})
	}
	return r.postPoll(tx, outbox.Letter{To: to, Purpose: store.Reply, Parts: parts, Call: from.Call, Session: from.Session}, true)
}

// AskAdmins puts a tool call's question where its prompt would go. A call that has
// asked before gets the same prompt again.
func (r *Relay) AskAdmins(tx *store.Tx, from Asker, c Choice) (store.Prompt, error) {
	if p, asked, err := tx.PromptByCall(from.Call); asked || err != nil {
		return p, err
	}
	chats, err := r.ChatsFor(tx, from.In)
	if len(chats) == 0 {
		return store.Prompt{}, cmp.Or(err, errNoAdmin)
	}
	p, err := r.open(tx, Question{Asker: from, Kind: AdminPoll, Title: markup.Line(c.Question, 80), Subject: c}, "")
	if err != nil {
		return p, err
	}
	r.ring(tx, p)
	label := r.out.Label(from.Name)
	poll := chat.Outgoing{Kind: chat.Poll, Text: label + c.Question, Options: c.Options, Multiple: c.Multiple}
	if len(c.Options) == 0 {
		poll.Kind = chat.Text
	}
	for _, to := range chats {
		parts, err := r.out.ComposeMarkdown(label, c.Preface)
		if err == nil {
			_, err = r.out.Post(tx, outbox.Letter{To: to, Purpose: store.Files, Parts: append(parts, poll), Session: from.Session, Prompt: p.ID})
		}
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

// postPoll posts a letter whose one part is a question, and opens its prompt. If no
// call waits for the answer, that goes to the session as an event.
func (r *Relay) postPoll(tx *store.Tx, letter outbox.Letter, awaited bool) (store.Prompt, error) {
	poll := letter.Parts[0]
	c := Choice{In: letter.To.Address, Question: strings.TrimPrefix(poll.Text, outbox.Mark+" "), Options: poll.Options}
	q := Question{Kind: Poll, Title: markup.Line(c.Question, 80), Subject: c, Life: pollLife, Session: letter.Session}
	if awaited {
		q.Call = letter.Call
	}
	p, err := r.open(tx, q, "")
	if err != nil {
		return p, err
	}
	if r.gate.Policy().IsAdminChat(c.In) {
		r.ring(tx, p)
	}
	letter.Prompt = p.ID
	_, err = r.out.Post(tx, letter)
	return p, err
}

// hearPoll takes a vote, or an admin's typed answer while the asker waits for one.
// Typed later, it is an ordinary message.
func (r *Relay) hearPoll(tx *store.Tx, in store.Peer, m chat.Message, role chat.Role) (Answer, error) {
	vote := m.Kind == chat.Vote
	if !vote && m.Kind != chat.Text {
		return Answer{}, nil
	}
	p, c, found, err := pollFor(tx, in, m)
	if !found {
		if vote && err == nil {
			err = r.noteLateVote(tx, in, m)
		}
		return Answer{Taken: vote}, err
	}
	text, _ := access.CutCall(m.Text)
	if vote {
		if text = c.chosen(m); text == "" {
			return Answer{Taken: true}, nil // taken back, or not complete yet
		}
	}
	if (!vote || c.ForAdmins) && role != chat.Admin {
		return Answer{}, nil // it goes the way of all a guest's words
	}
	p.Outcome, p.Answer = store.Answered, text
	if in.Address.IsGroup() && !c.ForAdmins {
		p.Answer = fmt.Sprintf("%s (from %s, %s)", markup.Line(text, 0), m.Sender, role)
	}
	_, err = r.end(tx, p, p.Outcome, p.Answer, "")
	return Answer{Taken: true, Settled: &p}, err
}

// chosen returns the answer that a vote gives, if any.
func (c Choice) chosen(m chat.Message) string {
	answers := c.Options
	if c.Answers != nil {
		answers = c.Answers
	}
	var chosen []string
	for i, answer := range answers {
		if votesFor(m, c.Options[i]) {
			chosen = append(chosen, answer)
		}
	}
	switch {
	case !c.Multiple:
		return cmp.Or(chosen...)
	case votesFor(m, doneOption):
		return cmp.Or(strings.Join(chosen, ", "), "None of these")
	}
	return ""
}

func votesFor(m chat.Message, option string) bool {
	hash := sha256.Sum256([]byte(option))
	return slices.ContainsFunc(m.Votes, func(v []byte) bool { return bytes.Equal(v, hash[:]) })
}

// noteLateVote tells an admin that a vote counts for nothing, since the phone
// goes on showing it as the choice.
func (r *Relay) noteLateVote(tx *store.Tx, in store.Peer, m chat.Message) error {
	p, found, err := promptAt(tx, in, m.Target)
	if !found || p.Code != "" || votesFor(m, p.Answer) || !r.gate.Policy().IsAdminChat(in.Address) {
		return err
	}
	note, quoted := "That question has expired.", "“"+markup.Line(p.Answer, 100)+"”"
	if p.Answer == AnsweredAtDesk {
		note = AnsweredAtDesk
	} else if p.Outcome == store.Answered {
		note = "Claude already has your answer " + quoted + "."
	}
	return r.out.Say(tx, in, store.Private, note+" To choose otherwise, say so in a message.", quoted)
}

// pollFor finds the open poll that m answers: the one that it points at, else the
// oldest in its chat that it was written after. In a group that goes only for a
// question to admins, since other talk there is for other people.
func pollFor(tx *store.Tx, in store.Peer, m chat.Message) (store.Prompt, Choice, bool, error) {
	about := m.Target + m.ReplyTo
	pointedAt, _, err := promptAt(tx, in, about)
	candidates := []store.Prompt{pointedAt}
	if about == "" && err == nil {
		candidates, err = tx.OpenPrompts()
	}
	for _, p := range candidates {
		isOpen := p.ID != 0 && p.Code == "" && p.Outcome == store.Pending
		isTypedInTime := p.Awaited && !m.Time.Before(p.AskedAt.Add(-skew)) && (about != "" || !in.Address.IsGroup() || p.Kind == AdminPoll)
		if !isOpen || m.Kind == chat.Text && !isTypedInTime {
			continue
		}
		var c Choice
		sends, err := tx.PromptSends(p.ID)
		if slices.ContainsFunc(sends, func(s store.Send) bool { return s.Chat == in.Key }) || err != nil {
			err = errors.Join(err, json.Unmarshal(p.Subject, &c))
			return p, c, err == nil, err
		}
	}
	return store.Prompt{}, Choice{}, false, err
}
