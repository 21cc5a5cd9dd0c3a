package chat

import "time"

// A State is where the link to WhatsApp stands.
type State string

// The states, as `status --json` prints them.
const (
	Starting     State = "starting"     // the first connection is under way
	NeedsLogin   State = "needs-login"  // never linked, or unlinked from here
	Syncing      State = "syncing"      // connected, and history is arriving
	Ready        State = "ready"        // connected
	Recovering   State = "recovering"   // the connection was lost and is being retried
	Relinking    State = "relinking"    // a pairing is under way
	AuthFailure  State = "auth-failure" // logged out, banned or outdated
	Disconnected State = "disconnected" // replaced by another client, or nothing runs
)

// InWords is the state for a person to read.
func (s State) InWords() string {
	return map[State]string{
		Starting: "still connecting", NeedsLogin: "not linked", Syncing: "connected, and receiving past messages", Ready: "connected",
		Recovering: "not connected, and trying again", Relinking: "being linked", AuthFailure: "refused by WhatsApp", Disconnected: "not connected",
	}[s]
}

// A Cause says why the link is down, where retrying at once would not help.
type Cause string

// Each cause has its own advice and its own bound on retries.
const (
	Replaced  Cause = "replaced"
	LoggedOut Cause = "logged-out"
	Banned    Cause = "banned"
	Outdated  Cause = "outdated"
	Rejected  Cause = "rejected" // the login, for a reason that WhatsApp does not explain
	Storage   Cause = "storage"
)

// LinkStatus is what the link knows about itself.
type LinkStatus struct {
	State       State `json:"state"`
	Ready       bool  `json:"ready"` // messages can be sent and received
	SyncPercent int   `json:"syncPercent"`
	Linked      bool  `json:"linked"` // there are device keys
	// Account is the linked account, else the last one that was linked.
	Account       Address   `json:"account,omitzero"`
	Cause         Cause     `json:"cause,omitempty"`
	Advice        string    `json:"advice,omitempty"` // what happened and what to do
	RetryAt       time.Time `json:"retryAt,omitzero"`
	PhoneSeen     time.Time `json:"phoneSeen,omitzero"`
	Restricted    time.Time `json:"restrictedUntil,omitzero"` // no first messages to new contacts until then
	ClientVersion string    `json:"clientVersion,omitempty"`
	ClockAhead    int       `json:"clockAhead,omitempty"` // seconds by which the computer's clock is ahead of WhatsApp's
}

// An Update is news about one person or chat. Zero fields are unchanged, so an
// Update with only an Address says that its two names are one person.
type Update struct {
	Address  Address
	Name     string // from the address book, or a group's subject
	PushName string // as the person calls themselves
	Members  []Member
	Unread   *int
	Read     *Reading
	Flagged  bool // the account has marked the chat as unread
	Timer    *Timer
	Erased   *Erasure
}

// A Reading is how far the account has read a chat.
type Reading struct {
	IDs     []string  // up to the newest of these
	Through time.Time // else, if none of them is stored, all that is no later
}

// An Erasure is what the account has deleted from a chat on its own phone.
type Erasure struct {
	Through  time.Time // if the chat was cleared: all that is no later
	Messages []MessageKey
}

// A MessageKey names a message within its chat.
type MessageKey struct {
	ID     string
	Sender Address // zero if unknown
}

// A Member is one person in a group.
type Member struct {
	Address Address
	Name    string
	Admin   bool // of the group, which gives no rights here
}

// A Timer is a chat's setting for disappearing messages.
type Timer struct {
	After time.Duration // 0 is off
	SetAt time.Time
}

// History is a stretch of one chat's past, as the phone hands it over. It is
// never an order.
type History struct {
	Chat     Update
	Messages []Message // in any order
}
