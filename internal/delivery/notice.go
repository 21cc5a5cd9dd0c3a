package delivery

import (
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/store"
)

const (
	// absentAfter gives a session that is starting or restarting time to attach.
	absentAfter = 2 * time.Second
	// retellAfter is when a new message deserves a notice that the chat has had before.
	retellAfter = time.Hour

	startOne = "\n```\n" + claudecode.LaunchLine + "\n```"
)

// The troubles that a chat can have been told of.
const (
	toldAbsent = "absent"
	toldSilent = "silent"
)

// ExplainSilence tells each chat whose message is getting nowhere, once for each
// stage at which it sticks.
func (st *Step) ExplainSilence() error {
	if st.Policy.Halted() != nil {
		return nil
	}
	if err := each(st.Tx.ChatsAt(store.Queued))(st.explainQueued); err != nil {
		return err
	}
	return each(st.Sessions.All, nil)(st.explainPushed)
}

func (st *Step) explainQueued(key store.Key) error {
	err := each(st.Tx.Line(store.Line{Stage: store.Queued, Chat: key, Limit: LineLength}))(func(d store.Delivery) error {
		if (d.Offered || d.NoReplyNeeded) && st.isStale(d) { // no session came back for it
			return st.shelve(d)
		}
		return nil
	})
	if err != nil {
		return err
	}
	d, found, err := st.Tx.FirstUntold(key)
	if !found || st.Now.Sub(d.MovedAt) <= absentAfter {
		return err
	}
	m, ok, err := st.Readmit(&d)
	if !ok {
		return err
	}
	route, err := st.Tx.Route(key)
	if err != nil {
		return err
	}
	if s, err := st.taker(route, d, m); s != nil || err != nil {
		return err
	}
	cause := "No Claude Code session is ready for messages. Your message is kept. Start one with:" + startOne
	switch {
	case d.Project != "":
		cause = "The session in " + session.Folder(d.Project) + " ended before it answered. " +
			"Your message is kept for an hour, for a new session in that folder. Start one with:" + startOne
	case route.Chosen != "":
		cause = "With /use you chose " + session.Folder(route.Project) + ", which has no session running. Your message is kept. " +
			"Start a session there, or pick another with /sessions and /use."
	}
	return st.tellOnce(d, toldAbsent, "Claude is not available right now. Your message is kept.", cause)
}

// explainPushed is for pushes that no turn has taken. Once one has, it does the telling.
func (st *Step) explainPushed(s *session.Session) error {
	// One without the channel may be hard at work at the desk, and hear nothing.
	busy := st.Now.Sub(s.LastLife) <= turn.SilentAfter && (s.Listening || s.Kind == session.Pull) && s.Kind != session.Agent
	if busy || s.Gone {
		return nil
	}
	told := map[store.Key]bool{}
	return each(st.Tx.UntoldPushes(s.ID, st.Now.Add(-turn.SilentAfter)))(func(d store.Delivery) error {
		if told[d.Chat] {
			return nil
		}
		m, ok, err := st.Readmit(&d)
		if !ok || s.Turn(m.Chat).Live() && s.Kind != session.Agent { // it joins its own chat's turn
			return err
		}
		told[d.Chat] = true
		return st.tellOnce(d, toldSilent, "Claude has not answered yet. Your message is kept.", whySilent(s, m.Chat))
	})
}

func whySilent(s *session.Session, in chat.Address) string {
	cause := "It may be busy with a long task, or waiting at a dialog in the terminal."
	switch {
	case s.Turn(in).Live():
		return "Your message is kept, and waits for the work before it. /status shows that work, and /stop ends it."
	case s.Kind == session.Agent:
		return "The agent is busy with other chats. Your message is kept, and waits its turn."
	case s.ChannelOff != "":
		cause = s.ChannelOff + "."
	case !s.Listening && s.Kind == session.Push:
		cause = "It was probably started without the channel. Start it with:" + startOne + "\nOr run whatsapp-channel doctor."
	case slices.ContainsFunc(s.Turns, func(t turn.Turn) bool { return t.State == turn.Waiting }):
		cause = "It is waiting for your answer: see /status."
	}
	return "No sign of life from " + s.Name + " for two minutes. Your message is kept. " + cause
}

// tellOnce tells the chat of a delivery that is stuck, unless this trouble is the
// last that it has heard of.
func (st *Step) tellOnce(d store.Delivery, trouble, plain, cause string) error {
	if err := st.Tx.MarkTold(d); err != nil {
		return err
	}
	route, err := st.Tx.Route(d.Chat)
	if err != nil || route.Told == trouble && st.Now.Sub(route.ToldAt) <= retellAfter {
		return err
	}
	route.Told, route.ToldAt = trouble, st.Now
	if err := st.Tx.SaveRoute(route); err != nil {
		return err
	}
	return st.tell(d.Chat, outbox.Notice{Plain: "⚠️ " + plain, Cause: "⚠️ " + cause})
}

func (st *Step) tell(key store.Key, n outbox.Notice) error {
	in, err := st.Tx.Peer(key)
	if err != nil {
		return err
	}
	return st.Out.Tell(st.Tx, in, n)
}
