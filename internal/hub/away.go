package hub

import (
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/store"
)

// awayLine is how much of a turn's last words go to a chat that is away.
const awayLine = 600

// away does /away.
func (st *step) away(o *order) (string, error) {
	st.sessions.Away = store.Away{Chat: o.in.Address, Since: st.now}
	answer := "Each session's questions and results now come here, until you type in it or send /back."
	for _, s := range st.sessions.All {
		if s.Kind == session.Push && s.HookKey == "" {
			answer += "\n⚠️ " + s.Name + " may be left out, because its hooks have not run. To install them, run: whatsapp-channel setup"
		}
	}
	return answer, st.tx.SetAway(o.in.Key, st.now)
}

// back does /back.
func (st *step) back(*order) (string, error) {
	st.sessions.Away = store.Away{}
	return "Work begun at the computer no longer comes here.", st.tx.SetAway(0, time.Time{})
}

// tellAway gives the chat that is away the end of a turn that was begun at the desk.
func (st *step) tellAway(s *session.Session, effects []turn.Effect) error {
	// If that chat has joined the turn, it has the news already.
	if joined := s.Turn(st.sessions.Away.Chat).State; !st.sessions.IsAway(s) || joined != turn.Idle && joined != turn.Background {
		return nil
	}
	for _, effect := range effects {
		text, isNews := map[turn.Action]string{
			turn.SendResult: "✔️ " + s.Name + " has finished:\n" + markup.Lead(markup.Format(effect.Text), awayLine),
			turn.Report:     "⚠️ " + s.Name + ": " + effect.Text,
			turn.Announce:   s.Name + ": " + effect.Text,
		}[effect.Action]
		if !isNews {
			continue
		}
		chats, err := st.relay.ChatsFor(st.tx, st.sessions.Away.Chat)
		for _, to := range chats {
			line := chat.Outgoing{Kind: chat.Text, Text: outbox.Disclaimed(st.Outbox.Label("") + text)}
			if err == nil {
				_, err = st.Outbox.Post(st.tx, outbox.Letter{To: to, Purpose: store.AwayLine, Session: s.ID, Parts: []chat.Outgoing{line}})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// whyUnanswerable returns what to tell someone who has answered such a line, if its
// session cannot take a message. Another session would not know what it is about,
// but the agent can take up its conversation: if that runs, d is addressed to it.
func (st *step) whyUnanswerable(m chat.Message, d *store.Delivery) (string, error) {
	if m.ReplyTo == "" {
		return "", nil
	}
	line, _, err := st.tx.Send(m.ReplyTo)
	instead := " Your message was not passed on. To carry on from the phone, run this in its folder:\n```\nwhatsapp-channel claude --continue\n```"
	agent := st.sessions.Newest(func(s *session.Session) bool { return s.Kind == session.Agent && st.sessions.TakesMessages(s) })
	if agent != nil {
		instead += "\nOr continue it with the always-on agent: /projects, then /resume desk."
	}
	switch s := st.sessions.Find(line.Session); {
	case line.Purpose != store.AwayLine:
	case s == nil:
		return "That session has ended." + instead, err
	case !s.Listening && agent != nil && d.Role == chat.Admin:
		d.Session = agent.ID
	case !s.Listening:
		return s.Name + " can ask you things, but the way it was started it cannot get messages." + instead, err
	}
	return "", err
}
