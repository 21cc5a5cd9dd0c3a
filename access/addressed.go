package access

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"whatsapp-channel/internal/chat"
)

// callWord, at the start of a message, addresses it to Claude.
const callWord = "@claude"

// NeedsAddressing reports whether only some of a chat's messages are for Claude.
// On a second number, whatever is written in a direct chat is.
func (p *Policy) NeedsAddressing(c chat.Address) bool {
	return p.requireMention && (p.personal || c.IsGroup()) && !p.listening.Has(c)
}

// Calls reports whether a message's own words address it to Claude.
func (p *Policy) Calls(m chat.Message) bool {
	_, called := CutCall(m.Text)
	// On a personal number, a mention of the account is meant for its owner.
	return called || !p.personal && slices.ContainsFunc(m.Mentions, p.IsSelf)
}

// SpellCall returns m's text with @claude in place of a leading mention of Claude's
// own number, so that a command or a verdict can follow either.
func (p *Policy) SpellCall(m chat.Message) string {
	text := strings.TrimLeftFunc(m.Text, isBlank)
	if p.personal || !strings.HasPrefix(text, "@") {
		return m.Text
	}
	mentions := chat.MentionsIn(text)
	for _, who := range m.Mentions {
		if len(mentions) > 0 && p.IsSelf(who) && mentions[0].Is(who) && strings.HasPrefix(text, string(mentions[0])) {
			return callWord + text[len(mentions[0]):]
		}
	}
	return m.Text
}

func isBlank(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Cf) }

// CutCall returns text without its leading @claude, and whether it had one.
func CutCall(text string) (rest string, found bool) {
	rest = strings.TrimLeftFunc(text, isBlank)
	if len(rest) < len(callWord) || !strings.EqualFold(rest[:len(callWord)], callWord) {
		return text, false
	}
	rest = rest[len(callWord):]
	// @claudette is someone else, but Chinese or Thai follows without a space.
	if next, _ := utf8.DecodeRuneInString(rest); next == '_' || unicode.In(next, unicode.Latin, unicode.Digit) {
		return text, false
	}
	return strings.TrimSpace(rest), true
}

// Keeps reports whether anything of a chat may be archived. It goes by the last
// valid file, so that a slip of the pen loses no messages.
func (p *Policy) Keeps(c chat.Address) bool { return isChat(c) && p.kept.Has(c) }

// KeepsAll reports whether that goes for what is not addressed to Claude too, and
// for the chat's past. A personal number's direct chats are the owner's own.
func (p *Policy) KeepsAll(c chat.Address) bool {
	private := p.personal && p.requireMention && !c.IsGroup()
	return p.Keeps(c) && (!private || p.read.Has(c))
}
