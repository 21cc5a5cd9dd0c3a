package markup

import (
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// longestEmoji, in bytes, holds two people with their skin tones and a heart.
const longestEmoji = 64

// IsEmoji reports whether text can be a reaction: one character that is no
// letter. That takes in emoji which are newer than our Unicode tables.
func IsEmoji(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(text)
	return last >= utf8.RuneSelf && !unicode.IsLetter(last) && len(text) <= longestEmoji && uniseg.GraphemeClusterCount(text) == 1
}
