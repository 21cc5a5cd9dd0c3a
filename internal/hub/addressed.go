package hub

import (
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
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
func (st *step) isForClaude(in store.Peer, m chat.Message, role chat.Role) (bool, error) {
	if fromAnotherCopy(m) {
		st.log.Info("refused", "chat", m.Chat, "why", "it is labelled as Claude's, so another linked program wrote it")
		// That copy will say the same of this warning, so it must be rare.
		return false, st.Outbox.Warn(st.tx, "labelled", st.now.Add(-time.Hour), "A message from another linked device begins as Claude's do, "+
			"so it was not passed on. If you wrote it, send it from the phone or begin it otherwise.")
	}
	if m.Kind == chat.Reaction && !markup.IsEmoji(m.Text) || m.Kind == chat.Vote && len(m.Votes) == 0 {
		return false, nil // taken back, or words that would pass for needing no answer
	}
	if !m.Kind.IsChange() && (!st.policy.NeedsAddressing(m.Chat) || st.policy.Calls(m)) {
		return true, nil
	}
	if _, quotesClaude, err := outbox.Author(st.tx, in.Key, m.Target+m.ReplyTo); quotesClaude || m.Kind.IsChange() || err != nil {
		return quotesClaude, err
	}
	if orderIn(m, role) != nil {
		return true, nil
	}
	if isAnswer, err := st.relay.IsAnswer(st.tx, in, m, role); isAnswer || err != nil {
		return isAnswer, err
	}
	route, err := st.tx.Route(in.Key)
	if err != nil || !st.policy.IsSelf(m.Chat) {
		return m.Chat.IsGroup() && route.Chosen != "", err
	}
	if follows, err := st.followsUp(route, m); follows || err != nil {
		return follows, err
	}
	if m.Album != "" {
		return false, nil // its caption may be yet to come
	}
	year, month, day := config.Local(st.now).Date()
	if first, err := st.tx.FirstSince("how to address", time.Date(year, month, day, 0, 0, 0, 0, config.Zone())); !first {
		return false, err
	}
	return false, st.Outbox.Say(st.tx, in, store.Private, howToAddress)
}

// followsUp reports whether the owner wrote in the self-chat while a turn begun
// there ran, or soon after its answer.
func (st *step) followsUp(route store.Route, m chat.Message) (bool, error) {
	if route.OpenFrom.IsZero() || m.OurTime().Before(route.OpenFrom.Add(-clockSkew)) {
		return false, nil
	}
	running := st.sessions.Newest(func(s *session.Session) bool { return s.Turn(m.Chat).Live() })
	if m.OurTime().Before(route.OpenUntil) || running != nil {
		return true, nil
	}
	// Without hooks, an unanswered push is all that shows a turn.
	pushed, err := st.tx.Line(store.Line{Stage: store.Pushed, Chat: route.Chat, NeedingReply: true, Limit: delivery.LineLength})
	return slices.ContainsFunc(pushed, func(d store.Delivery) bool {
		s := st.sessions.Find(d.Session)
		return s != nil && st.sessions.Listens(s) && st.now.Sub(d.MovedAt) < followUpTime
	}), err
}

// fromAnotherCopy reports whether a second copy of this program, linked to the same
// account, may have written m. The two would answer each other for ever.
func fromAnotherCopy(m chat.Message) bool {
	labelled := strings.HasPrefix(m.Text, outbox.Mark) && m.Text != outbox.Mark || relay.IsPrompt(m.Text)
	return labelled && m.FromMe && !m.FromPhone && !m.Forwarded && !m.Kind.IsChange()
}

// countSkipped notes how many of a group's messages went by since the last that was
// for Claude.
func (st *step) countSkipped(d *store.Delivery, m chat.Message) error {
	if orderIn(m, d.Role) != nil || !m.Chat.IsGroup() || !st.policy.NeedsAddressing(m.Chat) {
		return nil
	}
	route, err := st.tx.Route(d.Chat)
	if err != nil || d.Row <= route.LastRow || route.Chosen != "" {
		return err
	}
	const mostCounted = 1000
	if d.Skipped, err = st.tx.CountSince(d.Chat, route.LastRow, d.Row, mostCounted); err != nil {
		return err
	}
	route.LastRow = d.Row
	return st.tx.SaveRoute(route)
}
