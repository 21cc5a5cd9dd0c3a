package hub

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/proc"
	"whatsapp-channel/store"
)

// A Kind says how a session gets its messages.
type Kind string

// The kinds of session.
const (
	Push  Kind = "push"  // an interactive client, which may have the channel on
	Pull  Kind = "pull"  // it gets messages only from wait_for_messages
	Agent Kind = "agent" // the headless agent, which takes what nobody else does
)

// A Profile is what a session says of itself.
type Profile struct {
	ID           string             `json:"id"`
	Kind         Kind               `json:"kind"`
	Project      string             `json:"project"`
	Listening    bool               `json:"listening"`       // it is known to have the channel on
	Host         string             `json:"host,omitempty"`  // Claude Code's id for it, which hooks give
	Doubt        string             `json:"doubt,omitempty"` // why the channel may be off despite the flag
	Process      claudecode.Process `json:"process,omitzero"`
	ServesGuests bool               `json:"servesGuests,omitempty"` // an agent with a thread that has no tools
	PID          int                `json:"pid"`
	Started      time.Time          `json:"started"`
}

// A Cursor is how far a session has come in its stream.
type Cursor struct {
	Received int64 `json:"received"`
	Written  int64 `json:"written"` // to its client, in full
}

const (
	// Window is how many events may be on their way to a session. A client that
	// stops reading leaves the rest in the queue.
	Window = 256
	// grace is how long the sessions of the last holder have to attach again.
	grace = 3 * time.Second
	// writeDelay lets many completed writes share one commit.
	writeDelay = 50 * time.Millisecond
)

// A session is a client of the hub. Its exported fields are saved for the next holder.
type session struct {
	Profile
	Name    string
	Written int64
	Hooked  bool               // a hook has spoken for it
	Taken   int64              // pushes up to here belong to turns that are over
	Turn    *turn              `json:",omitempty"`
	Turns   map[chat.JID]*turn `json:",omitempty"` // an agent has one for each chat

	stream   chan Event // nil until it attaches
	sent     int64
	acked    int64   // Written, before it is saved
	pending  []Event // pushed in this step
	dirty    bool
	gone     bool
	lastLife time.Time
	puller
	hookState
}

// inherit takes on the last holder's sessions, so that their messages wait for
// them and do not go to whichever attaches first.
func (h *Hub) inherit(tx *store.Tx) (err error) {
	h.sessions, err = store.Sessions[*session](tx)
	for _, s := range h.sessions {
		s.lastLife, s.acked = h.now, s.Written
	}
	h.sortSessions()
	return err
}

func (h *Hub) sortSessions() {
	slices.SortStableFunc(h.sessions, func(a, b *session) int { return a.Started.Compare(b.Started) })
}

func (h *Hub) session(id string) *session {
	return h.newest(func(s *session) bool { return s.ID == id })
}

// newest returns the newest session that fits, or nil.
func (h *Hub) newest(fits func(*session) bool) *session {
	for _, s := range slices.Backward(h.sessions) {
		if !s.gone && fits(s) {
			return s
		}
	}
	return nil
}

// Attach starts a session's stream, or resumes it after a takeover.
func (h *Hub) Attach(p Profile, at Cursor) (<-chan Event, error) {
	stream := make(chan Event, Window)
	return stream, h.step(func(tx *store.Tx) error {
		if err := h.tendSessions(tx); err != nil {
			return err
		}
		s := h.session(p.ID)
		if s == nil {
			s = &session{Profile: p, Name: h.freeName(p), Taken: at.Received}
			h.sessions = append(h.sessions, s)
			h.sortSessions()
			h.log.Info("session started", "name", s.Name, "kind", s.Kind, "listening", s.Listening)
		} else if err := h.takeBackUnreceived(tx, s, at.Received); err != nil {
			return err
		}
		s.stream, s.sent, s.acked, s.lastLife, s.dirty = stream, at.Received, at.Written, h.now, true
		return h.reroute(tx)
	})
}

// freeName names a session after its folder, with a number if that is taken.
func (h *Hub) freeName(p Profile) string {
	if p.Project == AgentProject { // the agent and its children speak as one
		return AgentProject
	}
	base := folder(cmp.Or(p.Project, "remote"))
	name := base
	// A passing `claude -p` must not push the name of a lasting session aside.
	taken := func(s *session) bool { return s.Name == name && (s.Kind == Pull) == (p.Kind == Pull) }
	for n := 2; h.newest(taken) != nil; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}

// Detach ends the session that has this stream.
func (h *Hub) Detach(stream <-chan Event) error {
	h.mu.Lock()
	if s := h.newest(func(s *session) bool { return s.stream == stream }); s != nil {
		s.gone = true // outside the step: if that fails, the clock tries again
	}
	h.mu.Unlock()
	return h.step(h.tendSessions)
}

// Wrote records that a session has written its stream to its client, up to seq.
func (h *Hub) Wrote(id string, seq int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.session(id); s != nil {
		if s.sent-s.acked >= Window {
			h.wakeIn(0)
		}
		s.acked = max(s.acked, seq)
		h.wakeIn(writeDelay)
	}
}

// Alive records a sign of life from a session.
func (h *Hub) Alive(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.session(id); s != nil {
		s.lastLife = time.Now()
	}
}

// tendSessions ends the sessions that have gone.
func (h *Hub) tendSessions(tx *store.Tx) error {
	if err := h.recordWrites(tx); err != nil {
		return err
	}
	var ended []*session
	for _, s := range h.sessions {
		if s.stream == nil && !s.gone {
			s.gone = !proc.Alive(s.PID) || h.now.Sub(s.lastLife) > grace
			h.wakeIn(writeDelay)
		}
		if s.gone {
			ended = append(ended, s)
		}
	}
	for _, s := range ended {
		if err := errors.Join(h.takeBack(tx, s), h.dropPrompts(tx, s), h.cutTurns(tx, s), tx.DropSession(s.ID)); err != nil {
			return err
		}
		tx.OnCommit(func() {
			h.log.Info("session ended", "name", s.Name)
			h.sessions = slices.DeleteFunc(h.sessions, func(other *session) bool { return other == s })
		})
	}
	if len(ended) > 0 {
		clear(h.skip)
		h.wakeIn(0)
	}
	return nil
}

func (h *Hub) recordWrites(tx *store.Tx) error {
	for _, s := range h.sessions {
		if s.acked != s.Written {
			s.Written, s.dirty = s.acked, true
			if err := tx.FinishAsides(s.ID, s.Written); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Hub) saveSessions(tx *store.Tx) error {
	for _, s := range h.sessions {
		if s.dirty && !s.gone {
			if err := tx.SaveSession(s.ID, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasRoom reports whether the session can be handed an event now.
func (s *session) hasRoom() bool {
	if s.waiting {
		return s.size < batchSize
	}
	return s.Kind != Pull && s.stream != nil && s.sent-s.acked < Window
}

// hand gives the session an event, to be flushed when the step ends. It returns
// the event's place in the stream, or 0 if a waiting call takes it.
func (s *session) hand(e Event) int64 {
	if s.waiting {
		s.size += e.size()
	} else {
		s.sent++
		e.Seq = s.sent
	}
	s.pending = append(s.pending, e)
	return e.Seq
}

// flush sends on what a step has handed over, or takes it back if the step failed.
func (s *session) flush(committed bool) {
	for _, e := range s.pending {
		switch {
		case committed && e.Seq == 0:
			s.batch = append(s.batch, e)
			s.fetched.Fire()
		case committed:
			s.stream <- e // hasRoom has made sure that it fits
		case e.Seq > 0:
			s.sent--
		}
	}
	s.pending = nil
	s.dirty = s.dirty && !committed
}

// SessionStatus describes a session for people.
type SessionStatus struct {
	Name      string `json:"name"`
	Project   string `json:"project"`
	Kind      Kind   `json:"kind"`
	Listening bool   `json:"listening"`
	Hooked    bool   `json:"hooked"`
	Doubt     string `json:"doubt,omitempty"`
	You       bool   `json:"you,omitempty"`
}

// Sessions describes the sessions, oldest first, as the one with this id sees them.
func (h *Hub) Sessions(id string) []SessionStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.now = time.Now()
	list := []SessionStatus{}
	for _, s := range h.sessions {
		list = append(list, SessionStatus{s.Name, s.Project, s.Kind, h.listens(s), s.Hooked, s.Doubt, s.ID == id})
	}
	return list
}
