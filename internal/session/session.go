// Package session knows who is attached, who listens, how far each stream has come,
// and which session a message is for.
//
// A step works on a copy of the [Table], which takes the original's place only once
// the step has committed. So memory never knows more than the database does.
package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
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

// AgentProject stands for the agent's project, since each of its chats has a folder of its own.
const AgentProject = "agent"

// A Profile is what a session says of itself.
type Profile struct {
	ID           string             `json:"id"`
	Kind         Kind               `json:"kind"`
	Project      string             `json:"project"`
	Listening    bool               `json:"listening"`            // it is known to have the channel on
	ChannelOff   string             `json:"channelOff,omitempty"` // why it has not, despite the flag
	ServesGuests bool               `json:"servesGuests,omitempty"`
	Process      claudecode.Process `json:"process,omitzero"`
	PID          int                `json:"pid"`
	Started      time.Time          `json:"started"`
}

// Saved is what the next holder needs to know of a session.
type Saved struct {
	Profile
	Name    string
	Written int64        // how far it has written its stream to its client
	HookKey string       `json:",omitempty"` // set once a hook has spoken for it
	Turns   []turn.Turn  `json:"turnList,omitempty"`
	Rules   []relay.Rule `json:",omitempty"` // those that an admin has said "always" to
	TypedAt time.Time    `json:",omitzero"`  // the last prompt at the desk
}

// A Session is a client of the hub. Its slices are shared with the copies of other
// steps, so they are replaced and never changed.
type Session struct {
	Saved
	stream
	Calls           claudecode.Calls
	LastHook        claudecode.Hook // of the main conversation
	LastLife        time.Time
	AnnouncesPushes bool // a hook has named one, so none begins a turn without
	Gone            bool
}

// ReadClientLog stops counting the session as listening if Claude Code has logged
// that it refused the channel.
func (s *Session) ReadClientLog() {
	for _, log := range claudecode.ChannelLogs(s.Process.Logs) {
		if log.Conversation != s.Process.First {
			continue
		}
		s.Process.Logs = "" // it says so only once
		if log.Skipped != "" {
			s.Listening, s.ChannelOff = false, "Claude Code has turned the channel off: "+markup.Line(log.Skipped, 200)
		}
		return
	}
}

// Turn returns the session's turn for a chat, or with the zero address the desk's.
func (s *Session) Turn(in chat.Address) turn.Turn {
	if i := s.turnIndex(in); i >= 0 {
		return s.Turns[i]
	}
	return turn.Turn{Chat: in}
}

func (s *Session) turnIndex(in chat.Address) int {
	return slices.IndexFunc(s.Turns, func(t turn.Turn) bool { return t.Chat == in || t.Chat.Is(in) })
}

// SetTurn replaces a turn, or drops one that is idle.
func (s *Session) SetTurn(t turn.Turn) {
	turns := slices.Clone(s.Turns)
	if i := s.turnIndex(t.Chat); i >= 0 {
		turns[i] = t
	} else {
		turns = append(turns, t)
	}
	s.Turns = slices.DeleteFunc(turns, func(t turn.Turn) bool { return t.State == turn.Idle })
}

// LiveTurns returns the turns that the model is at work on.
func (s *Session) LiveTurns() []turn.Turn {
	return slices.DeleteFunc(slices.Clone(s.Turns), func(t turn.Turn) bool { return !t.Live() })
}

// TurnOfTask returns the turn that left a background task running.
func (s *Session) TurnOfTask(id string) (turn.Turn, bool) {
	for _, t := range s.Turns {
		if slices.Contains(t.Tasks, id) {
			return t, true
		}
	}
	return turn.Turn{}, false
}

// IsAtDesk reports whether only the desk has asked for the work in hand, or for that
// of a subagent if one is given.
func (s *Session) IsAtDesk(subagent string) bool {
	turns := s.LiveTurns()
	if t, found := s.TurnOfTask(subagent); found {
		turns = []turn.Turn{t}
	}
	mayBePushed := s.Listening && s.TypedAt.IsZero()
	return !mayBePushed && !slices.ContainsFunc(turns, func(t turn.Turn) bool { return !t.Chat.IsZero() })
}

// HasRule reports whether a rule stands.
func (s *Session) HasRule(rule relay.Rule) bool {
	return slices.ContainsFunc(s.Rules, func(r relay.Rule) bool {
		return r.Key == rule.Key && r.Conversation == rule.Conversation && r.IsFor(rule.Thread)
	})
}

// DropRules ends the rules of a conversation that has ended.
func (s *Session) DropRules(in chat.Address) {
	s.Rules = slices.DeleteFunc(slices.Clone(s.Rules), func(r relay.Rule) bool { return r.IsFor(in) })
}

// IsAway reports whether the phone has taken over a session's desk.
func (t *Table) IsAway(s *Session) bool {
	return !t.Away.Chat.IsZero() && s.TypedAt.Before(t.Away.Since)
}

// A Table is the sessions at one moment, oldest first.
type Table struct {
	All  []*Session
	Away store.Away
	now  time.Time
}

// Load returns the last holder's sessions, so that their messages wait for them and
// do not go to whichever attaches first.
func Load(tx *store.Tx, now time.Time) (*Table, error) {
	saved, err := tx.Sessions[Saved]()
	if err != nil {
		return nil, err
	}
	t := &Table{now: now}
	t.Away, err = tx.Away()
	for _, s := range saved {
		t.add(&Session{Saved: s, LastLife: now, acked: s.Written})
	}
	return t, err
}

func (t *Table) add(s *Session) {
	t.All = append(t.All, s)
	slices.SortStableFunc(t.All, func(a, b *Session) int { return a.Started.Compare(b.Started) })
}

// Copy returns the table for a step to work on.
func (t *Table) Copy(now time.Time) *Table {
	next := &Table{All: make([]*Session, len(t.All)), Away: t.Away, now: now}
	for i, s := range t.All {
		next.All[i] = new(*s)
	}
	return next
}

// Save stores what has changed since the table was copied from before.
func (t *Table) Save(tx *store.Tx, before *Table) error {
	for _, s := range t.All {
		was := cmp.Or(before.Find(s.ID), &Session{})
		if s.Gone || reflect.DeepEqual(was.Saved, s.Saved) {
			continue
		}
		old, _ := json.Marshal(was.Saved) // it was stored as JSON
		if state, _ := json.Marshal(s.Saved); bytes.Equal(old, state) {
			continue
		}
		if err := tx.SaveSession(s.ID, s.Saved); err != nil {
			return err
		}
	}
	return nil
}

// Remove forgets a session that has ended.
func (t *Table) Remove(tx *store.Tx, s *Session) error {
	t.All = slices.DeleteFunc(slices.Clone(t.All), func(other *Session) bool { return other == s })
	return tx.DropSession(s.ID)
}

// Newest returns the newest session that fits, or nil.
func (t *Table) Newest(fits func(*Session) bool) *Session {
	for _, s := range slices.Backward(t.All) {
		if !s.Gone && fits(s) {
			return s
		}
	}
	return nil
}

// Find returns the session with this id, or nil.
func (t *Table) Find(id string) *Session {
	return t.Newest(func(s *Session) bool { return s.ID == id })
}

// OfHook returns the session of the Claude Code that ran a hook, or nil.
func (t *Table) OfHook(hook claudecode.Hook) *Session {
	return cmp.Or(
		t.Newest(func(s *Session) bool { return slices.Contains(s.Process.PIDs, hook.PID) }),
		t.Newest(func(s *Session) bool { return s.Process.First == hook.Conversation && hook.Conversation != "" }),
	)
}

// Folder returns a project's name for people.
func Folder(project string) string { return markup.Line(filepath.Base(project), 30) }

// freeName names a session after its folder, with a number if that is taken.
func (t *Table) freeName(p Profile) string {
	base := Folder(cmp.Or(p.Project, "remote"))
	name := base
	// A passing `claude -p` must not push the name of a lasting session aside.
	taken := func(s *Session) bool { return s.Name == name && (s.Kind == Pull) == (p.Kind == Pull) }
	for n := 2; t.Newest(taken) != nil; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}

// Status describes a session for people.
type Status struct {
	Name       string `json:"name"`
	Project    string `json:"project"`
	Kind       Kind   `json:"kind"`
	Listening  bool   `json:"listening"`
	Hooked     bool   `json:"hooked"`
	ChannelOff string `json:"channelOff,omitempty"`
	You        bool   `json:"you,omitempty"`
}

// InWords says whether messages reach the session. It follows the session's name.
func (s Status) InWords() string {
	switch {
	case s.Kind == Agent:
		return "answers when no other session can"
	case s.Kind == Pull:
		return "gets messages only when it asks for them"
	case s.Listening:
		return "gets your messages"
	case s.ChannelOff != "":
		return "gets no messages: " + s.ChannelOff
	}
	return "may not get your messages. It has to be started with: " + claudecode.LaunchLine
}

// Statuses describes the sessions as the one with this id sees them.
func (t *Table) Statuses(id string) []Status {
	list := []Status{}
	for _, s := range t.All {
		list = append(list, Status{s.Name, s.Project, s.Kind, t.Listens(s), s.HookKey != "", s.ChannelOff, s.ID == id})
	}
	return list
}
