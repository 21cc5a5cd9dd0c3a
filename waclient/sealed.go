package waclient

import (
	"cmp"
	"context"
	"errors"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/chat"
)

// Votes, and some edits, reactions and comments, are sealed under a key that is made
// from their target's secret, the name of its author and the name of their sender.

// reaction returns a reaction in the form that its chat wants. In a community's
// announcement group that is sealed.
func (c *connection) reaction(ctx context.Context, to types.JID, target *chat.Quote, emoji string) (*waE2E.Message, error) {
	plain := c.client.BuildReaction(to, c.author(target), target.ID, emoji)
	if to.Server != types.GroupServer {
		return plain, nil
	}
	var announcements bool
	err := c.queryGroups(ctx, func(ctx context.Context) error {
		//nolint:staticcheck // The send reads the same cache, so this costs no further question to WhatsApp.
		group, err := c.client.DangerousInternals().GetCachedGroupData(ctx, to)
		announcements = group != nil && group.CommunityAnnouncementGroup
		return err
	})
	if err != nil || !announcements {
		return plain, err
	}
	original := &types.MessageInfo{ID: target.ID, Chat: to, Sender: c.author(target)}
	sealed, err := c.client.EncryptReaction(ctx, original, plain.ReactionMessage)
	if errors.Is(err, whatsmeow.ErrOriginalMessageSecretNotFound) {
		return nil, chat.NotFound.Errorf("a reaction to an announcement needs a key that came with it, and this device does not have that one. React on the phone.")
	}
	return &waE2E.Message{EncReactionMessage: sealed}, err
}

// unseal decrypts e. A phone may address a message by number and seal it with LIDs,
// or the reverse, so both names of the sender and of the author are tried.
func unseal[T any](ctx context.Context, people directory, e *events.Message, decrypt func(context.Context, *events.Message) (T, error)) (T, error) {
	plain, firstErr := decrypt(ctx, e)
	if firstErr == nil {
		return plain, nil
	}
	sender := people.address(ctx, e.Info.Sender, e.Info.SenderAlt)
	attempt := &events.Message{Info: e.Info, Message: proto.CloneOf(e.Message)}
	key := cmp.Or(sealedTarget(attempt.Message), new(waCommon.MessageKey))
	authorField := &key.RemoteJID
	if e.Info.IsGroup {
		authorField = &key.Participant
	}
	author := sender
	if !key.GetFromMe() && *authorField != nil {
		author = people.address(ctx, parseJID(**authorField))
	}
	key.FromMe = nil // or whatsmeow would give both the same name
	for _, senderName := range []chat.JID{sender.LID, sender.JID} {
		for _, authorName := range []chat.JID{author.LID, author.JID} {
			if senderName == "" || authorName == "" {
				continue
			}
			attempt.Info.Sender, *authorField = jidOf(senderName), new(string(authorName))
			if plain, err := decrypt(ctx, attempt); err == nil {
				return plain, nil
			}
		}
	}
	return plain, firstErr
}

func sealedTarget(m *waE2E.Message) *waCommon.MessageKey {
	return cmp.Or(
		m.GetEncReactionMessage().GetTargetMessageKey(), m.GetPollUpdateMessage().GetPollCreationMessageKey(),
		m.GetSecretEncryptedMessage().GetTargetMessageKey(), m.GetEncCommentMessage().GetTargetMessageKey())
}
