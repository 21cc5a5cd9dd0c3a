package relay

import (
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/store"
)

const (
	codeLength = 5
	// longestVerdict has spaces to spare. Only a no with its reason is longer.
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
	reason  string // for a no
}

// verdictWords returns the words of a text that is short enough to be a verdict.
func verdictWords(text string) []string {
	if len(text) > longestVerdict {
		return nil
	}
	text, _ = access.CutCall(text)
	// A phone's keyboard adds the full stop by itself.
	return strings.Fields(strings.ToLower(strings.TrimRight(strings.TrimSpace(text), ".!")))
}

// noWithReason matches "no CODE REASON" and "no, REASON".
var noWithReason = pattern(`(?is)^\s*no?(?:\s+([a-km-z]{5})[\s,.:;—–-]+|\s*[,.:;—–]\s*|\s+-\s+)(\S.*)$`)

// parseVerdict reads a whole message of y, yes, always, n or no, with or without a
// code, or a no with a reason. Anything else, however like it, is no verdict.
func parseVerdict(text string) (v verdict) {
	words := verdictWords(text)
	if len(words) == 2 && isCode(words[1]) {
		v.code, words = words[1], words[:1]
	}
	switch strings.Join(words, " ") {
	case "y", "yes", "always":
		v.outcome, v.always = store.Allowed, words[0] == "always"
		return v
	case "n", "no":
		v.outcome = store.Denied
		return v
	}
	text, _ = access.CutCall(text)
	if match := noWithReason().FindStringSubmatch(text); match != nil {
		return verdict{outcome: store.Denied, code: strings.ToLower(match[1]), reason: strings.TrimSpace(match[2])}
	}
	return verdict{}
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
