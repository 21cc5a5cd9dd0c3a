// Package turn follows one stretch of a model's work for one chat, and says what
// that chat is owed: progress, a result, or the reason why there is none.
//
// It is a pure function, [Apply]. Claude Code's hooks and the agent's back ends
// both speak to it in events, and the hub carries out the effects that it returns.
package turn

import (
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
)

// A State is where a turn stands.
type State string

// The states.
const (
	Idle       State = ""
	Working    State = "working"
	Waiting    State = "waiting"    // for an answer to a prompt or a dialog
	Stopping   State = "stopping"   // an admin sent /stop, and no denial has been delivered yet
	Ended      State = "ended"      // but another Stop hook may draw it out
	Background State = "background" // over, and its background tasks are not
)

// A Turn is a session's work for one chat. Work typed at the desk has no chat, and
// its effects go nowhere.
type Turn struct {
	Chat    chat.Address `json:"chat,omitzero"`
	State   State        `json:"state"`
	Began   time.Time    `json:"began"`
	NoTools bool         `json:"noTools,omitempty"` // it runs in the agent's thread for guests
	Replied bool         `json:"replied,omitempty"` // its last act was a reply or a reaction
	Notes   []string     `json:"notes,omitempty"`   // what the model wrote between tool calls
	Tasks   []string     `json:"tasks,omitempty"`   // the background tasks that it began
	Line    string       `json:"line,omitempty"`    // names its progress message
	LineAt  time.Time    `json:"lineAt,omitzero"`

	// The rest changes with every tool call, and is not worth a write to the disk.
	Doing   string `json:"-"`
	Wants   string `json:"-"` // what it waits for
	running []string
	active  time.Time
	warned  bool
	shown   string
	shownAt time.Time
}

// AgentTasks stands in Tasks for all that the agent's child has left running.
const AgentTasks = "agent"

// Live reports whether the model is at work on the turn.
func (t Turn) Live() bool { return slices.Contains(live, t.State) }

// A Kind is what has happened.
type Kind string

// The kinds of event.
const (
	Prompted    Kind = "prompted"     // a message, or a background task's result, reached the model
	ToolStarted Kind = "tool started" // Text says what it does
	ToolEnded   Kind = "tool ended"
	Wrote       Kind = "wrote"   // Text, between tool calls
	Replied     Kind = "replied" // or reacted, in the turn's chat
	Asked       Kind = "asked"   // Text says what for
	Answered    Kind = "answered"
	Blocked     Kind = "blocked" // at a dialog that only the terminal shows
	StopAsked   Kind = "stop asked"
	Stopped     Kind = "stopped"  // a denial was delivered, or the agent's child interrupted
	Finished    Kind = "finished" // Text is the last words
	Continued   Kind = "continued"
	Failed      Kind = "failed"      // Text is the cause
	Interrupted Kind = "interrupted" // at the computer
	Superseded  Kind = "superseded"  // another turn has begun in the session
	Died        Kind = "died"        // its session has ended; Text is the notice, if one is due
	Tick        Kind = "tick"
)

// Ends reports whether the model has stopped working.
func (k Kind) Ends() bool { return slices.Contains(ends, k) }

// A Use is how far a tool call goes.
type Use int

// The uses.
const (
	Acts   Use = iota // it may change something
	Reads             // it is safe to repeat
	Speaks            // a reply or reaction, which Replied reports
)

// An Event is one thing that happens to a turn.
type Event struct {
	Kind  Kind     `json:"kind"`
	Text  string   `json:"text,omitempty"`
	Call  string   `json:"call,omitempty"` // a tool call's id, or that of the task whose result has come
	Use   Use      `json:"use,omitempty"`
	Tasks []string `json:"tasks,omitempty"` // what is left running at the end
	// NoReplyNeeded and NoTools describe the message of Prompted.
	NoReplyNeeded bool `json:"-"`
	NoTools       bool `json:"-"`
}

var (
	live   = []State{Working, Waiting, Stopping}
	active = []State{Working, Waiting}
	over   = []State{Idle, Ended, Background}
	ends   = []Kind{Finished, Continued, Failed, Interrupted, Stopped}
)

// unchanged, in the table, leaves the state as it is.
const unchanged State = "unchanged"

// transitions is the life of a turn. The first row that fits applies, and an event
// that no row takes changes nothing.
var transitions = []struct {
	from []State
	on   []Kind
	to   State
	do   func(*Turn, Event, time.Time) []Effect
}{
	{over, []Kind{Prompted}, Working, begin},
	{active, []Kind{Prompted, ToolStarted, ToolEnded, Answered}, Working, work},
	{active, []Kind{Asked}, Waiting, wait},
	{[]State{Working}, []Kind{Blocked}, Waiting, reportDialog},
	{over, []Kind{StopAsked}, Stopping, begin},
	{active, []Kind{StopAsked}, Stopping, nil},
	{live, []Kind{Prompted, ToolStarted, ToolEnded, Wrote, Replied}, unchanged, work},
	{[]State{Working}, []Kind{Tick}, unchanged, showProgress},
	{live, ends, Ended, end},
	{[]State{Ended}, []Kind{Continued}, Ended, sendResult},
	{[]State{Ended}, []Kind{Superseded}, Background, nil},
	{slices.Concat(live, over), []Kind{Died}, Idle, die},
}

// Apply returns a turn as it is after an event, and what must be done about that.
func Apply(t Turn, e Event, now time.Time) (Turn, []Effect) {
	for _, row := range transitions {
		if !slices.Contains(row.from, t.State) || !slices.Contains(row.on, e.Kind) {
			continue
		}
		var effects []Effect
		if row.do != nil {
			effects = row.do(&t, e, now)
		}
		if row.to != unchanged {
			t.State = row.to
		}
		if t.State == Background && len(t.Tasks) == 0 {
			t.State = Idle
		}
		return t, effects
	}
	return t, nil
}
