package store

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"whatsapp-channel/internal/chat"
)

// The search index holds these tokens for a message:
//
//	=d or =g   it is in a direct chat, or in a group
//	#12        its chat
//	=image     its kind, unless that is text
//	@34        its sender
//	in         the head of each word: its first two characters
//	_invoice   each word that is longer than its head
//
// In a script without spaces, every character starts a head.
//
// FTS5 reads a whole token lazily, newest first, but answers a prefix by
// merging every match in the archive. Heads are what lets a search for a common
// prefix stop early; filters.go has the rest.
const (
	directToken = "=d"
	groupToken  = "=g"
	wordMark    = "_"
	headRunes   = 2
	// wordRunes keeps pasted keys and the like from bloating the index.
	wordRunes = 20
)

func chatToken(k Key) string   { return "#" + strconv.FormatInt(int64(k), 10) }
func senderToken(k Key) string { return "@" + strconv.FormatInt(int64(k), 10) }

func kindToken(k chat.Kind) string { return "=" + strings.ReplaceAll(string(k), "-", "_") }

// searchable returns the folded text that a message is found by.
func searchable(text, fileName string) string { return fold(text) + fold(fileName) }

func tokensOf(m Message) string {
	var b strings.Builder
	add := func(mark, token string) {
		b.WriteString(mark)
		b.WriteString(token)
		b.WriteByte(' ')
	}
	text := searchable(m.Text, m.media().Name)
	b.Grow(2*len(text) + 32)
	if m.Chat.IsGroup() {
		add("", groupToken)
	} else {
		add("", directToken)
	}
	add("", chatToken(m.ChatKey))
	add("", senderToken(m.SenderKey))
	if m.Kind != chat.Text && m.Kind != "" {
		add("", kindToken(m.Kind))
	}
	for word := range strings.FieldsSeq(text) {
		if classOfWord(word) == unspaced {
			for i := range word {
				add("", firstRunes(word[i:], headRunes))
			}
			continue
		}
		head := firstRunes(word, headRunes)
		add("", head)
		if head != word {
			add(wordMark, firstRunes(word, wordRunes))
		}
	}
	return b.String()
}

// index files a message under these tokens. FTS5 starts a new segment whenever
// rows do not ascend or another table is written, so bulk work sorts and
// groups its calls.
func (tx *Tx) index(row int64, tokens string) error {
	return tx.exec(`INSERT INTO search (rowid, tokens) VALUES (?, ?)`, row, tokens)
}

// unindex takes a message out from under these tokens. The index keeps no copy
// of them, so they must be the ones that it was given.
func (tx *Tx) unindex(row int64, tokens string) error {
	return tx.exec(`INSERT INTO search (search, rowid, tokens) VALUES ('delete', ?, ?)`, row, tokens)
}

// replaceToken moves every message from one token to another, and returns their rows.
func (tx *Tx) replaceToken(from, to string) ([]int64, error) {
	rows, err := tx.all(scalar[int64], `SELECT rowid FROM search(?) ORDER BY rowid`, quote(from))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if err := tx.unindex(row, from); err != nil {
			return nil, err
		}
		if err := tx.index(row, to); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// completions returns the tokens that start with prefix, unless there are more
// than limit.
func (tx *Tx) completions(prefix string, limit int) (tokens []string, ok bool, err error) {
	for from := prefix; len(tokens) <= limit; from = tokens[len(tokens)-1] + " " {
		// There is a row for each use of a token, so read a few and skip ahead.
		next, err := tx.all(scalar[string], `SELECT DISTINCT term FROM
			(SELECT term FROM search_tokens WHERE term >= ? AND term <= ? LIMIT 100) ORDER BY term`, from, prefix+string(utf8.MaxRune))
		if err != nil || len(next) == 0 {
			return tokens, err == nil, err
		}
		tokens = append(tokens, next...)
	}
	return nil, false, nil
}

// quote makes a token safe in an FTS5 query. Folded text holds no quotes.
func quote(token string) string { return `"` + token + `"` }

func anyOf(tokens ...string) string { return `("` + strings.Join(tokens, `" OR "`) + `")` }
