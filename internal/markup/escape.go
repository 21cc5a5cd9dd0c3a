package markup

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// gutter starts every line of a Literal. A notification shows no monospace, so
// the block alone would not tell these lines from ours.
const gutter = "│ "

// Literal shows untrusted text, such as a command that waits for approval, in a
// monospace block with a bar before each line. Backticks that could close the
// block become escapes, as does all that cannot be seen or that only looks like
// a space. Line breaks and tabs stay.
func Literal(text string) string {
	var b strings.Builder
	b.WriteString(reopening + gutter)
	var previous rune
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		char := text[i : i+size]
		switch {
		case strings.HasPrefix(text[i:], fence):
			size = len(text[i:]) - len(strings.TrimLeft(text[i:], "`"))
			b.WriteString(strings.Repeat(escape("`"), size))
		case r == '\n':
			b.WriteString("\n" + gutter)
		case r == '\t' || r == ' ' || r == emojiStyle && unicode.Is(unicode.So, previous):
			b.WriteString(char)
		case isHidden(r) || unicode.IsSpace(r) || !utf8.ValidString(char):
			b.WriteString(escape(char))
		default:
			b.WriteString(char)
		}
		previous = r
		i += size
	}
	b.WriteString(closing)
	return b.String()
}

// Line returns someone else's text as one line that cannot steer a terminal or
// pose as two rows. Each kind of line break shows as \n, and what cannot be
// seen as an escape, unless it shapes an emoji or a word. A result over limit
// characters is cut to end in …; 0 is no limit.
func Line(text string, limit int) string {
	if isPlain(text, limit) {
		return text
	}
	var b strings.Builder
	var previous rune
	length, beforeLimit := 0, 0
	for text != "" {
		shown, size := showNext(previous, text)
		b.WriteString(shown)
		length += utf8.RuneCountInString(shown)
		switch {
		case length < limit:
			beforeLimit = b.Len()
		case length > limit && limit > 0:
			return wholeGraphemes(b.String(), beforeLimit) + "…"
		}
		previous, _ = utf8.DecodeLastRuneInString(shown)
		text = text[size:]
	}
	return b.String()
}

// isPlain reports whether Line has nothing to do.
func isPlain(text string, limit int) bool {
	length := 0
	for _, r := range text {
		length++
		if (r < ' ' || r > '~') && (isHidden(r) || r == utf8.RuneError) || length > limit && limit > 0 {
			return false
		}
	}
	return true
}

// showNext returns how Line shows the start of text, and the bytes that took.
func showNext(previous rune, text string) (shown string, size int) {
	r, size := utf8.DecodeRuneInString(text)
	char := text[:size]
	switch r {
	case '\n', '\v', '\f', '\r', '\x1c', '\x1d', '\x1e', '\u0085', '\u2028', '\u2029':
		if strings.HasPrefix(text, "\r\n") {
			size++
		}
		return `\n`, size
	case '🏴':
		for _, flag := range taggedFlags {
			if strings.HasPrefix(text, flag) {
				return flag, len(flag)
			}
		}
	}
	if isHidden(r) && !shapes(r, previous) || !utf8.ValidString(char) {
		return escape(char), size
	}
	return char, size
}

const (
	nonJoiner  = '\u200c'
	joiner     = '\u200d'
	textStyle  = '\ufe0e'
	emojiStyle = '\ufe0f'
)

// taggedFlags are England, Scotland and Wales. Anywhere else, tag characters
// are a way to write what only a model can read.
var taggedFlags = [...]string{
	"🏴\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f",
	"🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
	"🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
}

// shapes reports whether the hidden rune r has a job after previous.
func shapes(r, previous rune) bool {
	switch r {
	case joiner, nonJoiner:
		return previous >= utf8.RuneSelf && (previous == emojiStyle || !isHidden(previous))
	case textStyle, emojiStyle:
		isKeycap := isDigit(previous) || previous == '#' || previous == '*'
		return isKeycap || previous >= utf8.RuneSelf && !isHidden(previous)
	}
	return false
}

// isHidden reports whether r has no shape of its own: controls, separators,
// bidi marks, zero-width characters and fillers.
func isHidden(r rune) bool {
	if r < '\u00ad' {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// escape spells out one rune, or one byte that is not UTF-8.
func escape(char string) string {
	r, _ := utf8.DecodeRuneInString(char)
	switch {
	case r == '\t':
		return `\t`
	case r == '\r':
		return `\r`
	case len(char) == 1:
		return fmt.Sprintf(`\x%02x`, char[0])
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return fmt.Sprintf(`\U%08x`, r)
}

// wholeGraphemes returns the graphemes of text that end within size bytes.
func wholeGraphemes(text string, size int) string {
	end := 0
	for g := uniseg.NewGraphemes(text); g.Next() && end+len(g.Str()) <= size; {
		end += len(g.Str())
	}
	return text[:end]
}

// Visible returns text for a document, in which nothing that cannot be seen is left
// to hide or reorder the rest. Line breaks and tabs stay.
func Visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && isHidden(r) {
			b.WriteString(escape(string(r)))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
