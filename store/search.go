package store

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"whatsapp-channel/internal/chat"
)

const (
	// maxQueryRunes is ample for a sentence, and bounds the work of one search.
	maxQueryRunes = 256
	// fewChats is as many as are worth naming to the index from the start.
	fewChats = 8
	// closingMarks may follow a word without being part of it.
	closingMarks = `.,;:!?"')`
)

// A Query is a search. A message matches if each word of Text starts a word in
// it or in its file's name, ignoring case and accents. Words joined by
// punctuation must follow each other, and a + or # at the end is part of the word,
// as in C++. Text of punctuation alone matches nothing, and no Text matches all.
type Query struct {
	Text          string
	Kind          chat.Kind // any but chat.Text; empty is any at all
	Scope         chat.Scope
	Chat, From    Key // 0 is any
	Before, After Bound
	Limit         int // 20 if not given
}

// SearchStopped is the error of a search that has done as much work as one may.
// What it returns with it is all that matches from Row on.
type SearchStopped struct{ Row int64 }

// At returns the time that the search got back to.
func (s *SearchStopped) At() time.Time { return timeAt(s.Row >> seqBits) }

func (s *SearchStopped) Error() string { return "the search stopped at " + s.At().Format(time.RFC3339) }

// Search returns the newest messages that match, newest first. See SearchStopped.
func (tx *Tx) Search(q Query) ([]Message, error) {
	if utf8.RuneCountInString(q.Text) > maxQueryRunes {
		return nil, chat.Invalid.Errorf("the query is longer than %d characters. Search for a few of its words", maxQueryRunes)
	}
	filters, err := tx.textFilters(q.Text)
	if err != nil || len(filters) == 0 && q.Text != "" {
		return nil, err
	}
	place, possible, err := tx.scopeFilter(q)
	if err != nil || !possible {
		return nil, err
	}
	broad := len(place.asked) == 0 || (q.Scope.Direct || q.Kind != "") && q.Chat == 0 && q.From == 0
	if broad && len(filters) > 0 {
		// Nothing narrows the search yet, and the longest word is likeliest to.
		slices.MaxFunc(filters, func(a, b *filter) int { return a.length - b.length }).ask()
	}
	low, high := between(q.After, q.Before)
	rows, stoppedAt, err := tx.matchRows(append(filters, place), low, high, limitOr(q.Limit))
	if err != nil {
		return nil, err
	}
	var found []Message
	for _, row := range rows {
		m, ok, err := tx.MessageAt(row)
		if err != nil {
			return nil, err
		}
		if ok {
			found = append(found, m)
		}
	}
	if stoppedAt != 0 {
		return found, &SearchStopped{stoppedAt}
	}
	return found, nil
}

func (tx *Tx) textFilters(text string) (filters []*filter, err error) {
	for piece := range strings.FieldsSeq(text) {
		folded := fold(piece)
		if folded == "" {
			continue
		}
		sought, ending := searchPattern(folded), signedEnding(piece)
		c := &filter{
			holds: func(m candidate) bool {
				return strings.Contains(m.text, sought) && (ending == "" || strings.Contains(strings.ToLower(m.written), ending))
			},
			length: len(folded),
			cost:   completionCost,
		}
		words := strings.Fields(folded)
		for i, word := range words {
			c.addWord(word, i < len(words)-1 || ending != "")
		}
		if len(c.exact) == 0 && utf8.RuneCountInString(words[0]) <= shortPrefix {
			c.cost = shortCost
		}
		if err := tx.widenToMentions(c, piece); err != nil {
			return nil, err
		}
		filters = append(filters, c)
	}
	return filters, nil
}

// signedEnding returns the last letter and the signs of a name such as C++ or F#,
// in lower case. Without them it would be a prefix of half the archive.
func signedEnding(piece string) string {
	piece = strings.TrimRight(piece, closingMarks)
	word := strings.TrimRight(piece, "+#")
	last, size := utf8.DecodeLastRuneInString(word)
	if word == piece || classOf(last) != letter {
		return ""
	}
	return strings.ToLower(piece[len(word)-size:])
}

// addWord adds what the index knows of a word. One that is whole has something
// after it, and so is no prefix.
func (c *filter) addWord(word string, whole bool) {
	length, class := utf8.RuneCountInString(word), classOfWord(word)
	switch {
	case length < headRunes && class != symbol && !whole:
		c.prefixes = append(c.prefixes, word)
	case length <= headRunes:
		c.exact = append(c.exact, quote(word))
	case class == unspaced:
		for i := range word {
			if head := firstRunes(word[i:], headRunes); utf8.RuneCountInString(head) == headRunes {
				c.exact = append(c.exact, quote(head))
			}
		}
	case whole:
		c.exact = append(c.exact, quote(wordMark+firstRunes(word, wordRunes)))
	default:
		c.prefixes = append(c.prefixes, wordMark+firstRunes(word, wordRunes))
	}
}

// scopeFilter returns the filter for a query's scope, chat, sender and kind, and whether
// any message can satisfy it.
func (tx *Tx) scopeFilter(q Query) (c *filter, possible bool, err error) {
	c = &filter{holds: func(candidate) bool { return true }}
	if q.Kind != "" {
		c.asked = append(c.asked, quote(kindToken(q.Kind)))
	}
	if q.From != 0 {
		c.asked = append(c.asked, quote(senderToken(q.From)))
	}
	if q.Chat != 0 {
		c.asked = append(c.asked, quote(chatToken(q.Chat)))
		in, found, err := tx.one(scanPeer, selectPeers+`WHERE id = ?`, q.Chat)
		return c, found && q.Scope.Has(in.Address), err
	}
	if q.Scope.All {
		return c, true, nil
	}
	named, jids := inScope(chat.Scope{JIDs: q.Scope.JIDs})
	keys, err := tx.all(scalar[Key], `SELECT id FROM peers WHERE `+named+` AND last_row > 0 AND (NOT ?2 OR `+isGroup+`) ORDER BY id`,
		jids, q.Scope.Direct)
	var tokens []string
	for _, k := range keys {
		tokens = append(tokens, chatToken(k))
	}
	if q.Scope.Direct {
		tokens = append(tokens, directToken)
	}
	if q.Scope.Direct || len(keys) <= fewChats {
		c.asked = append(c.asked, anyOf(tokens...))
	} else {
		c.exact, c.cost = append(slices.Clone(c.asked), anyOf(tokens...)), tokenCost*len(tokens)
		c.holds = func(m candidate) bool {
			_, in := slices.BinarySearch(keys, m.chat)
			return in
		}
	}
	return c, len(tokens) > 0, err
}
