package relay

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// What stands in an admin's message where it repeated a prompt or its code.
const (
	concealedCode   = "[code]"
	concealedPrompt = "(a prompt, which is not kept)"
)

var codeLike = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z]+`) })

// Conceal returns a message's text as it may be archived and pushed: an admin's is
// without a prompt that was forwarded or pasted into it, and without any code. A
// model that knew a code could ask for a yes to something harmless under it.
func Conceal(tx *store.Tx, policy *access.Policy, m chat.Message) (string, error) {
	text := m.Text
	if text == "" || !m.FromMe && !policy.IsAdminChat(m.Sender) { // in a guest's, it would confirm guessed codes
		return text, nil
	}
	for _, heading := range outbox.Headings {
		if before, _, found := strings.Cut(text, heading+" ["); found {
			text = before + concealedPrompt
		}
	}
	codes, err := tx.OpenCodes()
	if err != nil {
		return "", err
	}
	if code := parseVerdict(text).code; code != "" {
		if _, codes[code], err = tx.PromptByCode(code, m.Time); err != nil {
			return "", err
		}
	}
	if words := verdictWords(text); len(words) > 0 && len(words) <= 2 { // a code with one slip gives away the rest
		last := words[len(words)-1]
		codes[last] = codes[last] || slices.ContainsFunc(slices.Collect(maps.Keys(codes)), func(code string) bool { return codes[code] && isNearCode(last, code) })
	}
	if len(codes) == 0 {
		return text, nil
	}
	return codeLike().ReplaceAllStringFunc(text, func(word string) string {
		if codes[strings.ToLower(word)] {
			return concealedCode
		}
		return word
	}), nil
}

// IsPrompt reports whether a text begins as a prompt does.
func IsPrompt(text string) bool {
	for _, heading := range outbox.Headings {
		if strings.HasPrefix(text, heading+" [") {
			return true
		}
	}
	return false
}
