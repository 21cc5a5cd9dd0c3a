package waclient

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/chat"
)

const (
	// housekeeping is the one reason to drop a message that is not worth counting.
	housekeeping = "a message between the account's devices"
	// maxWrappers is twice what a real message has around its content.
	maxWrappers = 8
	// maxMentions is the size of the largest group.
	maxMentions = 1024
)

// A decoder turns whatsmeow's messages into ours.
type decoder struct {
	people directory
	client *whatsmeow.Client // for its secrets; it need not be connected
	log    *slog.Logger
	// counted reports whether a message that cannot be read is to stay out of the log.
	counted func(in, sender types.JID) bool
}

func (c *connection) decoder() decoder {
	return decoder{c.link.people, c.client, c.link.log, c.countInstead}
}

// envelope returns the part of a message that WhatsApp vouches for, or the reason
// that the message belongs in no chat.
func (d decoder) envelope(ctx context.Context, info *types.MessageInfo) (m chat.Message, unwanted string) {
	switch {
	case info.Category == "peer":
		return m, housekeeping
	case info.Chat == types.StatusBroadcastJID:
		return m, "a status post"
	case info.Chat.Server == types.NewsletterServer:
		return m, "a newsletter"
	case info.Chat.IsBot() || info.Sender.IsBot():
		return m, "a chat with a bot"
	}
	m = chat.Message{
		ID:         valid(info.ID),
		Sender:     d.people.address(ctx, info.Sender, info.SenderAlt),
		SenderName: pushName(info.PushName),
		Time:       info.Timestamp,
		FromMe:     d.people.isSelf(info.Sender),
		FromPhone:  d.people.isPhone(info.Sender),
	}
	if m.FromMe || info.Chat.Server == types.GroupServer {
		m.Chat = d.people.address(ctx, info.Chat, info.RecipientAlt)
	} else {
		m.Chat = m.Sender // also for a broadcast list, as the phone shows it
	}
	if m.ID == "" || m.Chat.IsZero() || m.Sender.IsZero() || m.Sender.IsGroup() {
		return chat.Message{}, "not in a chat with a person or group"
	}
	return m, ""
}

// fromPhone reads a message in the form in which the phone keeps it.
func (d decoder) fromPhone(in types.JID, web *waWeb.WebMessageInfo) (*events.Message, bool) {
	if call := missedCallIn(web); call != nil {
		web.Message = call
	}
	if web.GetMessage() == nil {
		return nil, false // a notice, such as that someone has joined
	}
	e, err := d.client.ParseWebMessage(in, web)
	if err != nil {
		return nil, false
	}
	e.Info.ID = web.GetKey().GetID() // whatsmeow gives an edit its target's
	if e.Info.IsFromMe && !d.people.isSelf(e.Info.Sender) {
		e.Info.Sender = wireJID(d.people.self) // written under an earlier number
	}
	return e, true
}

// decode adds the content of e to its envelope. The result has no Kind if there
// is nothing to show. The timer is the direct chat's, if the message tells it.
func (d decoder) decode(ctx context.Context, envelope chat.Message, e *events.Message) (m chat.Message, timer *chat.Timer) {
	// A sender can make whatsmeow panic, with a nonce of the wrong length for one.
	// Were that a failure to store, the message would block all others for ever.
	defer func() {
		if p := recover(); p != nil {
			if !d.counted(e.Info.Chat, e.Info.Sender) {
				d.log.Warn("cannot decode a message", "from", envelope.Sender.String(), "error", p)
			}
			m, timer = envelope, nil
			m.Kind = chat.Unsupported
		}
	}()
	m = envelope
	body, association, viewOnce := unwrap(e.RawMessage)
	if p := body.GetProtocolMessage(); p.GetType() == waE2E.ProtocolMessage_EPHEMERAL_SETTING {
		return m, timerOf(m, p.GetEphemeralExpiration(), m.Time.Unix())
	}
	c := d.open(ctx, &m, &events.Message{Info: e.Info, Message: body})
	if m.Kind == chat.Edit && m.Target == m.ID && e.SourceWebMsg != nil {
		// The phone keeps an edited message as an edit of itself.
		m.Kind, m.Target, m.Edited = "", "", true
	}
	m.Kind, m.Text, m.Target = cmp.Or(m.Kind, c.kind), valid(c.text), valid(m.Target)
	switch {
	case m.Kind == chat.Image && association.GetAssociationType() == waE2E.MessageAssociation_HD_IMAGE_DUAL_UPLOAD:
		hd := envelope
		hd.Target, hd.Media = valid(association.GetParentMessageKey().GetID()), describe(c, &e.Info.MessageSource, m)
		if hd.Target != "" {
			hd.Kind = chat.HDCopy
		}
		return hd, nil
	case m.Kind.IsChange() && m.Target == "", isCompanion(association, c.context):
		return envelope, nil
	case m.Kind.IsChange():
	case viewOnce && !m.Kind.IsStructured() && (c.file == nil || c.file.GetDirectPath() == ""):
		m.Kind = chat.ViewOnce
	case c.file != nil:
		m.Media = describe(c, &e.Info.MessageSource, m)
	case m.Kind == chat.Unsupported:
		m.Original = original(body)
	}
	if association.GetAssociationType() == waE2E.MessageAssociation_MEDIA_ALBUM {
		m.Album = valid(association.GetParentMessageKey().GetID())
	}
	d.annotate(ctx, &m, c.context)
	m.Quoted = d.quoted(ctx, m, e.Info.MessageSource, c.context)
	m.Timer = seconds(cmp.Or(c.context.GetExpiration(), e.SourceWebMsg.GetEphemeralDuration()))
	if set := c.context.GetEphemeralSettingTimestamp(); set > 0 && m.Timer > 0 && !m.Kind.IsChange() {
		timer = timerOf(m, c.context.GetExpiration(), set)
	}
	return m, timer
}

// annotate adds what the sender says around the content.
func (d decoder) annotate(ctx context.Context, m *chat.Message, info *waE2E.ContextInfo) {
	m.Forwarded = info.GetIsForwarded() || info.GetForwardingScore() > 0
	m.ReplyTo = cmp.Or(m.ReplyTo, valid(info.GetStanzaID()))
	mentioned := info.GetMentionedJID()
	for _, text := range mentioned[:min(len(mentioned), maxMentions)] {
		if a := d.people.address(ctx, parseJID(text)); !a.IsZero() {
			m.Mentions = append(m.Mentions, a)
		}
	}
}

// open returns the content of a message, decrypting it where it is sealed with
// another message's secret. For a change it sets m's Kind and Target.
func (d decoder) open(ctx context.Context, m *chat.Message, e *events.Message) content {
	var err error
	switch body := e.Message; {
	case body.GetProtocolMessage() != nil:
		switch p := body.GetProtocolMessage(); {
		case p.GetType() == waE2E.ProtocolMessage_MESSAGE_EDIT:
			return edit(m, p.GetKey().GetID(), body)
		case p.GetType() == waE2E.ProtocolMessage_REVOKE: // the zero value, so it counts only with a target
			m.Kind, m.Target = chat.Deletion, p.GetKey().GetID()
		}
	case body.GetReactionMessage() != nil:
		m.Kind, m.Target = chat.Reaction, body.GetReactionMessage().GetKey().GetID()
		return content{text: body.GetReactionMessage().GetText()}
	case body.GetEncReactionMessage() != nil:
		var reaction *waE2E.ReactionMessage
		if reaction, err = unseal(ctx, d.people, e, d.client.DecryptReaction); err == nil {
			m.Kind, m.Target = chat.Reaction, body.GetEncReactionMessage().GetTargetMessageKey().GetID()
			return content{text: reaction.GetText()}
		}
	case body.GetPollUpdateMessage() != nil:
		var vote *waE2E.PollVoteMessage
		if vote, err = unseal(ctx, d.people, e, d.client.DecryptPollVote); err == nil {
			m.Kind, m.Target = chat.Vote, body.GetPollUpdateMessage().GetPollCreationMessageKey().GetID()
			m.Votes = vote.GetSelectedOptions()
		}
	case isSealedEdit(body.GetSecretEncryptedMessage()):
		var inner *waE2E.Message
		if inner, err = unseal(ctx, d.people, e, d.client.DecryptSecretEncryptedMessage); err == nil {
			return edit(m, body.GetSecretEncryptedMessage().GetTargetMessageKey().GetID(), inner)
		}
		m.Kind = chat.Undecryptable // the reader should know that something was changed
	case body.GetEncCommentMessage() != nil:
		var inner *waE2E.Message
		if inner, err = unseal(ctx, d.people, e, d.client.DecryptComment); err == nil {
			m.ReplyTo = valid(body.GetEncCommentMessage().GetTargetMessageKey().GetID())
			inner, _, _ = unwrap(inner)
			return contentOf(inner)
		}
		m.Kind = chat.Undecryptable
	default:
		return contentOf(body)
	}
	if err != nil && ctx.Err() == nil && !d.counted(e.Info.Chat, e.Info.Sender) {
		d.log.Info("cannot open a sealed message", "from", m.Sender.String(), "error", redact(err))
	}
	return content{}
}

func isSealedEdit(m *waE2E.SecretEncryptedMessage) bool {
	switch m.GetSecretEncType() {
	case waE2E.SecretEncryptedMessage_MESSAGE_EDIT, waE2E.SecretEncryptedMessage_EVENT_EDIT, waE2E.SecretEncryptedMessage_POLL_EDIT:
		return true
	}
	return false
}

// edit returns the new content, which may or may not come inside a protocol message.
func edit(m *chat.Message, target string, body *waE2E.Message) content {
	body, _, _ = unwrap(body)
	if p := body.GetProtocolMessage(); p != nil {
		body, _, _ = unwrap(p.GetEditedMessage())
	}
	c := contentOf(body)
	if c.kind != "" {
		m.Kind, m.Target = chat.Edit, target
	}
	return c
}

// unwrap peels off the wrappers, which come in any order and more kinds than
// whatsmeow removes.
func unwrap(m *waE2E.Message) (body *waE2E.Message, association *waE2E.MessageAssociation, viewOnce bool) {
	for range maxWrappers {
		association = cmp.Or(association, m.GetMessageContextInfo().GetMessageAssociation())
		once := cmp.Or(m.GetViewOnceMessage(), m.GetViewOnceMessageV2(), m.GetViewOnceMessageV2Extension())
		viewOnce = viewOnce || once != nil
		inner := cmp.Or(m.GetDeviceSentMessage().GetMessage(), m.GetCommentMessage().GetMessage(), cmp.Or(
			once, m.GetEphemeralMessage(), m.GetEditedMessage(), m.GetDocumentWithCaptionMessage(),
			m.GetLottieStickerMessage(), m.GetBotInvokeMessage(), m.GetBotForwardedMessage(), m.GetGroupMentionedMessage(),
			m.GetAssociatedChildMessage(), m.GetSpoilerMessage(), m.GetPollCreationMessageV4(),
			m.GetQuestionMessage(), m.GetQuestionReplyMessage(),
		).GetMessage())
		if inner == nil {
			break
		}
		m = inner
	}
	return m, association, viewOnce
}

// isCompanion reports whether a message is only another rendering of a photo or
// video that has its own message.
func isCompanion(association *waE2E.MessageAssociation, info *waE2E.ContextInfo) bool {
	switch association.GetAssociationType() {
	case waE2E.MessageAssociation_HD_IMAGE_DUAL_UPLOAD, waE2E.MessageAssociation_HD_VIDEO_DUAL_UPLOAD,
		waE2E.MessageAssociation_HEVC_VIDEO_DUAL_UPLOAD, waE2E.MessageAssociation_MOTION_PHOTO:
		return true
	}
	switch info.GetPairedMediaType() {
	case waE2E.ContextInfo_HD_IMAGE_CHILD, waE2E.ContextInfo_HD_VIDEO_CHILD,
		waE2E.ContextInfo_HEVC_VIDEO_CHILD, waE2E.ContextInfo_MOTION_PHOTO_CHILD:
		return true
	}
	return false
}

// timerOf returns the timer that m claims for its chat. A group's comes from
// WhatsApp itself, and a time in the future would outrank every later setting.
func timerOf(m chat.Message, after uint32, setAt int64) *chat.Timer {
	if m.Chat.IsGroup() {
		return nil
	}
	return &chat.Timer{After: seconds(after), SetAt: time.Unix(min(setAt, m.Time.Unix()), 0)}
}

func seconds(n uint32) time.Duration { return time.Duration(n) * time.Second }

// valid mends a sender's text. WhatsApp's protobuf does not check its strings.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// pushName drops the dash that WhatsApp sends for someone without a name.
func pushName(name string) string {
	if name == "-" {
		return ""
	}
	return valid(name)
}
