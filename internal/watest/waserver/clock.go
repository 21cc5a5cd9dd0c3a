package waserver

import "time"

// SetClockAhead has logins and messages stamped this much later than the computer's
// clock says. To the client, that is its own clock being slow.
func (s *Server) SetClockAhead(d time.Duration) {
	defer s.lock().unlock()
	s.faults.clockAhead = d
}

func (s *Server) clock() time.Time { return time.Now().Add(s.faults.clockAhead) }
