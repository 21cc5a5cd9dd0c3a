// Package chat holds the values that every other package speaks in: addresses,
// messages, what the link reports, and the error codes that users see. It does
// no I/O and knows nothing of whatsmeow, SQL or MCP.
package chat

import "strings"

// A JID is one of WhatsApp's names for a person or group, without a device
// suffix: 15555550101@s.whatsapp.net, 8812345@lid or 1203630001@g.us.
type JID string

// The servers whose JIDs can be a chat. Status posts, newsletters and bots have
// others, and ParseJID refuses them.
const (
	NumberServer = "s.whatsapp.net"
	LIDServer    = "lid"
	GroupServer  = "g.us"
)

// User returns the part before the @.
func (j JID) User() string {
	user, _, _ := strings.Cut(string(j), "@")
	return user
}

func (j JID) on(server string) bool {
	_, s, _ := strings.Cut(string(j), "@")
	return s == server
}

// IsNumber reports whether j is a phone number.
func (j JID) IsNumber() bool { return j.on(NumberServer) }

// IsLID reports whether j is a hidden id, whose digits are no phone number.
func (j JID) IsLID() bool { return j.on(LIDServer) }

// IsGroup reports whether j is a group.
func (j JID) IsGroup() bool { return j.on(GroupServer) }

// An Address is one person or group under every name known for it.
type Address struct {
	// JID is the name that users see: the number, the group, or the LID of a
	// person whose number is unknown.
	JID JID `json:"jid"`
	// LID is a person's hidden id, when it is known.
	LID JID `json:"lid,omitempty"`
}

// AddressOf joins the names of one person or group, given in any order. Empty
// names are skipped.
func AddressOf(names ...JID) Address {
	var a Address
	for _, j := range names {
		switch {
		case j.IsLID():
			a.LID = j
		case j != "":
			a.JID = j
		}
	}
	if a.JID == "" {
		a.JID = a.LID
	}
	return a
}

// IsZero reports whether a names nobody.
func (a Address) IsZero() bool { return a.JID == "" }

// IsGroup reports whether a is a group.
func (a Address) IsGroup() bool { return a.JID.IsGroup() }

// Is reports whether a and b share a name.
func (a Address) Is(b Address) bool {
	return a.JID != "" && a.JID == b.JID || a.LID != "" && a.LID == b.LID
}

// String returns a as people write it: a number with its plus, else the JID.
func (a Address) String() string {
	if a.JID.IsNumber() {
		return "+" + a.JID.User()
	}
	return string(a.JID)
}

// A Scope is a set of chats, such as those that may be read. The zero Scope is
// empty.
type Scope struct {
	All    bool         // every chat
	Direct bool         // every chat that is not a group
	JIDs   map[JID]bool // these chats, under either name
}

// Has reports whether the chat is in the scope.
func (s Scope) Has(a Address) bool {
	return !a.IsZero() && (s.All || s.Direct && !a.IsGroup() || s.JIDs[a.JID] || s.JIDs[a.LID])
}
