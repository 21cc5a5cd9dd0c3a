package markup

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A model reads by resemblance, so whatever looks like these counts as them.
const (
	openBrackets  = "<＜﹤‹〈\u2329⟨⧼❮❬❰˂ᐸ≺≮«《"
	closeBrackets = ">＞﹥›〉\u232a⟩⧽❯❭❱˃ᐳ≻≯»》"
	slashes       = `/／∕⁄⧸╱\`
	blankBraille  = '\u2800'
	quotes        = "\"'`＂＇“”„‟″"
)

// maxAttribute is ample for a name, and too short to hide a page of orders.
const maxAttribute = 200

// hostTags are the tags in which Claude Code, and not a sender, speaks to the
// model, by their letters alone.
var hostTags = [...]string{
	"channel", "system", "systemreminder", "systemmessage", "systemprompt", "human", "assistant",
	"tasknotification", "teammatemessage", "userpromptsubmithook",
	"commandname", "commandmessage", "commandargs",
	"localcommandstdout", "localcommandstderr", "localcommandcaveat",
	"bashinput", "bashstdout", "bashstderr",
	"functioncalls", "functionresults", "tooluse", "tooluseerror", "toolresult",
}

// longestTag is at least the length of every name in hostTags.
const longestTag = 20

// Inert returns text that can stand inside a <channel> tag without closing it,
// or opening it or another tag of Claude Code's. The bracket of such a tag
// becomes &lt;. All else is unchanged.
func Inert(text string) string {
	var b strings.Builder
	copied := 0
	for i, r := range text {
		if r != '<' && (r < utf8.RuneSelf || !strings.ContainsRune(openBrackets, r)) {
			continue
		}
		if name := i + utf8.RuneLen(r); namesHostTag(text[name:]) {
			b.WriteString(text[copied:i])
			b.WriteString("&lt;")
			copied = name
		}
	}
	if copied == 0 {
		return text
	}
	return b.String() + text[copied:]
}

// namesHostTag reports whether the text after a bracket reads as one of
// hostTags. It stops at the next bracket at the latest.
func namesHostTag(text string) bool {
	name := make([]byte, 0, longestTag)
	closes, matched := false, false
	for _, r := range text {
		letter := latin(r)
		switch {
		case matched && (closes || !isAlphanumeric(letter) && !strings.ContainsRune("._-", r)):
			return true
		case 'a' <= letter && letter <= 'z' && len(name) < longestTag:
			name = append(name, byte(letter))
			matched = slices.Contains(hostTags[:], string(name))
		case len(name) == 0 && strings.ContainsRune(slashes, r):
			closes = true
		case len(name) > 0 && unicode.In(r, unicode.Pd, unicode.Pc): // dashes and underscores
			matched = false
		case unicode.IsSpace(r) || isHidden(r) || unicode.IsMark(r) || r == blankBraille:
		default:
			return false
		}
	}
	return matched
}

// latin returns the small Latin letter that r looks like, else r.
func latin(r rune) rune {
	const (
		foreign = "асеһніјӏморѕтухαϲεηικνορτυıſ"
		native  = "acehhijlmopstyxacehiknoptuis"
	)
	switch {
	case r < utf8.RuneSelf:
		return unicode.ToLower(r)
	case '𝐀' <= r && r <= '𝚣': // thirteen styles, each A to Z and a to z
		return 'a' + (r-'𝐀')%26
	}
	r = unicode.ToLower(r)
	switch {
	case 'ａ' <= r && r <= 'ｚ':
		return 'a' + r - 'ａ'
	case 'ⓐ' <= r && r <= 'ⓩ':
		return 'a' + r - 'ⓐ'
	}
	if i := strings.IndexRune(foreign, r); i >= 0 {
		return rune(native[utf8.RuneCountInString(foreign[:i])])
	}
	return r
}

// Attribute returns text that can be the value of an attribute in that tag: one
// line of at most 200 characters, with ’ for quotes and round brackets for
// angle ones.
func Attribute(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune(quotes, r):
			return '’'
		case strings.ContainsRune(openBrackets, r):
			return '('
		case strings.ContainsRune(closeBrackets, r):
			return ')'
		}
		return r
	}, Line(text, maxAttribute))
}
