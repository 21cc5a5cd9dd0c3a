package relay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// An Answer is what a message turned out to mean.
type Answer struct {
	// Taken is set if the message was meant for a prompt, and so is not chat.
	Taken bool
	// Settled is the prompt that it ended, with its subject and its outcome.
	Settled *store.Prompt
	// Rule is set if the answer was "always" to a tool call.
	Rule Rule
}

// Hear looks at an admitted message, and settles the prompt that it answers.
func (r *Relay) Hear(tx *store.Tx, in store.Peer, m chat.Message, role chat.Role) (Answer, error) {
	if m.Edited || m.Forwarded {
		return Answer{}, nil
	}
	p, v, err := r.verdictIn(tx, in, m)
	switch {
	case err != nil:
		return Answer{}, err
	case v.outcome == store.Pending:
		return r.hearOther(tx, in, m, role)
	case p.Outcome == store.Pending && !expired(p):
		return r.settle(tx, in, m, p, v)
	case m.Kind == chat.Reaction && v.outcome == p.Outcome:
		return Answer{Taken: true}, nil
	}
	note := fmt.Sprintf("[%s] was already %s, so this changes nothing.", p.Code, p.Outcome)
	if p.Outcome == store.Closed || p.Outcome == store.Pending {
		note = fmt.Sprintf("[%s] is no longer open. %s", p.Code, cmp.Or(p.Answer, "It expired."))
	}
	return Answer{Taken: true}, r.out.Say(tx, in, store.Private, note)
}

// hearOther takes what is no verdict: an answer to a poll, or a near miss.
func (r *Relay) hearOther(tx *store.Tx, in store.Peer, m chat.Message, role chat.Role) (Answer, error) {
	var meant []store.Prompt
	var err error
	if role == chat.Admin {
		meant, err = nearlyAnswered(tx, m)
	}
	if err != nil {
		return Answer{}, err
	}
	if meant == nil || slices.Contains(assents, strings.Join(verdictWords(m.Text), " ")) { // a question may want just that word
		if answer, err := r.hearPoll(tx, in, m, role); answer.Taken || meant == nil || err != nil {
			return answer, err
		}
	}
	if audience, err := r.out.Audience(tx, in); audience != access.Admins {
		return Answer{}, err
	}
	return Answer{Taken: true}, r.out.Say(tx, in, store.Private, howToAnswer(meant))
}

// IsAnswer reports whether an admin's message answers a prompt by its code. In a chat
// of admins, a near miss counts too, and so does what is typed soon after a question.
func (r *Relay) IsAnswer(tx *store.Tx, in store.Peer, m chat.Message, role chat.Role) (bool, error) {
	if role != chat.Admin || m.Kind != chat.Text || m.Forwarded {
		return false, nil
	}
	if code := parseVerdict(m.Text).code; code != "" {
		if _, found, err := tx.PromptByCode(code, m.Time); found || err != nil {
			return found, err
		}
	}
	if audience, err := r.out.Audience(tx, in); audience != access.Admins {
		return false, err
	}
	if p, _, _, err := pollFor(tx, in, m); p.Kind == AdminPoll && m.Time.Sub(p.AskedAt) < recentPrompt || err != nil {
		return err == nil, err
	}
	meant, err := nearlyAnswered(tx, m)
	return meant != nil, err
}

// verdictIn returns the prompt that m says yes or no to, if its sender may.
func (r *Relay) verdictIn(tx *store.Tx, in store.Peer, m chat.Message) (store.Prompt, verdict, error) {
	var v verdict
	var about string
	switch m.Kind {
	case chat.Text:
		v, about = parseVerdict(m.Text), m.ReplyTo
	case chat.Reaction:
		v, about = verdict{outcome: parseThumb(m.Text)}, m.Target
	}
	p, found, err := promptAt(tx, in, about)
	if v.code != "" && err == nil {
		named, isCode, err := tx.PromptByCode(v.code, m.Time.Add(skew))
		if err != nil {
			return p, verdict{}, err
		}
		if isCode {
			p, found = named, true
		} else {
			v = verdict{} // some other word of five letters
		}
	}
	if v.outcome == store.Pending && m.Kind == chat.Text && wantsChanges(p, m.Text) {
		v = verdict{outcome: store.Denied, reason: m.Text}
	}
	if !found || p.Code == "" || v.outcome == store.Pending {
		return p, verdict{}, err
	}
	people, err := outbox.People(tx, in)
	if may := r.gate.Policy().MayApprove(m, people); !may.Allowed {
		r.log.Warn("answer refused", "from", m.Sender, "prompt", p.ID, "why", may.Reason)
		return p, verdict{}, err
	}
	return p, v, err
}

// wantsChanges reports whether a text that quotes a prompt sends a plan back.
func wantsChanges(p store.Prompt, text string) bool {
	var call ToolCall
	words := verdictWords(text)
	isAssent := len(words) > 0 && len(words) <= 2 && (slices.Contains(assents, words[0]) || parseThumb(words[0]) != store.Pending)
	return json.Unmarshal(p.Subject, &call) == nil && call.Tool == PlanTool && !isAssent && !slices.Contains(assents, strings.Join(words, " "))
}

// promptAt finds the prompt that one of our messages in this chat belongs to.
func promptAt(tx *store.Tx, in store.Peer, messageID string) (store.Prompt, bool, error) {
	if messageID == "" {
		return store.Prompt{}, false, nil
	}
	send, found, err := tx.Send(messageID)
	if !found || send.Chat != in.Key {
		return store.Prompt{}, false, err
	}
	return tx.Prompt(send.Prompt)
}

// wasShown reports whether all of a prompt went to a chat that this admin is in.
// /status gives the code also to one who came later, or for whom a part could not
// be sent.
func wasShown(tx *store.Tx, p store.Prompt, admin chat.Address) (bool, error) {
	sends, err := tx.PromptSends(p.ID)
	if err != nil {
		return false, err
	}
	failed := map[store.Key]bool{}
	for _, send := range sends {
		failed[send.Chat] = failed[send.Chat] || send.Failure != nil
	}
	for key := range failed {
		in, err := tx.Peer(key)
		if err != nil {
			return false, err
		}
		people, err := outbox.People(tx, in)
		if !failed[key] && slices.ContainsFunc(people, admin.Is) || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// whyNotYes returns why an admin's yes does not count, or "" if it does.
func whyNotYes(tx *store.Tx, p store.Prompt, v verdict, admin chat.Address) (string, error) {
	switch whole, err := wasShown(tx, p, admin); {
	case err != nil:
		return "", err
	case !whole:
		return "was not shown here in full, so this yes does not count. Say no, and have Claude ask again.", nil
	case p.Offer == store.OfferNo:
		return "cannot be shown in full, so this yes does not count. Say no, or answer at the computer.", nil
	case v.always && p.Offer != store.OfferAlways:
		return fmt.Sprintf(`offers no "always". Reply "yes %s" or "no %[1]s".`, p.Code), nil
	}
	return "", nil
}

func (r *Relay) settle(tx *store.Tx, in store.Peer, m chat.Message, p store.Prompt, v verdict) (Answer, error) {
	outcome := v.outcome
	if outcome == store.Allowed {
		why, err := whyNotYes(tx, p, v, m.Sender)
		if err != nil {
			return Answer{}, err
		}
		if why != "" {
			return Answer{Taken: true}, r.out.Say(tx, in, store.Private, "["+p.Code+"] "+why)
		}
	}
	admin, err := tx.UpsertPeer(m.Sender)
	if err != nil {
		return Answer{}, err
	}
	mark, verb := "✅", "Allowed"
	if v.always {
		verb = "Always allowed"
	}
	if outcome == store.Denied {
		mark, verb = "❌", "Denied"
	}
	line := fmt.Sprintf("%s %s by %s.", mark, verb, Inline(admin.Label(), 40))
	if v.reason != "" {
		line += " Claude gets your words."
		m.Text = v.reason
		if p.Answer, err = Conceal(tx, r.gate.Policy(), m); err != nil {
			return Answer{}, err
		}
	}
	if m.Kind == chat.Text {
		tick := chat.Outgoing{Kind: chat.Reaction, Text: mark, Target: &chat.Quote{ID: m.ID, Sender: m.Sender, FromMe: m.FromMe}}
		if _, err := r.out.Post(tx, outbox.Letter{To: in, Purpose: store.Private, Parts: []chat.Outgoing{tick}}); err != nil {
			return Answer{}, err
		}
	}
	shown, err := r.end(tx, p, outcome, p.Answer, line)
	if err == nil && !shown[in.Key] {
		err = r.out.Say(tx, in, store.Private, fmt.Sprintf("[%s] %s", p.Code, line))
	}
	p.Outcome = outcome
	var call ToolCall
	switch {
	case err != nil || outcome != store.Allowed:
	case p.Kind == Permission && v.always:
		err = json.Unmarshal(p.Subject, &call)
	case p.Kind == Draft:
		err = r.sendDraft(tx, in, p, v.always)
	case p.Kind == Access:
		err = r.changeAccess(tx, in, p)
	}
	return Answer{Taken: true, Settled: &p, Rule: call.Offered}, err
}
