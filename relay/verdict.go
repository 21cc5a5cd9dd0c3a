package relay

import (
	"strings"

	"whatsapp-channel/access"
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

// A verdict is an answer to a prompt. One that is none has the outcome Pending.
type verdict struct {
	outcome store.Outcome
	code    string // empty if it points at its prompt otherwise
	always  bool
}

// parseVerdict reads a whole message of y, yes, always, n or no, with or without a
// code. Anything else, however like it, is no verdict.
func parseVerdict(text string) (v verdict) {
	if len(text) > longestVerdict {
		return verdict{}
	}
	text, _ = access.CutCall(text)
	// A phone's keyboard adds the full stop by itself.
	words := strings.Fields(strings.ToLower(strings.TrimRight(strings.TrimSpace(text), ".!")))
	if len(words) == 2 && isCode(words[1]) {
		v.code = words[1]
	} else if len(words) != 1 {
		return verdict{}
	}
	switch words[0] {
	case "y", "yes", "always":
		v.outcome, v.always = store.Allowed, words[0] == "always"
	case "n", "no":
		v.outcome = store.Denied
	default:
		return verdict{}
	}
	return v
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
