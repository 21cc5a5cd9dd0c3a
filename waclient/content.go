package waclient

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"google.golang.org/protobuf/reflect/protoreflect"

	"whatsapp-channel/internal/chat"
)

// content is what an unwrapped message shows. It has no kind if it shows nothing.
type content struct {
	kind    chat.Kind
	text    string
	context *waE2E.ContextInfo
	file    attachment
}

// An attachment is any of the protobuf messages that carry a file.
type attachment interface {
	whatsmeow.DownloadableMessage
	GetMimetype() string
	GetFileLength() uint64
	GetContextInfo() *waE2E.ContextInfo
}

func contentOf(m *waE2E.Message) content {
	withFile := func(kind chat.Kind, caption string, file attachment) content {
		return content{kind, caption, file.GetContextInfo(), file}
	}
	video := cmp.Or(m.GetVideoMessage(), m.GetPtvMessage())
	poll := cmp.Or(m.GetPollCreationMessage(), m.GetPollCreationMessageV2(), m.GetPollCreationMessageV3(),
		m.GetPollCreationMessageV5(), m.GetPollCreationMessageV6())
	switch {
	case m == nil:
		return content{}
	case m.GetConversation() != "":
		return content{kind: chat.Text, text: m.GetConversation()}
	case m.ExtendedTextMessage != nil:
		return content{kind: chat.Text, text: m.ExtendedTextMessage.GetText(), context: m.ExtendedTextMessage.ContextInfo}
	case m.ImageMessage != nil:
		return withFile(chat.Image, m.ImageMessage.GetCaption(), m.ImageMessage)
	case video != nil:
		return withFile(chat.Video, video.GetCaption(), video)
	case m.AudioMessage.GetPTT():
		return withFile(chat.Voice, "", m.AudioMessage)
	case m.AudioMessage != nil:
		return withFile(chat.Audio, "", m.AudioMessage)
	case m.DocumentMessage != nil:
		return withFile(chat.Document, m.DocumentMessage.GetCaption(), m.DocumentMessage)
	case m.StickerMessage != nil:
		return withFile(chat.Sticker, "", m.StickerMessage)
	case m.LocationMessage != nil:
		l := m.LocationMessage
		text := lines(coordinates(l.GetDegreesLatitude(), l.GetDegreesLongitude()), l.GetName(), l.GetAddress(), l.GetComment())
		return content{kind: chat.Location, text: text, context: l.ContextInfo}
	case m.LiveLocationMessage != nil:
		l := m.LiveLocationMessage
		text := lines(coordinates(l.GetDegreesLatitude(), l.GetDegreesLongitude())+" (live)", l.GetCaption())
		return content{kind: chat.Location, text: text, context: l.ContextInfo}
	case m.ContactMessage != nil:
		return content{kind: chat.Contact, text: cards(m.ContactMessage), context: m.ContactMessage.ContextInfo}
	case m.ContactsArrayMessage != nil:
		return content{kind: chat.Contact, text: cards(m.ContactsArrayMessage.Contacts...), context: m.ContactsArrayMessage.ContextInfo}
	case poll != nil:
		parts := []string{poll.GetName()}
		for _, option := range poll.GetOptions() {
			parts = append(parts, "- "+option.GetOptionName())
		}
		return content{kind: chat.Poll, text: lines(parts...), context: poll.ContextInfo}
	}
	other := otherContent(m)
	if c := structured(m); other.kind != "" && (c.text != "" || c.file != nil) {
		c.context = other.context
		return c
	}
	return other
}

// otherContent stands in for a kind that we cannot show, newer ones included.
func otherContent(m *waE2E.Message) content {
	var c content
	m.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.Message() == nil {
			return true
		}
		switch v := value.Message().Interface().(type) {
		// A group stanza can raise two events with one id, the first with only a
		// key in it. None of these is a line in the chat on a phone either.
		case *waE2E.SenderKeyDistributionMessage, *waE2E.MessageContextInfo, *waE2E.AlbumMessage, *waE2E.ProtocolMessage,
			*waE2E.KeepInChatMessage, *waE2E.PinInChatMessage, *waE2E.StickerSyncRMRMessage, *waE2E.SecretEncryptedMessage,
			*waE2E.EncEventResponseMessage, *waE2E.GroupRootKeyShare, *waE2E.RootSecretDistributeMessage,
			*waE2E.MessageHistoryBundle, *waE2E.MessageHistoryNotice, *waE2E.StatusNotificationMessage:
		case interface{ GetContextInfo() *waE2E.ContextInfo }:
			c = content{kind: chat.Unsupported, context: v.GetContextInfo()}
		default:
			c.kind = chat.Unsupported
		}
		return true
	})
	if cmp.Or(m.StatusMentionMessage, m.GroupStatusMentionMessage, m.GroupStatusMessage, m.GroupStatusMessageV2) != nil {
		return content{} // a status post by another road
	}
	if len(m.ProtoReflect().GetUnknown()) > 0 && m.SenderKeyDistributionMessage == nil {
		c.kind = chat.Unsupported
	}
	return c
}

// coordinates are given to a tenth of a metre, more than any phone knows.
func coordinates(latitude, longitude float64) string {
	return fmt.Sprintf("%.6f, %.6f", latitude, longitude)
}

// cards returns a line for each contact, with the name and the numbers in its vCard.
func cards(contacts ...*waE2E.ContactMessage) string {
	var out []string
	for _, contact := range contacts {
		var numbers []string
		for line := range strings.Lines(contact.GetVcard()) {
			// For example: item1.TEL;waid=15555550101:+1 555-555-0101
			head, value, _ := strings.Cut(line, ":")
			name, _, _ := strings.Cut(head, ";")
			if strings.EqualFold(name[strings.LastIndex(name, ".")+1:], "TEL") {
				numbers = append(numbers, strings.TrimSpace(value))
			}
		}
		out = append(out, strings.TrimSpace(contact.GetDisplayName()+" "+strings.Join(numbers, ", ")))
	}
	return lines(out...)
}

// lines joins the parts that are not empty.
func lines(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}
