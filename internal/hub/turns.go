package hub

import (
	"cmp"
	"errors"
	"slices"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// apply gives an event to a session's turn for a chat, and carries out the effects.
func (st *step) apply(s *session.Session, in chat.Address, e turn.Event) error {
	before := s.Turn(in)
	t, effects := turn.Apply(before, e, st.now)
	t.Chat = in
	s.SetTurn(t)
	if (before.State == turn.Stopping) != (t.State == turn.Stopping) && s.HookKey != "" {
		stopping := slices.ContainsFunc(s.Turns, func(t turn.Turn) bool { return t.State == turn.Stopping })
		if err := claudecode.SetStop(st.dir, s.HookKey, stopping); err != nil {
			return err
		}
	}
	if len(effects) == 0 {
		return nil
	} else if in.IsZero() {
		return st.tellAway(s, effects)
	}
	to, err := st.tx.PeerAt(in)
	for _, effect := range effects {
		if err == nil {
			err = st.carryOut(s, t, to, effect)
		}
	}
	return err
}

// applyAll is apply for each of a session's turns, or each that fits.
func (st *step) applyAll(s *session.Session, e turn.Event, fits func(turn.Turn) bool) error {
	for _, t := range s.Turns {
		if fits != nil && !fits(t) {
			continue
		}
		if err := st.apply(s, t.Chat, e); err != nil {
			return err
		}
	}
	return nil
}

func (st *step) tickTurns() (err error) {
	for _, s := range st.sessions.All {
		if st.policy.Halted() == nil {
			err = errors.Join(err, st.applyAll(s, turn.Event{Kind: turn.Tick}, nil))
		}
	}
	return err
}

func (st *step) carryOut(s *session.Session, t turn.Turn, to store.Peer, effect turn.Effect) error {
	switch effect.Action {
	case turn.MarkBegun:
		return st.queue.MarkBegun(s, to.Key)
	case turn.Settle:
		st.tx.OnCommit(func() { st.typing.End(to.Address) })
		return st.queue.Settle(s, to.Key)
	case turn.Announce:
		return st.Outbox.Tell(st.tx, to, outbox.Notice{Plain: effect.Text, Cause: effect.Text})
	case turn.Report:
		return st.reportTrouble(to, effect.Text)
	case turn.SendResult:
		return st.sendResult(s, t, to, effect.Text)
	}
	label, err := st.label(s, to)
	if err != nil {
		return err
	}
	text := outbox.Disclaimed(label + effect.Text)
	letter := outbox.Letter{To: to, Purpose: store.Progress, Session: s.ID, Parts: []chat.Outgoing{outbox.Revision(outbox.ID(t.Line, 0), text)}}
	if effect.Action == turn.StartLine {
		letter.Call, letter.Parts = t.Line, []chat.Outgoing{{Kind: chat.Text, Text: text}}
	}
	_, err = st.Outbox.Post(st.tx, letter)
	return err
}

func (st *step) reportTrouble(to store.Peer, cause string) error {
	return st.Outbox.Tell(st.tx, to, outbox.Notice{Plain: "⚠️ Claude could not answer yet.", Cause: "⚠️ " + cause, Urgent: true})
}

// sendResult sends a turn's last words, or has an admin asked about them. Even a trusted
// chat needs that yes if the turn also worked for someone else, whose answer they may be.
func (st *step) sendResult(s *session.Session, t turn.Turn, to store.Peer, markdown string) error {
	audience, err := st.Outbox.Audience(st.tx, to)
	if audience == access.Strangers {
		return err
	}
	label, err := st.label(s, to)
	if err != nil {
		return err
	}
	m := relay.Message{To: to.Address}
	if m.Parts, err = st.Outbox.ComposeMarkdown(label, markdown); err != nil {
		return err
	}
	servesOthers := func(other turn.Turn) bool { return !other.Chat.Is(t.Chat) && other.State != turn.Background }
	if s.Kind != session.Agent && audience != access.Admins && slices.ContainsFunc(s.Turns, servesOthers) {
		m.Why = "Claude was working for someone else at the same time."
	}
	var draft store.Prompt
	if t.NoTools {
		_, err = st.Outbox.Post(st.tx, outbox.Letter{To: to, Purpose: store.GuestAnswer, Parts: m.Parts, Session: s.ID})
	} else {
		_, draft, err = st.relay.Send(st.tx, relay.Asker{Name: s.Name, Session: s.ID}, m)
	}
	refused, isRefused := errors.AsType[*chat.Error](err)
	switch {
	case errors.As(err, new(*outbox.CapError)):
		return st.Outbox.WarnOfCap(st.tx, to) // the turn is over all the same
	case isRefused && !store.IsFault(err):
		return st.reportTrouble(to, "Claude's answer was not sent: "+refused.Message)
	case err != nil || t.NoTools:
		return err
	case draft.ID != 0:
		err = st.relay.TellOfDraft(st.tx, to)
	}
	return errors.Join(err, st.noteSpeaker(s, to, true))
}

// stop does /stop: it finds the turn that the chat began, else the session that the
// chat's next message would go to.
func (st *step) stop(o *order) (string, error) {
	in := o.in.Address
	s := st.sessions.Newest(func(s *session.Session) bool { return s.Turn(in).Live() })
	s = cmp.Or(s, st.sessions.Newest(func(s *session.Session) bool { return len(s.Turn(in).Tasks) > 0 }), o.to)
	switch {
	case s == nil:
		return "No session is running.", nil
	case s.Kind == session.Agent: // it answers, once that is true
		o.forward(s, "", true)
		return "", nil
	case s.HookKey == "":
		return "/stop needs the hooks, and they have not run in " + s.Name + ". To install them, run: whatsapp-channel setup", nil
	}
	pushes, err := st.queue.Take(s, func(d store.Delivery) bool { return d.Chat == o.in.Key && len(s.LiveTurns()) == 0 && s.Listening })
	if len(pushes)+len(s.LiveTurns())+len(s.Turn(in).Tasks) == 0 {
		return s.Name + " is not working on anything.", err
	}
	err = errors.Join(err, st.apply(s, in, turn.Event{Kind: turn.StopAsked}), st.relay.Stop(st.tx, s.ID))
	return "Stopping " + s.Name + " before its next step. A command that is already running will finish.", err
}
