package hub

import (
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

// maxPushes is the first push and two more. A message that outlives three
// sessions may be what ends them.
const maxPushes = 3

// endsWithSession reports whether a delivery is of no use to another session. A
// guest's edit needs an answer, but elsewhere it would pass for a second order.
func endsWithSession(d store.Delivery) bool { return d.Aside || d.Kind == chat.Edit }

// takeBackUnreceived queues again what the last holder pushed and the session
// never got. Nobody has seen it, so it carries no mark.
func (h *Hub) takeBackUnreceived(tx *store.Tx, s *session, received int64) error {
	if s.Turn != nil && s.Turn.Through > received {
		s.Turn = nil
	}
	pushed, err := tx.PushedTo(s.ID)
	for _, d := range pushed {
		if err == nil && d.Seq > received {
			if d.Seq = 0; !endsWithSession(d) {
				d.Session = ""
			}
			err = tx.Move(d, store.Queued)
		}
	}
	return err
}

// takeBack offers again whatever a session that has ended did not answer.
func (h *Hub) takeBack(tx *store.Tx, s *session) error {
	pushed, err := tx.PushedTo(s.ID)
	for _, d := range pushed {
		if err == nil {
			err = h.offerAgain(tx, s, d)
		}
	}
	return err
}

// reroute looks at the queue afresh, when a session may have begun to listen.
func (h *Hub) reroute(tx *store.Tx) error {
	if err := h.recallStrays(tx); err != nil {
		return err
	}
	clear(h.skip)
	return h.dispatchAll(tx)
}

// recallStrays takes back what went to a session on the off chance, once one that
// is known to listen would get it.
func (h *Hub) recallStrays(tx *store.Tx) error {
	if h.newest(h.listens) == nil {
		return nil
	}
	for _, s := range h.sessions {
		if s.Kind != Push || h.listens(s) || s.gone {
			continue
		}
		pushed, err := tx.PushedTo(s.ID)
		if err != nil {
			return err
		}
		for _, d := range pushed {
			route, err := tx.Route(d.Chat)
			if err != nil {
				return err
			}
			better := h.choose(route, store.Delivery{Project: d.Project}, "", false)
			if d.Seq > 0 && !endsWithSession(d) && better != nil && h.listens(better) {
				if err := h.offerAgain(tx, s, d); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (h *Hub) offerAgain(tx *store.Tx, from *session, d store.Delivery) error {
	if endsWithSession(d) {
		return tx.Move(d, store.Done)
	}
	// The agent marks a message seen before it acts, so this one it never began.
	if from.Kind != Agent {
		d.Offered = true
		if d.Seq > 0 && d.Seq <= from.acked {
			d.Pushes++
		}
		if from.Listening || d.Seq == 0 {
			d.Project = from.Project
		}
	}
	d.Session, d.Seq = "", 0
	clear(h.skip)
	if d.Offered && (d.Pushes >= maxPushes || h.now.Sub(d.FreshAt) > shelfLife) {
		return h.giveUp(tx, d)
	}
	return tx.Move(d, store.Queued)
}

// shelve deals with a queued delivery that is past its shelf life.
func (h *Hub) shelve(tx *store.Tx, d store.Delivery) error {
	switch {
	case d.Aside:
		return tx.Move(d, store.Done)
	case d.Offered:
		return h.giveUp(tx, d)
	}
	return h.hold(tx, d)
}

// giveUp stops offering a message, and tells its chat.
func (h *Hub) giveUp(tx *store.Tx, d store.Delivery) error {
	if err := tx.Move(d, store.Done); err != nil {
		return err
	}
	m, found, err := h.messageOf(tx, d)
	if !found {
		return err
	}
	h.log.Warn("given up", "chat", m.Chat, "id", m.ID, "pushes", d.Pushes)
	// One notice covers all that a session leaves behind in a chat.
	const together = 10 * time.Second
	if first, err := tx.FirstSince("given up "+string(m.Chat.JID), h.now.Add(-together)); !first {
		return err
	}
	quoted := "“" + markup.Line(m.Body(), 80) + "”"
	text := "Claude never answered " + quoted + ". It will not be offered again, and the same may go for what followed it. " +
		"It may be partly done: check, and send it again if you still want it."
	return h.tell(tx, d.Chat, text, text, quoted)
}
