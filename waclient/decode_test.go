package waclient

import (
	"bytes"
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

func TestAddressesHaveBothNames(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Team", s.ada, s.owner)
	owner, ada := address(s.owner), address(s.ada)
	want := func(m chat.Message, in, sender chat.Address) {
		t.Helper()
		s.equal([]any{m.Chat, m.Sender, m.FromMe}, []any{in, sender, sender == owner})
	}
	want(s.got(s.bob.Send("x", waserver.HideNumber())), chat.AddressOf(nameOf(s.bob.LID)), chat.AddressOf(nameOf(s.bob.LID)))
	want(s.got(s.ada.Send("x")), ada, ada)
	want(s.got(s.ada.Send("x", waserver.HideNumber(), waserver.FromDevice(3))), ada, ada)
	want(s.got(s.ada.Send("x", waserver.ByNumber())), ada, ada)
	want(s.got(s.ada.Send("x", waserver.To(group))), groupAddress(group), ada)
	want(s.got(s.owner.Send("x")), owner, owner)
	want(s.got(s.owner.Send("x", waserver.ByNumber())), owner, owner)
	want(s.got(s.owner.Send("x", waserver.To(s.ada))), ada, owner)
	want(s.got(s.owner.Send("x", waserver.To(group))), groupAddress(group), owner)

	namesake := s.server.NewPhone("15555550166", "Namesake", waserver.WithLID(s.owner.Number))
	m := s.got(namesake.Send("x"))
	s.equal([]any{m.FromMe, m.Chat.Is(owner), m.Sender.Is(owner)}, []any{false, false, false})
}

func TestKinds(t *testing.T) {
	s := linked(t)
	wrapped := func(m *waE2E.Message) *waE2E.FutureProofMessage { return &waE2E.FutureProofMessage{Message: m} }
	for _, test := range []struct {
		message *waE2E.Message
		kind    chat.Kind
		text    string
	}{
		{&waE2E.Message{Conversation: new("caf\xe9")}, chat.Text, "caf\uFFFD"},
		{&waE2E.Message{SpoilerMessage: wrapped(&waE2E.Message{EphemeralMessage: wrapped(&waE2E.Message{Conversation: new("deep")})})}, chat.Text, "deep"},
		{&waE2E.Message{LocationMessage: &waE2E.LocationMessage{DegreesLatitude: new(51.5), DegreesLongitude: new(-0.12), Name: new("Office")}},
			chat.Location, "51.500000, -0.120000\nOffice"},
		{&waE2E.Message{ContactMessage: &waE2E.ContactMessage{DisplayName: new("Bob"), Vcard: new("BEGIN:VCARD\r\nitem1.TEL;waid=15555550102:+1 555-555-0102\r\nEND:VCARD")}},
			chat.Contact, "Bob +1 555-555-0102"},
		{&waE2E.Message{ViewOnceMessageV2: wrapped(&waE2E.Message{ImageMessage: &waE2E.ImageMessage{}})}, chat.ViewOnce, ""},
		{&waE2E.Message{OrderMessage: &waE2E.OrderMessage{}}, chat.Unsupported, ""},
	} {
		m := s.got(s.ada.SendProto(test.message))
		s.equal([]any{m.Kind, m.Text, m.SenderName}, []any{test.kind, test.text, "Ada"})
	}
	m := s.got(s.ada.SendPoll("Lunch?", []string{"Yes", "No"}))
	s.equal([]any{m.Kind, m.Text}, []any{chat.Poll, "Lunch?\n- Yes\n- No"})

	reply := s.got(s.ada.Send("@"+s.owner.LID.User, waserver.Quote(m.ID), waserver.Forwarded(), waserver.Mention(s.owner.LID), waserver.Timer(time.Hour)))
	s.equal([]any{reply.ReplyTo, reply.Forwarded, reply.Mentions, reply.Timer}, []any{m.ID, true, []chat.Address{address(s.owner)}, time.Hour})

	ids := must(s.ada.SendAlbum([]waserver.File{{Kind: waserver.Photo, Data: []byte("1")}, {Kind: waserver.Video, Data: []byte("2")}}))
	if photo, video := s.got(ids[0], nil), s.got(ids[1], nil); photo.Album == "" || photo.Album != video.Album {
		t.Errorf("albums %q and %q", photo.Album, video.Album)
	}
}

func TestChanges(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Team", s.ada, s.owner)
	for _, to := range []waserver.Chat{s.owner, group} {
		id := s.got(s.ada.Send("deploy prod", waserver.To(to))).ID
		want := func(m chat.Message, kind chat.Kind, text string) {
			t.Helper()
			s.equal([]any{m.Kind, m.Target, m.Text}, []any{kind, id, text})
		}
		want(s.got(s.ada.Edit(id, "deploy staging")), chat.Edit, "deploy staging")
		want(s.got(s.ada.EditSealed(id, "deploy nothing")), chat.Edit, "deploy nothing")
		want(s.got(s.ada.React(id, "👍")), chat.Reaction, "👍")
		want(s.got(s.ada.React(id, "")), chat.Reaction, "")
		want(s.got(s.ada.Revoke(id)), chat.Deletion, "")
	}

	poll := s.say(address(s.ada), chat.Outgoing{Kind: chat.Poll, Text: "Ship?", Options: []string{"Yes", "No"}})
	must(s.ada.WaitFor(s.ctx, "Ship?"))
	vote, no := s.got(s.ada.Vote(poll, []string{"No"})), sha256.Sum256([]byte("No"))
	s.equal([]any{vote.Kind, vote.Target, vote.Votes}, []any{chat.Vote, poll, [][]byte{no[:]}})
}

func TestEncryptedReaction(t *testing.T) {
	s := linked(t)
	secret, iv, ada := bytes.Repeat([]byte{7}, 32), make([]byte, nonceBytes), s.ada.LID.String()
	id := s.got(s.ada.SendProto(&waE2E.Message{Conversation: new("news"), MessageContextInfo: &waE2E.MessageContextInfo{MessageSecret: secret}})).ID
	key := hkdfutil.SHA256(secret, nil, []byte(id+ada+ada+"Enc Reaction"), 32)
	m := s.got(s.ada.SendProto(&waE2E.Message{EncReactionMessage: &waE2E.EncReactionMessage{
		TargetMessageKey: &waCommon.MessageKey{ID: &id, FromMe: new(true)},
		EncIV:            iv,
		EncPayload:       must(gcmutil.Encrypt(key, iv, must(proto.Marshal(&waE2E.ReactionMessage{Text: new("🎉")})), nil)),
	}}))
	s.equal([]any{m.Kind, m.Target, m.Text}, []any{chat.Reaction, id, "🎉"})
}

func TestMalformedSealBlocksNothing(t *testing.T) {
	s := linked(t)
	id := s.got(s.ada.SendPoll("Lunch?", []string{"Yes", "No"})).ID
	m := s.got(s.ada.SendProto(&waE2E.Message{PollUpdateMessage: &waE2E.PollUpdateMessage{
		PollCreationMessageKey: &waCommon.MessageKey{ID: &id, FromMe: new(true)},
		Vote:                   &waE2E.PollEncValue{EncIV: []byte("short"), EncPayload: make([]byte, 32)},
	}}))
	s.equal(m.Kind, chat.Unsupported)
	s.got(s.ada.Send("next"))
	s.equal(s.server.Stats().Logins, 1)
}

func TestWhatIsNoMessage(t *testing.T) {
	s := linked(t)
	must(s.ada.PostStatus("on holiday"))
	must(s.server.PostNewsletter("news"))
	hd := must(s.server.Upload(waserver.File{Kind: waserver.Photo, Data: []byte("sharper")}))
	hd.MessageContextInfo = &waE2E.MessageContextInfo{MessageAssociation: &waE2E.MessageAssociation{
		AssociationType: waE2E.MessageAssociation_HD_IMAGE_DUAL_UPLOAD.Enum(),
	}}
	for _, m := range []*waE2E.Message{hd, {}, {ProtocolMessage: &waE2E.ProtocolMessage{}}, {ProtocolMessage: &waE2E.ProtocolMessage{
		Type:                    waE2E.ProtocolMessage_HISTORY_SYNC_NOTIFICATION.Enum(),
		HistorySyncNotification: &waE2E.HistorySyncNotification{DirectPath: new("/not/from/our/phone?x")},
	}}} {
		must(s.ada.SendProto(m))
	}
	downloads := s.server.Stats().Downloads
	s.got(s.ada.Send("the first real one"))
	s.settle()
	s.equal(s.server.Stats().Downloads, downloads)
	s.stop() // which logs the counts
	for _, reason := range []string{"a status post", "a newsletter"} {
		if !strings.Contains(s.logText(), reason) {
			t.Errorf("the log does not mention %s", reason)
		}
	}
}

func TestContentFollowsItsPlaceholder(t *testing.T) {
	s := linked(t)
	for _, opts := range [][]waserver.Option{
		{waserver.Undecryptable()},
		{waserver.Undecryptable(), waserver.NeverResent(), waserver.ResentByOwner()},
	} {
		placeholder := s.got(s.ada.Send("in the end", opts...))
		s.equal(placeholder.Kind, chat.Undecryptable)
		m := s.got(placeholder.ID, nil)
		s.equal([]any{m.Text, m.Chat, m.Sender}, []any{"in the end", address(s.ada), address(s.ada)})
	}
}
