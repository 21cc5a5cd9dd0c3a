package hub

import (
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

const (
	// followUpTime is how long after Claude's answer the owner can go on in the
	// self-chat without saying @claude.
	followUpTime = 15 * time.Minute
	// clockSkew allows for WhatsApp stamping whole seconds, by a clock that is not ours.
	clockSkew = 5 * time.Second

	howToAddress = "That note was not passed to Claude. To reach it, begin with @claude, or reply to this message by text or voice. " +
		"/listen gives it everything here."
)

// isForClaude tells what is meant for Claude from what is merely admitted: notes to
// self, talk among people, reactions to them, and another linked copy's output.
func (h *Hub) isForClaude(tx *store.Tx, in store.Peer, m chat.Message, role chat.Role) (bool, error) {
	if fromAnotherCopy(m) {
		h.log.Info("refused", "chat", m.Chat, "why", "it is labelled as Claude's, so another linked program wrote it")
		// That copy will say the same of this warning, so it must be rare.
		return false, h.out.Warn(tx, "labelled", h.now.Add(-time.Hour), "A message from another linked device begins as Claude's do, "+
			"so it was not passed on. If you wrote it, send it from the phone or begin it otherwise.")
	}
	if m.Kind == chat.Reaction && !markup.IsEmoji(m.Text) || m.Kind == chat.Vote && len(m.Votes) == 0 {
		return false, nil // taken back, or words that would pass for needing no answer
	}
	if !m.Kind.IsChange() && (!h.policy.NeedsAddressing(m.Chat) || h.policy.Calls(m)) {
		return true, nil
	}
	if _, quotesClaude, err := ourMessage(tx, in.Key, m.Target+m.ReplyTo); quotesClaude || m.Kind.IsChange() || err != nil {
		return quotesClaude, err
	}
	if _, isCommand := commandIn(m, role); isCommand {
		return true, nil
	}
	if isVerdict, err := relay.IsVerdict(tx, m, role); isVerdict || err != nil {
		return isVerdict, err
	}
	route, err := tx.Route(in.Key)
	if err != nil || !h.policy.IsSelf(m.Chat) {
		return m.Chat.IsGroup() && route.Chosen != "", err
	}
	if follows, err := h.followsUp(tx, route, m); follows || err != nil {
		return follows, err
	}
	year, month, day := h.now.Date()
	if first, err := tx.FirstSince("how to address", time.Date(year, month, day, 0, 0, 0, 0, time.Local)); !first {
		return false, err
	}
	return false, h.out.Say(tx, in, store.Private, howToAddress)
}

// followsUp reports whether the owner wrote in the self-chat while a turn begun
// there ran, or soon after its answer.
func (h *Hub) followsUp(tx *store.Tx, route store.Route, m chat.Message) (bool, error) {
	if route.OpenFrom.IsZero() || m.Time.Before(route.OpenFrom.Add(-clockSkew)) {
		return false, nil
	}
	running := func(s *session) bool {
		return slices.ContainsFunc(s.turns(), func(t *turn) bool { return t.Working && t.Mirror.Is(m.Chat) })
	}
	if m.Time.Before(route.OpenUntil) || h.newest(running) != nil {
		return true, nil
	}
	// Without hooks, an unanswered push is all that shows a turn.
	pushed, err := tx.Line(store.Line{Stage: store.Pushed, Chat: route.Chat, NoAsides: true, Limit: lineLength})
	return slices.ContainsFunc(pushed, func(d store.Delivery) bool {
		s := h.session(d.Session)
		return s != nil && h.listens(s) && h.now.Sub(d.MovedAt) < followUpTime
	}), err
}

// fromAnotherCopy reports whether a second copy of this program, linked to the same
// account, may have written m. The two would answer each other for ever.
func fromAnotherCopy(m chat.Message) bool {
	labelled := len(m.Text) > len(outbox.Mark) && m.Text[:len(outbox.Mark)] == outbox.Mark || relay.IsPrompt(m.Text)
	return labelled && m.FromMe && !m.FromPhone && !m.Forwarded && !m.Kind.IsChange()
}
