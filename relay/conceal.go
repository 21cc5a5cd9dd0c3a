package relay

import (
	"regexp"
	"strings"
	"sync"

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

// Conceal returns the text of an admin's message as it may be archived and pushed:
// without a prompt that was forwarded or pasted into it, and without any code. A
// model that knew a code could ask for a yes to something harmless under it.
//
// It must not be given a guest's text, in which it would confirm guessed codes.
func Conceal(tx *store.Tx, m chat.Message) (string, error) {
	text := m.Text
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
