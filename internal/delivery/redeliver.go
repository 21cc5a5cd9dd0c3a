package delivery

import (
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/store"
)

// maxPushes is the first push and two more. A message that outlives three sessions
// may be what ends them.
const maxPushes = 3

// endsWithSession reports whether a delivery is of no use to another session. A
// guest's edit needs an answer, but elsewhere it would pass for a second order.
func endsWithSession(d store.Delivery) bool { return d.NoReplyNeeded || d.Kind == chat.Edit }

func (st *Step) isStale(d store.Delivery) bool { return st.Now.Sub(d.FreshAt) > ShelfLife }

// Resume queues again what the last holder pushed and the session never got. Nobody
// has seen it, so it carries no mark.
func (st *Step) Resume(s *session.Session, received int64) error {
	return each(st.Tx.HandedTo(s.ID))(func(d store.Delivery) error {
		if d.Seq <= received {
			return nil
		}
		d.Seq = 0
		if !endsWithSession(d) {
			d.Session = ""
		}
		return st.move(d, unpush)
	})
}

// RecordWrites finishes what needed only to be written to a session's client.
func (st *Step) RecordWrites(s *session.Session) error {
	if s.Written == s.Acked() {
		return nil
	}
	s.Written = s.Acked()
	return each(st.Tx.WrittenWithoutReply(s.ID, s.Written))(func(d store.Delivery) error { return st.move(d, finish) })
}

// TakeBack offers again whatever a session that has ended did not answer, and
// returns the chats of those that its model had been given.
func (st *Step) TakeBack(s *session.Session) (chats []chat.Address, _ error) {
	err := each(st.Tx.HandedTo(s.ID))(func(d store.Delivery) error {
		if d.Stage != store.Pushed && !endsWithSession(d) {
			in, err := st.Tx.Peer(d.Chat)
			if err != nil {
				return err
			}
			chats = append(chats, in.Address)
		}
		return st.offerAgain(s, d)
	})
	return chats, err
}

// Reroute looks at the queue afresh, when a session may have begun to listen.
func (st *Step) Reroute() error {
	if err := st.RecallStrays(); err != nil {
		return err
	}
	st.Reconsider()
	return st.DispatchAll()
}

// RecallStrays takes back what went to a session on the off chance, once one that is
// known to listen would get it.
func (st *Step) RecallStrays() error {
	if st.Sessions.Newest(st.Sessions.Listens) == nil {
		return nil
	}
	return each(st.Sessions.All, nil)(func(s *session.Session) error {
		if s.Kind != session.Push || st.Sessions.Listens(s) || s.Gone {
			return nil
		}
		return each(st.Tx.HandedTo(s.ID))(func(d store.Delivery) error {
			route, err := st.Tx.Route(d.Chat)
			better := st.Sessions.Choose(session.Wanted{Route: route, Project: d.Project})
			if d.Seq == 0 || endsWithSession(d) || better == nil || !st.Sessions.Listens(better) || err != nil {
				return err
			}
			return st.offerAgain(s, d)
		})
	})
}

func (st *Step) offerAgain(from *session.Session, d store.Delivery) error {
	if endsWithSession(d) {
		return st.move(d, finish)
	}
	// The agent claims a message before it acts, so this one it never began.
	if from.Kind != session.Agent {
		if from.Listening || d.Seq == 0 {
			d.Project = from.Project
		}
		if st.spend(from, &d) && d.Stage != store.Begun {
			return st.giveUp(d)
		}
	}
	d.Session, d.Seq = "", 0
	if err := st.move(d, unpush); err != nil || d.Stage != store.Begun {
		return err
	}
	return st.tellOfHeld(d.Chat, "held", "Claude's session ended while it worked on your message. It is taken up again only if an admin agrees.")
}

// spend counts a push that brought no answer, and reports whether it was the last.
func (st *Step) spend(s *session.Session, d *store.Delivery) (last bool) {
	d.Offered = true
	if d.Seq > 0 && d.Seq <= s.Acked() {
		d.Pushes++
	}
	return d.Pushes >= maxPushes || st.isStale(*d) || d.Kind == session.Scheduled // which nobody would see run twice
}

// HandAgain gives a session that calls wait_for_messages what it has not answered.
func (st *Step) HandAgain(s *session.Session) error {
	return each(st.Tx.HandedTo(s.ID))(func(d store.Delivery) error {
		if d.NoReplyNeeded || d.Stage != store.Pushed || !s.HasRoom() {
			return nil
		}
		if st.spend(s, &d) {
			return st.giveUp(d)
		}
		m, ok, err := st.Readmit(&d)
		if !ok {
			return err
		}
		return st.push(s, []loaded{{d, m}})
	})
}

// shelve deals with a queued delivery that is past its shelf life.
func (st *Step) shelve(d store.Delivery) error {
	switch {
	case d.NoReplyNeeded:
		return st.move(d, finish)
	case d.Offered:
		return st.giveUp(d)
	}
	if err := st.move(d, age); err != nil {
		return err
	}
	return st.tellOfHeld(d.Chat, "held",
		"Your message waited for over an hour, so it goes to Claude only if an admin agrees. One that you send now goes at once.")
}

// giveUp stops offering a message, and tells its chat.
func (st *Step) giveUp(d store.Delivery) error {
	if err := st.move(d, finish); err != nil {
		return err
	}
	m, found, err := st.messageOf(d)
	if !found {
		return err
	}
	st.Log.Warn("given up", "chat", m.Chat, "id", m.ID, "pushes", d.Pushes)
	// One notice covers all that a session leaves behind in a chat.
	const together = 10 * time.Second
	if first, err := st.Tx.FirstSince("given up "+string(m.Chat.JID), st.Now.Add(-together)); !first {
		return err
	}
	quoted := "“" + markup.Line(m.Body(), 80) + "”"
	text := "⚠️ Claude never answered " + quoted + ". Claude will not be given it again, and the same may go for what followed it. " +
		"It may be partly done: check, and send it again if you still want it."
	return st.tell(d.Chat, outbox.Notice{Plain: text, Cause: text, Borrowed: []string{quoted}})
}
