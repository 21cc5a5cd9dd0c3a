package session

import "time"

const (
	// Window is how many events may be on their way to a session. A client that
	// stops reading leaves the rest in the queue.
	Window = 256
	// batchSize stops a batch for wait_for_messages well short of what clients accept.
	batchSize = 20_000
)

// A Cursor is how far a session has come in its stream.
type Cursor struct {
	Received int64 `json:"received"`
	Written  int64 `json:"written"` // to its client, in full
}

// A stream is the way to a session: its pushes, or a call of wait_for_messages.
type stream struct {
	pushes      chan Event // nil until it attaches
	sent, acked int64
	pending     []Event // handed over in this step

	fetch     chan []Event
	fetchSize int
	fetchedAt time.Time
}

// Attach starts a session's stream, or resumes it after a takeover.
func (t *Table) Attach(p Profile, at Cursor, pushes chan Event) (_ *Session, isNew bool) {
	s := t.Find(p.ID)
	if isNew = s == nil; isNew {
		s = &Session{Profile: p, Name: t.freeName(p)}
		t.add(s)
	}
	s.stream, s.LastLife = stream{pushes: pushes, sent: at.Received, acked: at.Written}, t.now
	return s, isNew
}

// Attached reports whether the session has attached to this holder.
func (s *stream) Attached() bool { return s.pushes != nil }

// Has reports whether this is the session's stream.
func (s *stream) Has(pushes <-chan Event) bool { return s.pushes == pushes }

// Acked returns how far the session says it has written its stream to its client.
func (s *stream) Acked() int64 { return s.acked }

// Ack records that, and reports whether it makes room in a full window.
func (s *stream) Ack(seq int64) (wasFull bool) {
	wasFull = s.sent-s.acked >= Window
	s.acked = max(s.acked, seq)
	return wasFull
}

// Fetching reports whether the session is in a call of wait_for_messages.
func (s *stream) Fetching() bool { return s.fetch != nil }

// BeginFetch has the next events go to batch, all at once.
func (s *stream) BeginFetch(batch chan []Event) { s.fetch, s.fetchSize = batch, 0 }

// EndFetch ends that call, if it is the one that is open.
func (s *stream) EndFetch(batch chan []Event, now time.Time) {
	if s.fetch == batch {
		s.fetch, s.fetchedAt = nil, now
	}
}

// HasRoom reports whether the session can be handed an event now.
func (s *Session) HasRoom() bool {
	if s.Fetching() {
		return s.fetchSize < batchSize
	}
	return s.Kind != Pull && s.Attached() && s.sent-s.acked < Window
}

// Hand gives the session an event, to be flushed when the step commits. It returns
// the event's place in the stream, or 0 if a waiting call takes it.
func (s *stream) Hand(e Event) int64 {
	if s.Fetching() {
		s.fetchSize += len(e.Render().JSON())
	} else {
		s.sent++
		e.Seq = s.sent
	}
	s.pending = append(s.pending, e)
	return e.Seq
}

// Flush sends on what a step has handed over.
func (t *Table) Flush() {
	for _, s := range t.All {
		var batch []Event
		for _, e := range s.pending {
			if e.Seq == 0 {
				batch = append(batch, e)
			} else {
				s.pushes <- e // HasRoom has made sure that it fits
			}
		}
		s.pending = nil
		if batch != nil {
			s.fetch <- batch
			s.EndFetch(s.fetch, t.now)
		}
	}
}
