package waserver

import (
	"cmp"
	"time"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
)

// A Message is something that a phone decrypted from the client.
type Message struct {
	ID   string
	Chat types.JID // the group, or the LID of the person it was sent to
	Time time.Time
	// Text is the text, caption, new text of an edit, emoji of a reaction or
	// question of a poll.
	Text   string
	Proto  *waE2E.Message // without the wrapper for own devices
	Copies int            // how often its id had come when this value was made

	ReplyTo    string // the id of the message that it quotes
	EditOf     string
	ReactionTo string
	RevokeOf   string
	Mentions   []string
	Choices    []string      // of a poll
	Selectable int           // how many of those can be chosen
	Timer      time.Duration // after which it disappears
	File       *Attachment
}

func (s *Server) newMessage(id string, chat types.JID, body *waE2E.Message) *Message {
	inner := s.openReaction(chat, unwrap(body))
	m := &Message{
		ID: id, Chat: chat, Time: time.Now(), Text: textOf(inner), Proto: body, Copies: 1,
		ReactionTo: inner.GetReactionMessage().GetKey().GetID(),
		File:       s.attachment(inner),
	}
	if change := inner.GetProtocolMessage(); change.GetEditedMessage() != nil {
		m.EditOf, m.Text = change.GetKey().GetID(), textOf(unwrap(change.EditedMessage))
	} else if isRevoke(inner) {
		m.RevokeOf = change.GetKey().GetID()
	}
	for _, choice := range pollOf(inner).GetOptions() {
		m.Choices = append(m.Choices, choice.GetOptionName())
	}
	m.Selectable = cmp.Or(int(pollOf(inner).GetSelectableOptionsCount()), len(m.Choices))
	if part, field := contextField(inner); part != nil {
		info := part.Get(field).Message().Interface().(*waE2E.ContextInfo)
		m.ReplyTo, m.Mentions, m.Timer = info.GetStanzaID(), info.GetMentionedJID(), time.Duration(info.GetExpiration())*time.Second
	}
	return m
}

func unwrap(m *waE2E.Message) *waE2E.Message {
	wrapper := cmp.Or(m.GetEphemeralMessage(), m.GetDocumentWithCaptionMessage(), m.GetEditedMessage(),
		m.GetViewOnceMessage(), m.GetViewOnceMessageV2(), m.GetAssociatedChildMessage())
	if wrapper.GetMessage() == nil {
		return m
	}
	return unwrap(wrapper.Message)
}

func textOf(m *waE2E.Message) string {
	return cmp.Or(m.GetConversation(), m.GetExtendedTextMessage().GetText(),
		m.GetImageMessage().GetCaption(), m.GetVideoMessage().GetCaption(), m.GetDocumentMessage().GetCaption(),
		m.GetReactionMessage().GetText(), pollOf(m).GetName())
}

func pollOf(m *waE2E.Message) *waE2E.PollCreationMessage {
	return cmp.Or(m.GetPollCreationMessage(), m.GetPollCreationMessageV2(), m.GetPollCreationMessageV3())
}

// isRevoke checks for the key too, since REVOKE is the zero of its enum.
func isRevoke(m *waE2E.Message) bool {
	change := m.GetProtocolMessage()
	return change.GetKey() != nil && change.GetType() == waE2E.ProtocolMessage_REVOKE
}
