package waclient

import (
	"slices"
	"strings"
	"testing"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"google.golang.org/protobuf/reflect/protoreflect"

	"whatsapp-channel/internal/chat"
)

// decided says what becomes of each field of whatsmeow's message.
var decided = map[string]string{
	"shown": `conversation extendedTextMessage imageMessage videoMessage ptvMessage audioMessage documentMessage stickerMessage
		locationMessage liveLocationMessage contactMessage contactsArrayMessage pollCreationMessage pollCreationMessageV2
		pollCreationMessageV3 pollCreationMessageV5 pollCreationMessageV6 pollResultSnapshotMessage pollResultSnapshotMessageV3
		templateMessage highlyStructuredMessage interactiveMessage buttonsMessage listMessage placeholderMessage requestPhoneNumberMessage
		buttonsResponseMessage templateButtonReplyMessage listResponseMessage interactiveResponseMessage productMessage orderMessage
		invoiceMessage eventMessage eventInviteMessage scheduledCallCreationMessage groupInviteMessage newsletterAdminInviteMessage
		newsletterFollowerInviteMessageV2 requestPaymentMessage sendPaymentMessage declinePaymentRequestMessage cancelPaymentRequestMessage
		paymentInviteMessage paymentReminderMessage splitPaymentMessage stickerPackMessage musicMessage richResponseMessage callLogMesssage`,
	"unwrapped": `deviceSentMessage commentMessage viewOnceMessage viewOnceMessageV2 viewOnceMessageV2Extension ephemeralMessage editedMessage
		documentWithCaptionMessage lottieStickerMessage botInvokeMessage botForwardedMessage groupMentionedMessage associatedChildMessage
		spoilerMessage pollCreationMessageV4 questionMessage questionReplyMessage`,
	"no line": `senderKeyDistributionMessage fastRatchetKeySenderKeyDistributionMessage messageContextInfo albumMessage keepInChatMessage
		pinInChatMessage stickerSyncRmrMessage encEventResponseMessage groupRootKeyShare rootSecretDistributeMessage messageHistoryBundle
		messageHistoryNotice statusNotificationMessage statusMentionMessage groupStatusMentionMessage groupStatusMessage groupStatusMessageV2`,
	"kept as bytes": `call chat scheduledCallEditMessage bcallMessage eventCoverImage pollCreationOptionImageMessage statusAddYours
		limitSharingMessage botTaskMessage statusQuestionAnswerMessage questionResponseMessage statusQuotedMessage
		statusStickerInteractionMessage newsletterAdminProfileMessage conditionalRevealMessage pollAddOptionMessage
		newsletterAdminProfileStatusMessage splitPaymentUpdateMessage statusLinkPreviewMetadata botPlatformRegistrationSuccessMessage
		newsletterScheduledMessage`,
	// These need another message, and have tests of their own.
	"opened": `protocolMessage reactionMessage encReactionMessage pollUpdateMessage secretEncryptedMessage encCommentMessage`,
}

func TestEveryKindOfMessageIsDecided(t *testing.T) {
	fields := new(waE2E.Message).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field, m := fields.Get(i), new(waE2E.Message)
		fill(m.ProtoReflect(), field, 4)
		body, _, _ := unwrap(m)
		got := "shown"
		switch kind := contentOf(m).kind; {
		case body != m:
			got = "unwrapped"
		case kind == "":
			got = "no line"
		case kind == chat.Unsupported:
			got = "kept as bytes"
		}
		if !slices.Contains(strings.Fields(decided[got]+" "+decided["opened"]), string(field.Name())) {
			t.Errorf("%s is %q. Decide what a reader should see of it, and list it in decided", field.Name(), got)
		}
	}
}

// fill gives a field, and those within it, some text.
func fill(m protoreflect.Message, field protoreflect.FieldDescriptor, depth int) {
	var inner protoreflect.Message
	switch {
	case field.Kind() == protoreflect.StringKind && !field.IsList():
		m.Set(field, protoreflect.ValueOfString("words"))
		return
	case field.Message() == nil || field.IsMap() || depth == 0 || field.Name() == "contextInfo":
		return
	case field.IsList():
		inner = m.Mutable(field).List().AppendMutable().Message()
	default:
		inner = m.Mutable(field).Message()
	}
	if inner.Descriptor().Name() == "Message" {
		return
	}
	for i := range inner.Descriptor().Fields().Len() {
		fill(inner, inner.Descriptor().Fields().Get(i), depth-1)
	}
}
