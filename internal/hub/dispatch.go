package hub

import (
	"fmt"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

const (
	// lineLength is how many deliveries one step looks at in a chat.
	lineLength = 64
	// shelfLife is how long an order is run without asking again.
	shelfLife = time.Hour
	// albumQuiet is the gap after which an album is taken to be complete.
	albumQuiet = 800 * time.Millisecond
	// resendTime is how long a sender's phone has to repeat what we could not decrypt.
	resendTime = 10 * time.Second
)

// A parcel is a delivery with its message, as the archive has it now.
type parcel struct {
	store.Delivery
	m store.Message
}

func (h *Hub) dispatchAll(tx *store.Tx) error {
	chats, err := tx.ChatsAt(store.Queued)
	for _, key := range chats {
		if err == nil {
			err = h.dispatch(tx, key)
		}
	}
	return err
}

// A queue is a chat's queued deliveries: all of them, or while its guests are at
// their cap, the admins' alone.
type queue struct {
	chat   store.Key
	capped bool
}

// dispatch pushes a chat's queued messages in order. One that has no taker is
// passed over; one that is not ready, or whose taker is full, holds up the rest.
func (h *Hub) dispatch(tx *store.Tx, key store.Key) error {
	if h.policy.Halted() != nil || h.newest((*session).hasRoom) == nil {
		return nil
	}
	q := queue{key, h.guests.Reached(key, h.now)}
	line, err := tx.Line(store.Line{Stage: store.Queued, Chat: key, After: h.skip[q], NoGuests: q.capped, Limit: lineLength})
	if err != nil {
		return err
	}
	if len(line) == 0 {
		if q.capped { // or each message of a flood would walk past all before it
			h.skip[q], err = tx.LastDelivery()
		}
		return err
	}
	route, err := tx.Route(key)
	if err != nil {
		return err
	}
	rest := line
	for len(rest) > 0 && q.capped == h.guests.Reached(key, h.now) {
		taken, err := h.dispatchNext(tx, q, &route, rest)
		if taken == 0 || err != nil {
			return err
		}
		rest = rest[taken:]
	}
	if len(line) == lineLength || len(rest) > 0 {
		h.wakeIn(0)
	}
	return nil
}

// dispatchNext deals with the first of a line, and returns how many that took
// care of: none if the line must wait, several for an album.
func (h *Hub) dispatchNext(tx *store.Tx, q queue, route *store.Route, line []store.Delivery) (int, error) {
	d := line[0]
	m, ok, err := h.readmit(tx, &d)
	if !ok {
		return 1, err
	}
	s, err := h.taker(tx, *route, d, m)
	switch {
	case err != nil:
		return 0, err
	case endsWithSession(d) && d.Session != "" && h.session(d.Session) == nil:
		return 1, tx.Move(d, store.Done)
	case s == nil && d.Session != "" && !endsWithSession(d): // it was for a session that takes no more
		d.Session = ""
		h.wakeIn(0)
		return 0, tx.Move(d, store.Queued)
	case s == nil, d.Aside && s.Kind == Pull && !s.waiting: // which may never call again
		h.skip[q] = d.ID
		return 1, nil
	case !s.hasRoom():
		return 0, nil
	case h.now.Sub(d.FreshAt) > shelfLife:
		return 1, h.shelve(tx, d)
	}
	parcels, err := h.gather(tx, parcel{d, m}, line)
	if len(parcels) == 0 {
		return 0, err
	}
	if d.Role == chat.Guest {
		h.guests.Count(d.Chat, h.now)
	}
	return len(parcels), h.push(tx, s, route, parcels)
}

// readmit reads a delivery's message and checks the sender's rights again. If
// the message has gone or is no longer admitted, the delivery is finished.
func (h *Hub) readmit(tx *store.Tx, d *store.Delivery) (m store.Message, ok bool, err error) {
	if m, ok, err = h.messageOf(tx, *d); err != nil {
		return m, false, err
	}
	if ok {
		verdict := h.policy.Admit(m.Message)
		if d.Role = verdict.Role; verdict.Allowed {
			return m, true, nil
		}
		h.log.Info("refused", "chat", m.Chat, "from", m.Sender, "why", verdict.Reason)
	}
	return m, false, tx.Move(*d, store.Done)
}

// messageOf returns a delivery's message, unless it was deleted or has disappeared.
func (h *Hub) messageOf(tx *store.Tx, d store.Delivery) (m store.Message, found bool, err error) {
	if d.Row != 0 {
		return tx.MessageAt(d.Row)
	}
	in, err := tx.Peer(d.Chat)
	if err != nil {
		return m, false, err
	}
	sender, err := tx.Peer(d.Sender)
	return store.Message{ChatKey: d.Chat, SenderKey: d.Sender, ChatName: in.Name, Message: chat.Message{
		ID: d.MessageID, Chat: in.Address, Sender: sender.Address, SenderName: sender.Name, FromMe: h.policy.IsSelf(sender.Address),
		Time: d.SentAt, Kind: d.Kind, Text: d.Note, Target: d.Target,
	}}, err == nil, err
}

// gather returns what goes into one event, which for an album is all of it, or
// nothing if that is not ready yet.
func (h *Hub) gather(tx *store.Tx, first parcel, line []store.Delivery) ([]parcel, error) {
	parcels := []parcel{first}
	var wait time.Duration
	if first.Kind == chat.Undecryptable {
		wait = resendTime
	}
	if first.m.Album != "" && !first.Aside {
		wait = albumQuiet
		for _, d := range line[1:] {
			m, _, err := h.messageOf(tx, d)
			if err != nil {
				return nil, err
			}
			if m.Album != first.m.Album || d.Sender != first.Sender || d.Aside {
				wait = 0
				break
			}
			parcels = append(parcels, parcel{d, m})
		}
	}
	ready := true
	for _, p := range parcels {
		ready = ready && p.Prepared
	}
	if !ready {
		tx.OnCommit(func() { h.prepare(line) }) // until then, no other goroutine can read the message
		return nil, nil
	}
	if left := wait - h.now.Sub(parcels[len(parcels)-1].MovedAt); wait > 0 && left > 0 {
		h.wakeIn(left)
		return nil, nil
	}
	return parcels, nil
}

// push hands a session one event.
func (h *Hub) push(tx *store.Tx, s *session, route *store.Route, parcels []parcel) error {
	event, err := h.eventOf(tx, parcels)
	if err != nil {
		return err
	}
	if event.Guest.Name != "" {
		if err := s.Process.Conversation(h.dir).NoteGuest(h.dir, event.Guest); err != nil {
			return err
		}
	}
	seq := s.hand(event)
	for _, p := range parcels {
		stage := store.Pushed
		if p.Session, p.Seq = s.ID, seq; seq == 0 {
			p.Pushes++
			if p.Aside {
				stage = store.Done
			}
		}
		if err := tx.Move(p.Delivery, stage); err != nil {
			return err
		}
		if !p.Aside && p.Row != 0 && h.listens(s) && h.mayShow(p.m.Chat) {
			tx.OnCommit(func() { h.signs.taken(p.m.Message) })
		}
	}
	first := parcels[0]
	h.log.Debug("pushed", "chat", first.m.Chat, "id", first.MessageID, "session", s.Name)
	if first.Aside {
		return nil
	}
	if first.Role == chat.Guest && h.guests.Reached(first.Chat, h.now) {
		text := fmt.Sprintf("%s has reached the cap of %s. Further messages from guests there wait their turn.",
			markup.Line(first.m.ChatName+" "+first.m.Chat.String(), 80), outbox.CapText)
		if err := h.out.Warn(tx, "guest cap "+string(first.m.Chat.JID), h.now.Add(-time.Hour), text); err != nil {
			return err
		}
	}
	if s.Kind == Push && s.Listening && s.Turn == nil && seq > 0 {
		first.Seq = seq
		if err := h.beginTurn(tx, s, []store.Delivery{first.Delivery}); err != nil {
			return err
		}
	}
	was := *route
	if route.Told == toldAbsent {
		route.Told = ""
	}
	if h.policy.IsSelf(first.m.Chat) && !first.Offered && first.SentAt.After(route.OpenUntil) {
		route.OpenFrom = h.now
	}
	if *route == was {
		return nil
	}
	return tx.SaveRoute(*route)
}

// mayShow reports whether a chat may see ticks, typing and notices. On a
// personal number, other people would take them for the owner's.
func (h *Hub) mayShow(in chat.Address) bool { return !h.policy.Personal() || h.policy.IsSelf(in) }
