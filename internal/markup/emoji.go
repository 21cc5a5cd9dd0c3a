package markup

import (
	"regexp"
	"sync"

	"github.com/rivo/uniseg"
)

const (
	// A pictograph is a symbol, one of the few emoji that Unicode files elsewhere, or
	// anything in the emoji blocks, which takes in those newer than our tables.
	pictograph = `[\p{So}‼⁉ℹ↔⤴⤵◻-◾〰〽\x{1F000}-\x{1FAFF}]`
	figure     = pictograph + `[\x{1F3FB}-\x{1F3FF}]?\x{FE0F}?` // with its skin tone and its mark for colour
	// The longest sequences are a family of four and a kiss.
	sequence    = figure + `(?:\x{200D}` + figure + `){0,3}`
	keycap      = `[0-9#*]\x{FE0F}?\x{20E3}`
	countryFlag = `[\x{1F1E6}-\x{1F1FF}]{2}`
	// Tag characters cannot be seen, so they may spell only England, Scotland and Wales.
	taggedFlag = `\x{1F3F4}\x{E0067}\x{E0062}(?:\x{E0065}\x{E006E}\x{E0067}|\x{E0073}\x{E0063}\x{E0074}|\x{E0077}\x{E006C}\x{E0073})\x{E007F}`
)

var emojiShape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + sequence + `|` + keycap + `|` + countryFlag + `|` + taggedFlag + `)$`)
})

// IsEmoji reports whether text can be a reaction: one emoji, with nothing hidden in it.
func IsEmoji(text string) bool {
	return emojiShape().MatchString(text) && uniseg.GraphemeClusterCount(text) == 1
}
