package store

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A class says how a character takes part in words.
type class int

const (
	separator class = iota
	ignored         // accents and invisible characters
	letter          // of a script that puts spaces between words, or a digit
	unspaced        // of a script that does not: a word may start anywhere
	symbol          // an emoji or the like: a word by itself
)

// fold reduces text to its words, each after one space, without case or
// accents: "Café, it's 5€" becomes " cafe it s 5 €". So a folded query matches
// at the start of a word exactly if it is a substring.
//
// The search index is built from this. To change it takes a new format.
func fold(text string) string {
	var b strings.Builder
	b.Grow(len(text) + 1)
	last := separator
	for _, r := range norm.NFKD.String(text) {
		c := classOf(r)
		if c == ignored {
			continue
		}
		if c != separator {
			if c != last || c == symbol {
				b.WriteByte(' ')
			}
			writePlain(&b, r)
		}
		last = c
	}
	// Hangul syllables and voiced kana were taken apart along with the accents.
	return norm.NFC.String(b.String())
}

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return letter
	case r < utf8.RuneSelf, r == utf8.RuneError, r == '\u200b':
		return separator
	case r == 'ー', r == '\u3099', r == '\u309a': // the length and voicing marks of kana
		return unspaced
	case r == '\u0640', unicode.In(r, unicode.Inherited, unicode.Cf): // the first only stretches Arabic
		return ignored
	case unicode.Is(unicode.Mn, r) && unicode.In(r, unicode.Hebrew, unicode.Arabic):
		return ignored // vowel points, which most writers leave out
	case unicode.In(r, unicode.So, unicode.Sc):
		return symbol
	case !unicode.In(r, unicode.L, unicode.M, unicode.N):
		return separator
	case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return unspaced
	}
	return letter
}

// writePlain writes r in lower case. It also spells out the letters that
// people take for accented, though Unicode does not decompose them.
func writePlain(b *strings.Builder, r rune) {
	switch r = unicode.ToLower(unicode.ToUpper(r)); r {
	case 'ß':
		b.WriteString("ss")
	case 'æ':
		b.WriteString("ae")
	case 'œ':
		b.WriteString("oe")
	case 'ø':
		b.WriteByte('o')
	case 'ł':
		b.WriteByte('l')
	case 'đ':
		b.WriteByte('d')
	default:
		b.WriteRune(r)
	}
}

// classOfWord returns the class that all characters of a folded word share.
func classOfWord(word string) class {
	r, _ := utf8.DecodeRuneInString(word)
	return classOf(r)
}

// searchPattern returns what to look for in folded text to find a folded query at the
// start of a word.
func searchPattern(folded string) string {
	if rest := strings.TrimPrefix(folded, " "); classOfWord(rest) == unspaced {
		return rest
	}
	return folded
}

// firstRunes returns at most n characters from the start of s.
func firstRunes(s string, n int) string {
	for i := range s {
		if n == 0 {
			return s[:i]
		}
		n--
	}
	return s
}
