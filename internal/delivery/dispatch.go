package delivery

import (
	"fmt"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/store"
)

const (
	// LineLength is how many deliveries one step looks at in a chat.
	LineLength = 64
	// ShelfLife is how long an order is run without asking again.
	ShelfLife = time.Hour
	// albumQuiet is the gap after which an album is taken to be complete.
	albumQuiet = 800 * time.Millisecond
	// ResendTime is how long a sender's phone has to repeat what we could not decrypt.
	ResendTime = 10 * time.Second
)

// A loaded is a delivery with its message, as the archive has it now.
type loaded struct {
	store.Delivery
	m store.Message
}

// DispatchAll is Dispatch for every chat.
func (st *Step) DispatchAll() error { return each(st.Tx.ChatsAt(store.Queued))(st.Dispatch) }

// Dispatch pushes a chat's queued messages in order. One that has no taker is
// passed over; one that is not ready, or whose taker is full, holds up the rest.
func (st *Step) Dispatch(key store.Key) error {
	if st.Policy.Halted() != nil || st.Sessions.Newest((*session.Session).HasRoom) == nil {
		return nil
	}
	room, err := outbox.Room(st.Now, func(since time.Time) (int, error) { return st.Tx.GuestPushesSince(key, since) })
	if err != nil {
		return err
	}
	l := line{key, room <= 0}
	rest, err := st.Tx.Line(store.Line{Stage: store.Queued, Chat: key, After: st.passed[l], NoGuests: l.capped, Limit: LineLength})
	if len(rest) == 0 {
		if l.capped && err == nil { // or each message of a flood would walk past all before it
			st.passed[l], err = st.Tx.LastDelivery()
		}
		return err
	}
	route, err := st.Tx.Route(key)
	if err != nil {
		return err
	}
	for more := len(rest) == LineLength; len(rest) > 0; {
		taken, pushed, err := st.dispatchNext(l, &route, rest)
		if taken == 0 || err != nil {
			return err
		}
		if pushed.Role == chat.Guest && !pushed.NoReplyNeeded {
			if room--; room == 0 {
				st.WakeIn(0)
				return st.warnOfCap(pushed.m)
			}
		}
		if rest = rest[taken:]; len(rest) == 0 && more {
			st.WakeIn(0)
		}
	}
	return nil
}

func (st *Step) warnOfCap(m store.Message) error {
	return st.Out.Warn(st.Tx, "guest cap "+string(m.Chat.JID), st.Now.Add(-time.Hour),
		fmt.Sprintf("%s has reached the cap of %s. Further messages from guests there wait their turn.",
			markup.Line(m.ChatName+" "+m.Chat.String(), 80), outbox.CapText))
}

// dispatchNext deals with the first of a line, and returns how many that took care
// of: none if the line must wait, several for an album.
func (st *Step) dispatchNext(l line, route *store.Route, rest []store.Delivery) (taken int, pushed loaded, _ error) {
	d := rest[0]
	m, ok, err := st.Readmit(&d)
	if !ok {
		return 1, pushed, err
	}
	s, err := st.taker(*route, d, m)
	switch {
	case err != nil:
		return 0, pushed, err
	case endsWithSession(d) && d.Session != "" && st.Sessions.Find(d.Session) == nil:
		return 1, pushed, st.move(d, finish)
	case s == nil && d.Session != "" && !endsWithSession(d):
		d.Session = ""
		st.WakeIn(0)
		return 0, pushed, st.move(d, unpush)
	case s == nil, d.NoReplyNeeded && s.Kind == session.Pull && !s.Fetching(): // which may never call again
		st.passed[l] = d.ID
		return 1, pushed, nil
	case !s.HasRoom():
		return 0, pushed, nil
	case st.isStale(d):
		return 1, pushed, st.shelve(d)
	}
	all, err := st.gather(loaded{d, m}, rest)
	if len(all) == 0 {
		return 0, pushed, err
	}
	if err := st.push(s, all); err != nil || d.NoReplyNeeded {
		return len(all), all[0], err
	}
	was := *route
	if route.Told == toldAbsent {
		route.Told = ""
	}
	if st.Policy.IsSelf(m.Chat) && !d.Offered && d.SentAt.After(route.OpenUntil) {
		route.OpenFrom = st.Now
	}
	if *route != was {
		err = st.Tx.SaveRoute(*route)
	}
	return len(all), all[0], err
}

// taker returns the one session that a delivery is for, or nil if it must wait.
func (st *Step) taker(route store.Route, d store.Delivery, m store.Message) (*session.Session, error) {
	switch {
	case d.Session != "":
		return st.Sessions.Newest(func(s *session.Session) bool {
			return s.ID == d.Session && (d.NoReplyNeeded || st.Sessions.TakesMessages(s))
		}), nil
	case d.Kind == session.Command: // no other session could do it
		return st.Sessions.Newest(func(s *session.Session) bool { return s.Kind == session.Agent }), nil
	}
	quoted, _, err := outbox.Author(st.Tx, d.Chat, m.Target+m.ReplyTo)
	untrusted := d.Role == chat.Guest && !st.Policy.Trusts(m.Chat) && d.Kind != session.Outcome
	return st.Sessions.Choose(session.Wanted{Route: route, Project: d.Project, Quoted: quoted, UntrustedGuest: untrusted}), err
}

// gather returns what goes into one event, which for an album is all of it, or
// nothing if that is not ready yet.
func (st *Step) gather(first loaded, rest []store.Delivery) ([]loaded, error) {
	all := []loaded{first}
	var wait time.Duration
	if first.Kind == chat.Undecryptable {
		wait = ResendTime
	}
	if first.m.Album != "" && !first.NoReplyNeeded {
		wait = albumQuiet
		for _, d := range rest[1:] {
			m, _, err := st.messageOf(d)
			if err != nil {
				return nil, err
			}
			if m.Album != first.m.Album || d.Sender != first.Sender || d.NoReplyNeeded {
				wait = 0
				break
			}
			all = append(all, loaded{d, m})
		}
	}
	if slices.ContainsFunc(all, func(l loaded) bool { return !l.Prepared }) {
		st.Tx.OnCommit(func() { st.Prepare(rest) }) // until then, no other goroutine can read the message
		return nil, nil
	}
	if left := wait - st.Now.Sub(all[len(all)-1].MovedAt); wait > 0 && left > 0 {
		st.WakeIn(left)
		return nil, nil
	}
	return all, nil
}

// push hands a session one event.
func (st *Step) push(s *session.Session, all []loaded) error {
	event, err := st.eventOf(s, all)
	if err == nil && event.Guest.Name != "" {
		err = s.Process.Conversation(st.Dir).NoteGuest(st.Dir, event.Guest)
	}
	if err == nil && event.HasOutsider() {
		err = s.Process.Conversation(st.Dir).NoteOutsider(st.Dir)
	}
	if err != nil {
		return err
	}
	seq := s.Hand(event)
	for _, l := range all {
		on := push
		l.Session, l.Seq, l.PushedAt = s.ID, seq, st.Now
		if seq == 0 { // a call's result has no report of being written
			l.Pushes++
			if l.NoReplyNeeded {
				on = finish
			}
		}
		if err := st.move(l.Delivery, on); err != nil {
			return err
		}
		if !l.NoReplyNeeded && l.Row != 0 && st.Sessions.Listens(s) && st.Policy.ShowsSigns(l.m.Chat) {
			st.Tx.OnCommit(func() { st.Shown(l.m.Message) })
		}
	}
	st.Log.Debug("pushed", "chat", event.Chat, "id", event.ID, "session", s.Name)
	return nil
}
