package grant

import (
	"strings"
	"testing"
)

// With fewer symbols in any place, or places that follow one another, a code would be easier to guess.
func TestCodesUseEverySymbolInEveryPlace(t *testing.T) {
	const draws, symbols = 5000, codeLetters + codeDigits
	codes := map[string]bool{}
	var seen [2 * codeHalf]map[rune]bool
	for place := range seen {
		seen[place] = map[rune]bool{}
	}
	for range draws {
		code := strings.ReplaceAll(randomCode(), "-", "")
		codes[code] = true
		for place, symbol := range code {
			seen[place][symbol] = true
		}
	}
	for place := range seen {
		if len(seen[place]) != len(symbols) {
			t.Errorf("place %d had %d of the %d symbols", place, len(seen[place]), len(symbols))
		}
	}
	if len(codes) < draws-2 { // one repeat comes by chance in about 15,000 runs
		t.Errorf("only %d of %d codes differ", len(codes), draws)
	}
}
