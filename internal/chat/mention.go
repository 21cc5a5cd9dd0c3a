package chat

import (
	"regexp"
	"strings"
	"sync"
)

// mostMentions bounds the look-ups that one text can cause.
const mostMentions = 256

// mentionPattern matches a mention, but not within an e-mail address.
var mentionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\B@\+?\d{5,20}(@lid)?\b`) })

// A Mention is a place in a text that may name a person. On the wire it is @ and
// the digits of a number or a LID. People and models read and write it as @ and an
// address: @+15555550101, or @8812345@lid.
type Mention string

// Names returns the JIDs that it can stand for. The wire's form does not say which.
func (m Mention) Names() []JID {
	user := strings.TrimPrefix(string(m), "@")
	if number, ok := strings.CutPrefix(user, "+"); ok {
		return []JID{JID(number + "@" + NumberServer)}
	}
	if JID(user).IsLID() {
		return []JID{JID(user)}
	}
	return []JID{JID(user + "@" + LIDServer), JID(user + "@" + NumberServer)}
}

// Is reports whether it names this person.
func (m Mention) Is(a Address) bool {
	for _, name := range m.Names() {
		if name == a.JID || name == a.LID {
			return true
		}
	}
	return false
}

// ReplaceMentions returns text with what replace gives in place of each mention.
func ReplaceMentions(text string, replace func(Mention) string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	var b strings.Builder
	copied := 0
	for _, at := range mentionPattern().FindAllStringIndex(text, mostMentions) {
		b.WriteString(text[copied:at[0]])
		b.WriteString(replace(Mention(text[at[0]:at[1]])))
		copied = at[1]
	}
	return b.String() + text[copied:]
}

// MentionsIn returns the mentions in a text.
func MentionsIn(text string) (mentions []Mention) {
	ReplaceMentions(text, func(m Mention) string {
		mentions = append(mentions, m)
		return ""
	})
	return mentions
}
