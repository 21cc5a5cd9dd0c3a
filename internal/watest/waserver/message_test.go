package waserver_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/watest/waserver"
)

func TestDirectAndSelfChat(t *testing.T) {
	c := linked(t)
	for i := range 3 {
		text := fmt.Sprint("round ", i)
		in := c.message(must(c.ada.Send(text)))
		equal(c, in.Message.GetConversation(), text)
		equal(c, in.Info.Sender, c.ada.LID)
		equal(c, in.Info.SenderAlt, c.ada.PN)
		equal(c, c.say(c.ada.PN, text), must(c.ada.WaitFor(c.ctx, text)).ID)
	}
	c.say(c.bob.PN, "we write first")
	equal(c, must(c.bob.Next(c.ctx)).Text, "we write first")

	note := c.message(must(c.owner.Send("note")))
	equal(c, note.Info.IsFromMe && note.Info.Chat == c.owner.LID, true)
	aside := c.message(must(c.owner.Send("aside", waserver.To(c.bob))))
	equal(c, aside.Info.IsFromMe && aside.Info.Chat == c.bob.LID && aside.Info.RecipientAlt == c.bob.PN, true)
	c.say(c.owner.PN, "noted")
	got := must(c.owner.Next(c.ctx))
	equal(c, got.Text, "noted")
	equal(c, got.Copies, 1)
	equal(c, len(c.owner.Mirrored()), 4)
	c.ok(c.s.WaitAcked(c.ctx))
	equal(c, c.s.Stats().RetryReceipts, 0)
}

func TestOptions(t *testing.T) {
	c := linked(t)
	hidden := c.message(must(c.bob.Send("x", waserver.HideNumber(), waserver.FromDevice(3))))
	equal(c, hidden.Info.SenderAlt.IsEmpty() && hidden.Info.Sender.Device == 3, true)
	equal(c, c.message(must(c.ada.Send("x", waserver.ByNumber()))).Info.Sender, c.ada.PN)

	ours, then := c.say(c.ada.LID, "question"), time.Unix(1_700_000_000, 0)
	must(c.ada.Next(c.ctx))
	must(c.ada.SetTimer(time.Hour))
	must(c.ada.Send("answer", waserver.ID("CHOSEN"), waserver.At(then), waserver.Quote(ours), waserver.Forwarded(), waserver.Mention(c.owner.LID)))
	in := c.message("CHOSEN")
	info := in.Message.GetExtendedTextMessage().GetContextInfo()
	equal(c, in.Info.Timestamp.Equal(then), true)
	equal(c, info.GetQuotedMessage().GetConversation(), "question")
	equal(c, info.GetParticipant(), c.owner.LID.String())
	equal(c, info.GetIsForwarded() && len(info.MentionedJID) == 1 && info.GetExpiration() == 3600, true)

	equal(c, c.message(must(c.ada.PostStatus("lunch"))).Info.Chat, types.StatusBroadcastJID)
	equal(c, c.message(must(c.s.PostNewsletter("news"))).Message.GetConversation(), "news")
	must(c.ada.SendViewOnce())
	equal(c, next[*events.UndecryptableMessage](c).UnavailableType, events.UnavailableTypeViewOnce)
	c.ok(c.s.WaitAcked(c.ctx))
}

func TestChangesToMessages(t *testing.T) {
	c := linked(t)
	team := c.s.NewGroup("Team", c.ada, c.owner)
	for _, way := range []struct {
		from *waserver.Phone
		chat waserver.Chat
		jid  types.JID
	}{{c.ada, c.owner, c.ada.LID}, {c.owner, c.owner, c.owner.LID}, {c.ada, team, team.JID}} {
		p := way.from
		id := must(p.Send("deploy prod", waserver.To(way.chat)))
		equal(c, c.message(must(p.Edit(id, "a"))).Message.GetProtocolMessage().GetEditedMessage().GetConversation(), "a")
		opened := must(c.client.DecryptSecretEncryptedMessage(c.ctx, c.message(must(p.EditSealed(id, "b")))))
		equal(c, opened.GetProtocolMessage().GetEditedMessage().GetConversation(), "b")
		equal(c, c.message(must(p.Revoke(id))).Info.Edit, types.EditAttributeSenderRevoke)

		poll := must(c.client.SendMessage(c.ctx, way.jid, c.client.BuildPollCreation("Which?", []string{"x", "y"}, 1))).ID
		equal(c, len(must(p.WaitFor(c.ctx, "Which?")).Choices), 2)
		vote := must(c.client.DecryptPollVote(c.ctx, c.message(must(p.Vote(poll, []string{"y"})))))
		equal(c, bytes.Equal(vote.SelectedOptions[0], whatsmeow.HashPollOptions([]string{"y"})[0]), true)
		equal(c, c.message(must(p.React(poll, "👍"))).Message.GetReactionMessage().GetKey().GetFromMe(), p == c.owner)

		must(c.client.SendMessage(c.ctx, way.jid, c.client.BuildEdit(way.jid, poll, &waE2E.Message{Conversation: new("fixed")})))
		equal(c, must(p.WaitFor(c.ctx, "fixed")).EditOf, poll)
		must(c.client.SendMessage(c.ctx, way.jid, c.client.BuildReaction(way.jid, p.LID, id, "✅")))
		equal(c, must(p.WaitFor(c.ctx, "✅")).ReactionTo, id)
	}
}

func TestRetries(t *testing.T) {
	c := linked(t)
	team := c.s.NewGroup("Team", c.ada, c.owner)
	for _, chat := range []waserver.Chat{c.owner, c.owner, team} {
		healed := c.message(must(c.ada.Send("again", waserver.To(chat), waserver.Undecryptable())))
		equal(c, healed.RetryCount, 1)
		equal(c, healed.Message.GetConversation(), "again")
	}
	viaOwner := c.message(must(c.bob.Send("x", waserver.Undecryptable(), waserver.NeverResent(), waserver.ResentByOwner())))
	equal(c, viaOwner.UnavailableRequestID != "", true)

	for p, to := range map[*waserver.Phone]types.JID{c.bob: c.bob.LID, c.ada: team.JID, c.owner: c.owner.LID} {
		id := c.say(to, "once for "+p.Name)
		must(p.WaitFor(c.ctx, p.Name))
		c.ok(p.AskAgain(id))
		c.ok(p.WaitCopies(c.ctx, id, 2))
	}
	equal(c, len(c.bob.Received()), 1)
}

func TestGroups(t *testing.T) {
	c := linked(t)
	team := c.s.NewGroup("Team", c.ada, c.owner)
	equal(c, next[*events.JoinedGroup](c).Name, "Team")
	if _, err := c.bob.Send("let me in", waserver.To(team)); err == nil {
		t.Fatal("an outsider wrote to the group")
	}
	team.Add(c.bob)
	equal(c, next[*events.GroupInfo](c).Join[0], c.bob.LID)
	team.Promote(c.bob)
	team.SetTimer(24 * time.Hour)
	team.Rename("Crew")
	for _, p := range []*waserver.Phone{c.bob, c.bob, c.owner} {
		in := c.message(must(p.Send("hi", waserver.To(team))))
		equal(c, in.Info.Chat == team.JID && in.Info.SenderAlt == p.PN, true)
	}
	info := must(c.client.GetJoinedGroups(c.ctx))[0]
	equal(c, info.Name == "Crew" && info.Participants[2].IsAdmin && info.DisappearingTimer == 86400, true)

	for _, text := range []string{"one", "two"} {
		c.say(team.JID, text)
		equal(c, must(c.ada.Next(c.ctx)).Text, text)
		equal(c, must(c.bob.Next(c.ctx)).Chat, team.JID)
	}
	team.Remove(c.owner)
	equal(c, next[*events.GroupInfo](c).Leave[0], c.owner.LID)
	_, err := c.client.SendMessage(c.ctx, team.JID, &waE2E.Message{Conversation: new("still here")})
	equal(c, errors.Is(err, whatsmeow.ErrServerReturnedError), true)
}

func TestMedia(t *testing.T) {
	c := linked(t)
	data := bytes.Repeat([]byte("0123456789"), 10_000)
	for _, kind := range []waserver.Kind{waserver.Photo, waserver.Video, waserver.Audio, waserver.Voice, waserver.Document, waserver.Sticker} {
		in := c.message(must(c.ada.SendFile(waserver.File{Kind: kind, Data: data, Caption: "look"})))
		equal(c, bytes.Equal(must(c.client.DownloadAny(c.ctx, in.Message)), data), true) //nolint:staticcheck // any kind is the point
	}

	ids := must(c.ada.SendAlbum([]waserver.File{{Kind: waserver.Photo, Data: data}, {Kind: waserver.Photo, Data: data}}))
	in := c.message(ids[0])
	photo := in.Message.ImageMessage
	c.ok(c.s.ExpireMedia(ids[0], http.StatusGone))
	_, err := c.client.Download(c.ctx, photo)
	equal(c, errors.Is(err, whatsmeow.ErrMediaDownloadFailedWith410), true)
	c.ok(c.client.SendMediaRetryReceipt(c.ctx, &in.Info, photo.MediaKey))
	photo.URL, photo.DirectPath = nil, must(whatsmeow.DecryptMediaRetryNotification(next[*events.MediaRetry](c), photo.MediaKey)).DirectPath
	equal(c, bytes.Equal(must(c.client.Download(c.ctx, photo)), data), true)
	c.ok(c.s.LoseMedia(ids[0]))
	c.ok(c.client.SendMediaRetryReceipt(c.ctx, &in.Info, photo.MediaKey))
	_, err = whatsmeow.DecryptMediaRetryNotification(next[*events.MediaRetry](c), photo.MediaKey)
	equal(c, errors.Is(err, whatsmeow.ErrMediaNotAvailableOnPhone), true)

	for _, kind := range []whatsmeow.MediaType{whatsmeow.MediaDocument, whatsmeow.MediaImage} {
		up := must(c.client.Upload(c.ctx, data, kind))
		must(c.client.SendMessage(c.ctx, c.ada.LID, &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{
			URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey, FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256,
			FileLength: &up.FileLength, Mimetype: new("text/plain"), FileName: new("a.txt"),
		}}))
		got, err := must(c.ada.Next(c.ctx)).File.Bytes()
		equal(c, err == nil && bytes.Equal(got, data), kind == whatsmeow.MediaDocument)
	}
}

func TestSignals(t *testing.T) {
	c := linked(t)
	id := must(c.ada.Send("hi"))
	c.message(id)
	c.ok(c.client.SendChatPresence(c.ctx, c.ada.LID, types.ChatPresenceComposing, ""))
	c.ok(c.client.MarkRead(c.ctx, []string{id}, time.Now(), c.ada.LID, c.ada.LID))
	c.ok(c.ada.WaitRead(c.ctx, id))
	equal(c, must(c.ada.WaitSignal(c.ctx, waserver.Typing)).Chat, c.ada.LID)
	equal(c, len(c.ada.Signals()), 2)
}
