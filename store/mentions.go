package store

import (
	"cmp"
	"strings"
	"unicode"

	"whatsapp-channel/internal/chat"
)

// longestShortName holds a name, and hardly an order.
const longestShortName = 24

// NameMentions returns m's text as it is read, with each mention as in
// "@+15555550101 (Ana)". The archive keeps the wire's form, since names and numbers
// are often learnt later. Only the chat's own people are named, unless the owner
// wrote it, or anyone could have the address book read out.
func (tx *Tx) NameMentions(m Message) (text string, err error) {
	text = chat.ReplaceMentions(m.Text, func(mention chat.Mention) string {
		who, inChat, failure := tx.Mentioned(m.ChatKey, mention)
		err = cmp.Or(err, failure)
		byOwner := m.FromMe && !m.Ours && m.Row != 0 // a quote without a row can claim any author
		if who.Key == 0 || !inChat && !byOwner {
			return string(mention)
		}
		return "@" + who.Address.String() + nameAfterMention(who)
	})
	return text, err
}

// Mentioned returns whom a mention names, if anyone, and whether they are in this chat.
func (tx *Tx) Mentioned(in Key, mention chat.Mention) (who Peer, inChat bool, err error) {
	for _, name := range mention.Names() {
		p, found, err := tx.Find(name)
		if err != nil {
			return Peer{}, false, err
		} else if !found {
			continue
		}
		_, isMember, err := tx.one(scalar[int64], `SELECT 1 FROM members WHERE chat = ? AND member = ?`, in, p.Key)
		if isMember || p.Key == in || err != nil {
			return p, err == nil, err
		}
		who = p
	}
	return who, false, nil
}

// widenToMentions lets the filter for someone's address, as NameMentions shows it,
// match both of the forms in which the wire mentions them.
func (tx *Tx) widenToMentions(c *filter, piece string) error {
	piece = "@" + strings.TrimPrefix(strings.TrimRight(piece, closingMarks), "@")
	mentions := chat.MentionsIn(piece)
	if len(mentions) != 1 || string(mentions[0]) != piece {
		return nil
	}
	who, _, err := tx.Mentioned(0, mentions[0])
	if who.Key == 0 {
		return err
	}
	number, lid := who.Address.JID.User(), cmp.Or(who.Address.LID, who.Address.JID).User()
	c.holds = func(m candidate) bool {
		return strings.Contains(m.text, " "+number) || strings.Contains(m.text, " "+lid)
	}
	c.exact, c.prefixes = []string{anyOf(wordMark+number, wordMark+lid)}, nil
	return nil
}

// nameAfterMention puts a name in brackets. One that its bearer chose has a ~.
func nameAfterMention(p Peer) string {
	switch name := ShortName(p.Name); {
	case name == "":
		return ""
	case p.Saved:
		return " (" + name + ")"
	default:
		return " (~" + name + ")"
	}
}

// ShortName keeps only a name's first letters, so that it cannot end its brackets
// or pass for a mention, a number, a tag or a command.
func ShortName(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		hidden := unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
		return hidden || !unicode.In(r, unicode.Letter, unicode.Mark) && r != '-' && r != '\''
	})
	letters := []rune(strings.Join(words, " "))
	return strings.TrimSpace(string(letters[:min(len(letters), longestShortName)]))
}
