package session

import (
	"cmp"
	"time"

	"whatsapp-channel/store"
)

// FetchLease is how long a client that fetches its messages still counts as
// listening after a call: it is probably working on what it got.
const FetchLease = 2 * time.Minute

// Listens reports whether a session is known to take messages.
func (t *Table) Listens(s *Session) bool {
	return s.Listening || s.Fetching() || s.Kind == Pull && t.now.Sub(s.fetchedAt) < FetchLease
}

// TakesMessages reports whether a session listens or may do so: the launch flag
// cannot always be seen.
func (t *Table) TakesMessages(s *Session) bool { return s.Kind == Push || t.Listens(s) }

// A Wanted is all that decides which session a message is for.
type Wanted struct {
	Route          store.Route
	Project        string // the only folder whose sessions may have it, since work may have begun there
	Quoted         string // the session whose message it quotes
	UntrustedGuest bool
}

// Choose returns the one session that a message is for, or nil if it must wait. It
// changes nothing.
func (t *Table) Choose(w Wanted) *Session {
	route := w.Route
	among := func(takes, fits func(*Session) bool) *Session {
		return t.Newest(func(s *Session) bool { return (w.Project == "" || s.Project == w.Project) && takes(s) && fits(s) })
	}
	withID := func(id string) func(*Session) bool { return func(s *Session) bool { return s.ID == id } }
	in := func(project string) func(*Session) bool { return func(s *Session) bool { return s.Project == project } }
	ofKind := func(kind Kind) func(*Session) bool { return func(s *Session) bool { return s.Kind == kind } }

	if route.Chosen != "" && w.Project == "" {
		return cmp.Or(
			among(t.Listens, withID(w.Quoted)),
			among(t.TakesMessages, withID(route.Chosen)),
			among(t.Listens, in(route.Project)),
			among(t.TakesMessages, in(route.Project)),
		)
	}
	return cmp.Or(
		among(t.Listens, func(s *Session) bool { return w.UntrustedGuest && s.ServesGuests }),
		among(t.Listens, withID(w.Quoted)),
		among(t.Listens, withID(route.Spoke)),
		among(t.Listens, func(s *Session) bool { return s.Kind == Agent && route.Label == AgentProject }), // it has been restarted
		among(t.Listens, func(s *Session) bool { return s.Kind == Push && s.Listening }),
		among(t.Listens, func(s *Session) bool { return s.Kind != Agent }), // one in wait_for_messages
		among(t.Listens, ofKind(Agent)),
		among(t.TakesMessages, ofKind(Push)),
	)
}
