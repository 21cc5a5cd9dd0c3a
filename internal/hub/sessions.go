package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/proc"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
)

const (
	// grace is how long the sessions of the last holder have to attach again.
	grace = 3 * time.Second
	// writeDelay lets many completed writes share one commit.
	writeDelay = 50 * time.Millisecond
	// logTime is how long after its start Claude Code may log that it has refused the channel.
	logTime = 15 * time.Second
)

// Attach starts a session's stream, or resumes it after a takeover.
func (h *Hub) Attach(p session.Profile, at session.Cursor) (<-chan session.Event, error) {
	stream := make(chan session.Event, session.Window)
	return stream, h.step(func(st *step) error {
		if err := st.tendSessions(); err != nil {
			return err
		}
		s, isNew := st.sessions.Attach(p, at, stream)
		if isNew {
			h.log.Info("session started", "name", s.Name, "kind", s.Kind, "listening", s.Listening)
		} else if err := st.queue.Resume(s, at.Received); err != nil {
			return err
		}
		for _, key := range p.Process.Keys() {
			if err := st.followUnheard(s, key); err != nil {
				return err
			}
		}
		return st.queue.Reroute()
	})
}

// outsideStep changes what a session's connection has shown, which is true whatever
// becomes of any transaction.
func (h *Hub) outsideStep(fits func(*session.Session) bool, change func(*session.Session)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.committed.Newest(fits); s != nil {
		change(s)
	}
}

func withID(id string) func(*session.Session) bool {
	return func(s *session.Session) bool { return s.ID == id }
}

// Detach ends the session that has this stream. If that fails, the clock tries again.
func (h *Hub) Detach(stream <-chan session.Event) error {
	h.outsideStep(func(s *session.Session) bool { return s.Has(stream) }, func(s *session.Session) { s.Gone = true })
	return h.step((*step).tendSessions)
}

// Wrote records that a session has written its stream to its client, up to seq.
func (h *Hub) Wrote(id string, seq int64) {
	h.outsideStep(withID(id), func(s *session.Session) {
		if s.Ack(seq) {
			h.wakeIn(0)
		}
		h.wakeIn(writeDelay)
	})
}

// Alive records a sign of life from a session.
func (h *Hub) Alive(id string) {
	h.outsideStep(withID(id), func(s *session.Session) { s.LastLife = time.Now() })
}

// Sessions describes the sessions, oldest first, as the one with this id sees them.
func (h *Hub) Sessions(id string) []session.Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.committed.Copy(time.Now()).Statuses(id)
}

// tendSessions ends the sessions that have gone, and finds those that cannot hear.
func (st *step) tendSessions() error {
	for _, s := range st.sessions.All {
		if err := st.queue.RecordWrites(s); err != nil {
			return err
		}
		if s.Listening && s.Process.Logs != "" && st.now.Sub(s.Started) < logTime {
			s.ReadClientLog()
		}
		if !s.Attached() && !s.Gone {
			s.Gone = !proc.Alive(s.PID) || st.now.Sub(s.LastLife) > grace
			st.wakeIn(writeDelay)
		}
		if s.Gone {
			if err := st.endSession(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (st *step) endSession(s *session.Session) error {
	offeredAgain, err := st.queue.TakeBack(s)
	if err != nil {
		return err
	}
	for _, t := range s.Turns {
		death := turn.Event{Kind: turn.Died, Text: fmt.Sprintf("The session (%s) was shut down while it worked on your message. "+
			"It may be partly done, so it is not run again. Send it again if you want that.", s.Name)}
		if slices.ContainsFunc(offeredAgain, t.Chat.Is) {
			death.Text = "" // the queue does the telling
		}
		if err := st.apply(s, t.Chat, death); err != nil {
			return err
		}
	}
	st.queue.Reconsider()
	st.wakeIn(0)
	st.tx.OnCommit(func() { st.log.Info("session ended", "name", s.Name) })
	return errors.Join(st.relay.EndSession(st.tx, s.ID), st.sessions.Remove(st.tx, s))
}

// Fetch returns a session's unanswered messages and those queued for it. If there
// are none it waits for one, at most as long as patience.
func (h *Hub) Fetch(ctx context.Context, c Caller, patience time.Duration) (events []session.Event, err error) {
	batch := make(chan []session.Event, 1)
	err = h.step(func(st *step) error {
		s := st.sessions.Find(c.Session)
		switch {
		case s == nil || s.Kind == session.Agent:
			return chat.Unavailable.Errorf("only an MCP session can wait for messages")
		case s.Fetching():
			return chat.Invalid.Errorf("this session is already waiting for messages. Use that call's result")
		case s.Process.First == "" && !s.Listening:
			s.Kind = session.Pull // not Claude Code, and it has now shown how it reads
		}
		s.BeginFetch(batch)
		if err := st.queue.HandAgain(s); err != nil {
			return err
		}
		return st.queue.Reroute()
	})
	if err != nil {
		return nil, err
	}
	select {
	case events = <-batch:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	h.outsideStep(withID(c.Session), func(s *session.Session) { s.EndFetch(batch, time.Now()) })
	if len(batch) > 0 {
		events = <-batch
	}
	return events, ctx.Err()
}
