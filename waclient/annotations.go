package waclient

import (
	"cmp"
	"context"
	"time"

	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/types"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/chat"
)

// maxOriginalBytes is as much as the longest text can take.
const maxOriginalBytes = 256 << 10

// original returns the bytes of a message that cannot be shown. What it quotes is
// left out, since that is another message, which may be deleted or hold a code.
func original(body *waE2E.Message) []byte {
	body = proto.CloneOf(body)
	if info := otherContent(body).context; info != nil {
		info.QuotedMessage = nil
	}
	data, err := proto.Marshal(body)
	if err != nil || len(data) > maxOriginalBytes {
		return nil
	}
	return data
}

// quoted returns what the sender of m says that it answers, or nil.
func (d decoder) quoted(ctx context.Context, m chat.Message, source types.MessageSource, info *waE2E.ContextInfo) *chat.Message {
	if info.GetQuotedMessage() == nil || m.ReplyTo == "" || m.Kind.IsChange() {
		return nil
	}
	source.Sender = parseJID(info.GetParticipant())
	body, _, viewOnce := unwrap(info.GetQuotedMessage())
	c := contentOf(body)
	quote := chat.Message{
		ID: m.ReplyTo, Chat: m.Chat, Sender: d.people.address(ctx, source.Sender), FromMe: d.people.isSelf(source.Sender),
		Kind: c.kind, Text: valid(c.text),
	}
	if once, ok := c.file.(interface{ GetViewOnce() bool }); viewOnce && !c.kind.IsStructured() || ok && once.GetViewOnce() {
		quote.Kind, quote.Text = chat.ViewOnce, ""
	} else if c.file != nil {
		quote.Media = describe(c, &source, quote)
	}
	if quote.Kind == "" || quote.Sender.IsZero() || quote.Sender.IsGroup() {
		return nil
	}
	return &quote
}

// responsesIn returns the reactions and votes that the phone keeps with target.
func (d decoder) responsesIn(ctx context.Context, web *waWeb.WebMessageInfo, target chat.Message) (responses []chat.Message) {
	add := func(r chat.Message, key *waCommon.MessageKey, millis int64) {
		r.ID, r.Chat, r.Target, r.Time = valid(key.GetID()), target.Chat, target.ID, notInFuture(time.UnixMilli(millis))
		switch {
		case key.GetFromMe():
			r.Sender, r.FromMe = d.people.self, true
		case target.Chat.IsGroup():
			r.Sender = d.people.address(ctx, parseJID(key.GetParticipant()))
		default:
			r.Sender = target.Chat
		}
		responses = append(responses, r)
	}
	for _, r := range web.GetReactions() {
		add(chat.Message{Kind: chat.Reaction, Text: valid(r.GetText())}, r.GetKey(), r.GetSenderTimestampMS())
	}
	for _, v := range web.GetPollUpdates() {
		vote := chat.Message{Kind: chat.Vote, Votes: v.GetVote().GetSelectedOptions()}
		add(vote, v.GetPollUpdateMessageKey(), cmp.Or(v.GetServerTimestampMS(), v.GetSenderTimestampMS()))
	}
	return responses
}
