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
	// A search reconsiders its plan after each sampleSize candidates, and asks
	// the index for more if under one in poorYield of them matched.
	sampleSize = 64
	poorYield  = 24
	// fewChats is as many as are worth naming to the index from the start.
	fewChats = 8
)

// A Query is a search. A message matches if each word of Text starts a word in
// it or in its file's name, ignoring case and accents. Words joined by
// punctuation must follow each other. Text of punctuation alone matches nothing.
type Query struct {
	Text          string
	Scope         chat.Scope
	Chat, From    Key // 0 is any
	Before, After Bound
	Limit         int // 20 if not given
}

// A candidate is a message that the index offers.
type candidate struct {
	row  int64
	chat Key
	text string // folded
}

// A clue is one thing that a message must satisfy. The index is asked for rough,
// which is cheap but lets other messages through, and holds decides. If too
// many fail, the index is asked for sharp too, whose cost grows with its matches
// in the whole archive: by then they are known to be few.
type clue struct {
	rough, sharp []string // FTS5 expressions, all of which must match
	holds        func(candidate) bool
	misses       int
}

// Search returns the newest messages that match, newest first.
func (tx *Tx) Search(q Query) ([]Message, error) {
	if utf8.RuneCountInString(q.Text) > maxQueryRunes {
		return nil, chat.Invalid.Errorf("the query is longer than %d characters. Search for a few of its words", maxQueryRunes)
	}
	clues := textClues(q.Text)
	if len(clues) == 0 {
		return nil, nil
	}
	place, possible, err := tx.placeClue(q)
	if err != nil || !possible {
		return nil, err
	}
	low, high := between(q.After, q.Before)
	rows, err := tx.follow(append(clues, place), low, high, limitOr(q.Limit))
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
	return found, nil
}

func textClues(text string) (clues []*clue) {
	for piece := range strings.FieldsSeq(text) {
		folded := fold(piece)
		if folded == "" {
			continue
		}
		sought := needle(folded)
		c := &clue{holds: func(m candidate) bool { return strings.Contains(m.text, sought) }}
		words := strings.Fields(folded)
		for i, word := range words {
			c.addWord(word, i < len(words)-1)
		}
		clues = append(clues, c)
	}
	return clues
}

// addWord adds what the index knows of a word. One that is whole has another
// after it, and so is no prefix.
func (c *clue) addWord(word string, whole bool) {
	length, class := utf8.RuneCountInString(word), classOfWord(word)
	switch {
	case length < headRunes && class != symbol && !whole:
		c.sharp = append(c.sharp, quote(word)+"*")
	case length <= headRunes:
		c.rough = append(c.rough, quote(word))
	case class == unspaced:
		for i := range word {
			if head := firstRunes(word[i:], headRunes); utf8.RuneCountInString(head) == headRunes {
				c.rough = append(c.rough, quote(head))
			}
		}
	case whole:
		c.rough = append(c.rough, quote(wordMark+firstRunes(word, wordRunes)))
	default:
		c.rough = append(c.rough, quote(firstRunes(word, headRunes)))
		c.sharp = append(c.sharp, quote(wordMark+firstRunes(word, wordRunes))+"*")
	}
}

// placeClue returns the clue for a query's scope, chat and sender, and whether
// any message can satisfy it.
func (tx *Tx) placeClue(q Query) (c *clue, possible bool, err error) {
	c = &clue{holds: func(candidate) bool { return true }}
	if q.From != 0 {
		c.rough = append(c.rough, quote(senderToken(q.From)))
	}
	if q.Chat != 0 {
		c.rough = append(c.rough, quote(chatToken(q.Chat)))
		in, found, err := one(tx, scanPeer, selectPeers+`WHERE id = ?`, q.Chat)
		return c, found && q.Scope.Has(in.Address), err
	}
	if q.Scope.All {
		return c, true, nil
	}
	named, jids := inScope(chat.Scope{JIDs: q.Scope.JIDs})
	keys, err := all(tx, scalar[Key], `SELECT id FROM peers WHERE `+named+` AND last_row > 0 AND (NOT ?2 OR `+isGroup+`) ORDER BY id`,
		jids, q.Scope.Direct)
	var tokens []string
	for _, k := range keys {
		tokens = append(tokens, chatToken(k))
	}
	if q.Scope.Direct {
		tokens = append(tokens, directToken)
	}
	if q.Scope.Direct || len(keys) <= fewChats {
		c.rough = append(c.rough, anyOf(tokens...))
	} else {
		c.sharp = []string{anyOf(tokens...)}
		c.holds = func(m candidate) bool {
			_, in := slices.BinarySearch(keys, m.chat)
			return in
		}
	}
	return c, len(tokens) > 0, err
}

func anyOf(tokens ...string) string { return `("` + strings.Join(tokens, `" OR "`) + `")` }

// follow returns the newest rows between low and high that satisfy every clue.
func (tx *Tx) follow(clues []*clue, low, high int64, limit int) (rows []int64, err error) {
	for replan := true; replan && err == nil; {
		replan = false
		seen, before := 0, len(rows)
		err = tx.each(func(s scanner) (bool, error) {
			m, err := scanCandidate(s)
			if err != nil {
				return false, err
			}
			high = m.row
			if satisfies(m, clues) {
				rows = append(rows, m.row)
			}
			if seen++; seen%sampleSize == 0 && (len(rows)-before)*poorYield < seen {
				replan = sharpen(clues)
			}
			return len(rows) < limit && !replan, nil
		}, `SELECT search.rowid, m.chat, m.text, m.media_name FROM search(?) CROSS JOIN messages m ON m.seq = `+seqOfMatch+`
			WHERE search.rowid > ? AND search.rowid < ? AND `+unexpired+` ORDER BY search.rowid DESC`,
			expression(clues), low, high, time.Now().Unix())
		replan = replan && len(rows) < limit
	}
	return rows, err
}

func scanCandidate(s scanner) (m candidate, err error) {
	var text, fileName string
	err = s.Scan(&m.row, (*int64)(&m.chat), &text, &fileName)
	m.text = searchable(text, fileName)
	return m, err
}

func satisfies(m candidate, clues []*clue) bool {
	ok := true
	for _, c := range clues {
		if !c.holds(m) {
			c.misses++
			ok = false
		}
	}
	return ok
}

// sharpen hands the index the clue that has failed most often, if one is left.
func sharpen(clues []*clue) bool {
	worst := &clue{}
	for _, c := range clues {
		if len(c.sharp) > 0 && c.misses > worst.misses {
			worst = c
		}
	}
	if worst.misses == 0 {
		return false
	}
	worst.rough, worst.sharp = append(worst.rough, worst.sharp...), nil
	for _, c := range clues {
		c.misses = 0
	}
	return true
}

func expression(clues []*clue) string {
	var terms []string
	for _, c := range clues {
		terms = append(terms, c.rough...)
	}
	if len(terms) == 0 {
		return anyOf(directToken, groupToken)
	}
	slices.Sort(terms)
	return strings.Join(slices.Compact(terms), " AND ")
}
