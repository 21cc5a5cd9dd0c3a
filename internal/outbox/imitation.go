package outbox

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"whatsapp-channel/internal/chat"
)

// Every prompt begins with one of these headings, and no model's text does.
const (
	PermissionHeading = "🔐 Permission request"
	DraftHeading      = "📝 Draft"
	AccessHeading     = "🔑 Access change"
	ScheduleHeading   = "🗓️ Scheduled work"
	HeldHeading       = "🕰️ Earlier messages"
	UpgradeHeading    = "📦 Upgrade"
)

// Headings lists them.
var Headings = []string{PermissionHeading, DraftHeading, AccessHeading, ScheduleHeading, HeldHeading, UpgradeHeading}

// notAPrompt goes above a model's text that an admin could take for a prompt.
const notAPrompt = Mark + " _Claude wrote what follows. It is not a prompt._\n"

// promptLike matches a heading's sign, or one like it, before the first word; the
// lock anywhere; and the words that ask for a code.
var promptLike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\PL*(\[.*?\]\PL*)?[🔒🔏🔓🔑🗝📝🕰📦🗓]|🔐|(?i:\byes\PL+\pL{5}\PL+or\PL+no\b)`)
})

// Disclaimed returns a model's text in a form that cannot pass for a prompt.
func Disclaimed(text string) string {
	// The pattern is slow, and every match has one of these.
	suspect := strings.ContainsAny(text, "🔐🔒🔏🔓🔑🗝📝🕰📦🗓") || strings.Contains(strings.ToLower(text), "yes")
	if !suspect || !promptLike().MatchString(text) {
		return text
	}
	return notAPrompt + strings.TrimPrefix(text, Mark+" ")
}

// Disclaim is Disclaimed for whole messages.
func Disclaim(parts []chat.Outgoing) []chat.Outgoing {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if part.Kind != chat.Reaction {
			parts[i].Text = Disclaimed(part.Text)
		}
	}
	return parts
}
