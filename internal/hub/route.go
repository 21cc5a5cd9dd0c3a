package hub

import (
	"cmp"

	"whatsapp-channel/store"
)

// listens reports whether a session is known to take messages.
func (h *Hub) listens(s *session) bool {
	return s.Listening || s.waiting || s.Kind == Pull && h.now.Sub(s.pulledAt) < pullLease
}

// choose returns the one session that a delivery is for, or nil if it must wait.
// quoted is the session whose message it quotes, if any.
func (h *Hub) choose(route store.Route, d store.Delivery, quoted string, untrusted bool) *session {
	if d.Session != "" {
		return h.newest(func(s *session) bool { return s.ID == d.Session && (d.Aside || h.takesMessages(s)) })
	}
	if d.Kind == kindCommand { // no other session could do it
		return h.newest(func(s *session) bool { return s.Kind == Agent })
	}
	if agent := h.newest(func(s *session) bool { return s.ServesGuests }); agent != nil && untrusted && route.Chosen == "" && d.Project == "" && d.Kind != kindOutcome {
		return agent
	}
	// Work that may have been begun in one folder is not for another, nor for the agent.
	may := func(s *session) bool { return d.Project == "" || s.Project == d.Project && s.Kind != Agent }
	listening := func(s *session) bool { return may(s) && h.listens(s) }
	interactive := func(s *session) bool { return may(s) && s.Kind == Push }

	if s := h.session(quoted); s != nil && listening(s) {
		return s
	}
	if route.Chosen != "" && d.Project == "" {
		there := func(s *session) bool {
			return s.Project == route.Project && (s.Kind == Agent) == (route.Project == AgentProject)
		}
		return cmp.Or(
			h.newest(func(s *session) bool { return s.ID == route.Chosen && (listening(s) || interactive(s)) }),
			h.newest(func(s *session) bool { return there(s) && listening(s) }),
			h.newest(func(s *session) bool { return there(s) && interactive(s) }),
		)
	}
	return cmp.Or(
		h.newest(func(s *session) bool { return s.ID == route.Spoke && s.Kind != Agent && listening(s) }),
		h.newest(func(s *session) bool { return s.Kind != Agent && listening(s) }),
		h.newest(listening),   // the agent
		h.newest(interactive), // the launch flag cannot always be seen
	)
}

// taker is choose for a delivery whose message has been read.
func (h *Hub) taker(tx *store.Tx, route store.Route, d store.Delivery, m store.Message) (*session, error) {
	quoted, _, err := ourMessage(tx, d.Chat, m.Target+m.ReplyTo)
	return h.choose(route, d, quoted, h.forGuestThread(m.Message, d.Role)), err
}

// isTied reports whether a chat was given to this session with /use.
func (h *Hub) isTied(route store.Route, s *session) bool {
	return route.Chosen != "" && h.choose(route, store.Delivery{}, "", false) == s
}
