package relay

import (
	"cmp"
	"fmt"
	"slices"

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
}

// Hear looks at an admitted message, and settles the prompt that it answers.
func (r *Relay) Hear(tx *store.Tx, in store.Peer, m chat.Message, role chat.Role) (Answer, error) {
	if m.Edited || m.Forwarded {
		return Answer{}, nil
	}
	p, outcome, err := r.verdictIn(tx, in, m)
	switch {
	case err != nil:
		return Answer{}, err
	case outcome == store.Pending:
		return r.hearPoll(tx, in, m, role)
	case p.Outcome == store.Pending && !expired(p):
		return r.settle(tx, in, m, p, outcome)
	case m.Kind == chat.Reaction && outcome == p.Outcome:
		return Answer{Taken: true}, nil
	}
	note := fmt.Sprintf("[%s] was already %s, so this changes nothing.", p.Code, p.Outcome)
	if p.Outcome == store.Closed || p.Outcome == store.Pending {
		note = fmt.Sprintf("[%s] is no longer open. %s", p.Code, cmp.Or(p.Answer, "It expired."))
	}
	return Answer{Taken: true}, r.out.Say(tx, in, store.Private, note)
}

// verdictIn returns the prompt that m says yes or no to, if its sender may.
func (r *Relay) verdictIn(tx *store.Tx, in store.Peer, m chat.Message) (store.Prompt, store.Outcome, error) {
	var outcome store.Outcome
	var code, about string
	switch m.Kind {
	case chat.Text:
		outcome, code = parseVerdict(m.Text)
		about = m.ReplyTo
	case chat.Reaction:
		outcome, about = parseThumb(m.Text), m.Target
	}
	if outcome == store.Pending {
		return store.Prompt{}, store.Pending, nil
	}
	p, found, err := promptAt(tx, in, about)
	if code != "" {
		p, found, err = tx.PromptByCode(code, m.Time.Add(skew))
	}
	if !found || p.Kind == Poll {
		return p, store.Pending, err
	}
	if v := r.gate.Policy().MayApprove(m); !v.Allowed {
		r.log.Warn("answer refused", "from", m.Sender, "code", p.Code, "why", v.Reason)
		return p, store.Pending, nil
	}
	return p, outcome, nil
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

// wasShown reports whether all of a prompt went to this chat. /status gives the
// code also to an admin who came later, or for whom a part could not be sent.
func wasShown(tx *store.Tx, p store.Prompt, in store.Peer) (bool, error) {
	sends, err := tx.PromptSends(p.ID)
	sends = slices.DeleteFunc(sends, func(s store.Send) bool { return s.Chat != in.Key })
	return len(sends) > 0 && !slices.ContainsFunc(sends, func(s store.Send) bool { return s.Failure != nil }), err
}

func (r *Relay) settle(tx *store.Tx, in store.Peer, m chat.Message, p store.Prompt, outcome store.Outcome) (Answer, error) {
	if whole, err := wasShown(tx, p, in); err != nil {
		return Answer{}, err
	} else if !whole && outcome == store.Allowed {
		note := fmt.Sprintf("[%s] was not shown here in full, so this yes does not count. Say no, and have Claude ask again.", p.Code)
		return Answer{Taken: true}, r.out.Say(tx, in, store.Private, note)
	}
	mark, verb := "✅", "Allowed"
	if outcome == store.Denied {
		mark, verb = "❌", "Denied"
	}
	line := fmt.Sprintf("%s %s by %s.", mark, verb, Inline(in.Label(), 40))
	if p.Kind == Permission {
		line += " The answer was sent." // the terminal may have answered first, and we would not know
	}
	if m.Kind == chat.Text {
		tick := chat.Outgoing{Kind: chat.Reaction, Text: mark, Target: outbox.QuoteOf(m)}
		if _, err := r.out.Post(tx, outbox.Letter{To: in, Purpose: store.Private, Parts: []chat.Outgoing{tick}}); err != nil {
			return Answer{}, err
		}
	}
	shown, err := r.end(tx, p, outcome, "", line)
	if err == nil && !shown[in.Key] {
		err = r.out.Say(tx, in, store.Private, fmt.Sprintf("[%s] %s", p.Code, line))
	}
	p.Outcome = outcome
	return Answer{Taken: true, Settled: &p}, err
}
