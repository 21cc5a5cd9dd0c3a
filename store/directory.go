package store

import (
	"encoding/json"
	"strings"
	"unicode"

	"whatsapp-channel/internal/chat"
)

const (
	// maxMatches is more candidates than anyone would choose among.
	maxMatches = 25
	// minDigits keeps a stray digit from matching every number.
	minDigits = 3
)

// isGroup is a condition on peers.
const isGroup = `coalesce(jid, '') GLOB '*@g.us'`

// jsonList encodes values for json_each, which lets one prepared statement
// take a list of any length.
func jsonList[T ~string | ~int64](values []T) string {
	encoded, _ := json.Marshal(append([]T{}, values...)) // strings and integers always encode
	return string(encoded)
}

// inScope returns a condition on peers, and the value of its parameter ?1.
func inScope(scope chat.Scope) (condition, jids string) {
	const listed = `id IN (SELECT p.id FROM json_each(?1) j CROSS JOIN peers p ON p.jid = j.value OR p.lid = j.value)`
	if scope.All {
		return `?1 = ''`, ""
	}
	var names []chat.JID
	for j, in := range scope.JIDs {
		if in {
			names = append(names, j)
		}
	}
	if scope.Direct {
		return `(NOT ` + isGroup + ` OR ` + listed + `)`, jsonList(names)
	}
	return listed, jsonList(names)
}

// A nameQuery is what someone typed to find a person or a group.
type nameQuery struct {
	folded string
	words  []string
	id     string // a JID, or digits if it looks like part of a number
}

func parseName(text string) nameQuery {
	text = firstRunes(text, maxQueryRunes)
	q := nameQuery{folded: fold(text)}
	q.words = strings.Fields(q.folded)
	if jid, err := chat.ParseJID(text); err == nil && strings.Contains(text, "@") {
		q.id = string(jid)
	} else if digits := strings.Join(q.words, ""); len(digits) >= minDigits && strings.TrimFunc(digits, unicode.IsDigit) == "" {
		q.id = digits
	}
	return q
}

// isNamed is the condition that a peer's name holds every word of a nameQuery,
// or that the id is its own or in its number. It takes nameQuery.args as ?2 to ?4.
// The longest word comes first and alone, since that turns most peers down cheaply.
const isNamed = `(?2 != '' AND instr(folded_name, ?2) AND NOT EXISTS (SELECT 1 FROM json_each(?3) WHERE NOT instr(folded_name, value))
	OR ?4 != '' AND (?4 IN (jid, lid) OR instr(jid, ?4) AND NOT ` + isGroup + `))`

// args returns the values of ?1 to ?4, and then more.
func (q nameQuery) args(jids string, more ...any) []any {
	var longest string
	for _, word := range q.words {
		if len(word) > len(longest) {
			longest = word
		}
	}
	return append([]any{jids, longest, jsonList(q.words), q.id}, more...)
}

// Match finds the peers in scope that a name may mean, ignoring case, accents
// and punctuation. Those in loose have only its words somewhere in their name,
// or its digits in their number. The likeliest come first, 25 at most.
func (tx *Tx) Match(name string, scope chat.Scope) (exact, loose []Peer, err error) {
	q := parseName(name)
	scoped, jids := inScope(scope)
	peers, err := tx.all(scanPeer, selectPeers+`WHERE `+isNamed+` AND `+scoped+`
		ORDER BY folded_name = ?5 DESC, instr(folded_name, ?5) > 0 DESC, name != '' DESC, last_row DESC, id LIMIT +?6`,
		q.args(jids, q.folded, maxMatches)...)
	for _, p := range peers {
		if fold(p.Name) == q.folded {
			exact = append(exact, p)
		} else {
			loose = append(loose, p)
		}
	}
	return exact, loose, err
}

// A ChatQuery selects chats.
type ChatQuery struct {
	Scope  chat.Scope
	Query  string // part of a name or number
	Unread bool   // only those with unread messages
	Before Bound  // only those whose newest message is earlier
	After  Bound  // or later
	Limit  int    // 20 if not given

	Part     Part
	Pressing []Key // groups that Part counts with the direct chats
}

// A Part is one of two halves of the chats. The zero Part is both.
type Part int

// The halves.
const (
	DirectOrPressing Part = iota + 1
	OtherGroups
)

// LastRow returns the Row of the chat's newest message, by which Chats sorts.
func (p Peer) LastRow() int64 { return p.lastRow }

// Chats returns chats that have messages, most recent first.
func (tx *Tx) Chats(q ChatQuery) ([]Peer, error) {
	scoped, jids := inScope(q.Scope)
	low, high := between(q.After, q.Before)
	return tx.all(scanPeer, selectPeers+`WHERE last_row > 0 AND last_row BETWEEN ?9 + 1 AND ?8 - 1 AND (unread > 0 OR NOT ?5) AND (?6 OR `+isNamed+`) AND `+scoped+`
		AND (?10 OR ?11 = (`+isGroup+` AND id NOT IN (SELECT value FROM json_each(?12))))
		ORDER BY last_row DESC LIMIT +?7`,
		parseName(q.Query).args(jids, q.Unread, q.Query == "", limitOr(q.Limit), high, low,
			q.Part == 0, q.Part == OtherGroups, jsonList(q.Pressing))...)
}

// Contacts returns, by name, the people who are in scope or in a group that
// is. The query may be empty, and the limit is 20 if not given.
func (tx *Tx) Contacts(query string, scope chat.Scope, limit int) ([]Peer, error) {
	scoped, jids := inScope(scope)
	return tx.all(scanPeer, selectPeers+`WHERE (?5 OR `+isNamed+`) AND NOT `+isGroup+`
		AND (`+scoped+` OR id IN (SELECT member FROM members WHERE chat IN (SELECT id FROM peers WHERE `+scoped+`)))
		ORDER BY folded_name = '', folded_name, id LIMIT +?6`,
		parseName(query).args(jids, query == "", limitOr(limit))...)
}

// Groups returns every known group, by name.
func (tx *Tx) Groups() ([]Peer, error) {
	return tx.all(scanPeer, selectPeers+`WHERE `+isGroup+` ORDER BY folded_name, id`)
}
