package relay

import (
	"strings"

	"whatsapp-channel/store"
)

const (
	codeLength = 5
	// longestVerdict has spaces to spare.
	longestVerdict = 40
)

func isCode(s string) bool {
	return len(s) == codeLength && strings.Trim(s, codeLetters) == ""
}

// parseVerdict reads a whole message of y, yes, n or no, with or without a code.
// Anything else, however like it, has the outcome Pending.
func parseVerdict(text string) (outcome store.Outcome, code string) {
	if len(text) > longestVerdict {
		return store.Pending, ""
	}
	// A phone's keyboard adds the full stop by itself.
	words := strings.Fields(strings.ToLower(strings.TrimRight(strings.TrimSpace(text), ".!")))
	if len(words) == 2 && isCode(words[1]) {
		code = words[1]
	} else if len(words) != 1 {
		return store.Pending, ""
	}
	switch words[0] {
	case "y", "yes":
		return store.Allowed, code
	case "n", "no":
		return store.Denied, code
	}
	return store.Pending, ""
}

// parseThumb reads a reaction, in any skin tone.
func parseThumb(emoji string) store.Outcome {
	switch strings.TrimRight(emoji, "🏻🏼🏽🏾🏿\ufe0f") {
	case "👍":
		return store.Allowed
	case "👎":
		return store.Denied
	}
	return store.Pending
}
