package waclient

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

func TestMessageID(t *testing.T) {
	if id := MessageID("a"); id != MessageID("a") || id == MessageID("b") || !regexp.MustCompile(`^3EB0[0-9A-F]{18}$`).MatchString(id) {
		t.Errorf("id %s", id)
	}
}

func TestSend(t *testing.T) {
	s := linked(t)
	ada := address(s.ada)
	asked := s.got(s.ada.Send("done?"))
	s.ok(s.link.MarkRead(s.ctx, ada, ada, asked.ID))
	s.ok(s.ada.WaitRead(s.ctx, asked.ID))
	s.ok(s.link.Typing(s.ctx, ada, true))
	must(s.ada.WaitSignal(s.ctx, waserver.Typing))

	id, quote := MessageID("reply"), &chat.Quote{ID: asked.ID, Sender: ada, Text: asked.Text}
	sent := must(s.link.Send(s.ctx, ada, id, chat.Outgoing{Kind: chat.Text, Text: "yes", Target: quote}, chat.Timer{After: 24 * time.Hour, SetAt: time.Now()}, anyone))
	m := must(s.ada.Next(s.ctx))
	s.equal([]any{m.ID, m.Text, m.ReplyTo, m.Timer, sent.Time.IsZero()}, []any{id, "yes", asked.ID, 24 * time.Hour, false})

	s.say(ada, chat.Outgoing{Kind: chat.Edit, Text: "no", Target: &chat.Quote{ID: id, FromMe: true}})
	m = must(s.ada.Next(s.ctx))
	s.equal([]string{m.EditOf, m.Text}, []string{id, "no"})
	s.say(ada, chat.Outgoing{Kind: chat.Reaction, Text: "✅", Target: quote})
	m = must(s.ada.Next(s.ctx))
	s.equal([]any{m.ReactionTo, m.Text, m.Proto.GetReactionMessage().GetKey().GetFromMe()}, []any{asked.ID, "✅", false})

	s.say(address(s.owner), text("note to self"))
	must(s.owner.WaitFor(s.ctx, "note to self"))
	s.say(chat.AddressOf(nameOf(s.bob.PN)), text("first contact"))
	must(s.bob.WaitFor(s.ctx, "first contact"))

	group := s.server.NewGroup("Team", s.ada, s.owner)
	s.say(groupAddress(group), text("@15555550101, not @15555550102 or me@15555550100"))
	s.equal(must(s.ada.Next(s.ctx)).Mentions, []string{s.ada.PN.String()})
	s.say(groupAddress(group), text("@+15555550101 or @"+s.ada.LID.String()+", not @+15555550102"))
	mention := must(s.ada.Next(s.ctx))
	s.equal(mention.Text, "@"+s.ada.LID.User+" or @"+s.ada.LID.User+", not @+15555550102")
	s.equal(mention.Mentions, []string{s.ada.LID.String()})

	if !bytes.Contains(sent.Copy, []byte("yes")) || bytes.Contains(sent.Copy, []byte(asked.Text)) {
		t.Errorf("the copy is %q, want our words without the quoted ones", sent.Copy)
	}
	s.copies = map[string][]byte{string(ada.JID) + id: sent.Copy}
	s.start()
	s.settle()
	s.ok(s.ada.AskAgain(id))
	s.ok(s.ada.WaitCopies(s.ctx, id, 2))
}

func TestSendAgainAfterALostAnswer(t *testing.T) {
	s := linked(t)
	poll := chat.Outgoing{Kind: chat.Poll, Text: "Ship?", Options: []string{"Yes", "No"}}
	s.server.LoseServerAcks(1)
	go func() {
		if _, err := s.ada.Next(s.ctx); err == nil {
			s.server.Drop()
		}
	}()
	_, err := s.link.Send(s.ctx, address(s.ada), "3EB0AA", poll, chat.Timer{}, anyone)
	if _, final := errors.AsType[*chat.Error](err); err == nil || final {
		t.Fatalf("got %v, want an error that asks for a retry", err)
	}
	s.ok(s.server.WaitLogins(s.ctx, 2))
	must(s.link.Send(s.ctx, address(s.ada), "3EB0AA", poll, chat.Timer{}, anyone))
	s.equal(len(s.ada.Received()), 1)
	s.equal(s.got(s.ada.Vote("3EB0AA", []string{"Yes"})).Kind, chat.Vote)
}

func TestAPollAllowsOneAnswerOrSeveral(t *testing.T) {
	s := linked(t)
	options := []string{"Lint", "Test", "Ship"}
	s.say(address(s.ada), chat.Outgoing{Kind: chat.Poll, Text: "Which one?", Options: options})
	s.equal(must(s.ada.Next(s.ctx)).Selectable, 1)
	s.say(address(s.ada), chat.Outgoing{Kind: chat.Poll, Text: "Which ones?", Options: options, Multiple: true})
	s.equal(must(s.ada.Next(s.ctx)).Selectable, len(options))
}

func TestFinalErrors(t *testing.T) {
	s := linked(t)
	send := func(to chat.Address, out chat.Outgoing) error {
		_, err := s.link.Send(s.ctx, to, "3EB0AA", out, chat.Timer{}, anyone)
		return err
	}
	ada := address(s.ada)
	s.fails(send(chat.AddressOf("15555550199@s.whatsapp.net"), text("x")), chat.NotFound, "not on WhatsApp")
	s.fails(send(groupAddress(s.server.NewGroup("Others", s.ada, s.bob)), text("x")), chat.NotFound, "not in the group")
	s.fails(send(chat.AddressOf("status@broadcast"), text("x")), chat.Invalid, "no person or group")
	s.fails(send(ada, text("")), chat.Invalid, "nothing to send")
	s.fails(send(ada, chat.Outgoing{Kind: chat.Edit, Text: "x"}), chat.Invalid, "names no message")
	for _, path := range []string{s.dir.Join("missing"), t.TempDir()} {
		s.fails(send(ada, chat.Outgoing{Kind: chat.Document, File: &chat.File{Path: path, Name: "a.pdf"}}), chat.Invalid, "cannot read a.pdf")
	}
	s.server.RejectSends(479, s.ada)
	s.fails(send(ada, text("x")), chat.Invalid, "error 479")
	s.server.RejectSends(500, s.ada)
	if err := send(ada, text("x")); err == nil || chat.Invalid.Is(err) {
		t.Errorf("a server's fault gave %v", err)
	}

	until := time.Now().Add(48 * time.Hour)
	s.server.RestrictOutreach(until)
	s.ok(s.server.WaitAcked(s.ctx))
	s.start()
	s.settle()
	s.equal(s.link.Status().Restricted.Unix(), until.Unix())
	s.fails(send(address(s.bob), text("x")), chat.NotAllowed, localTime(until))
}

func TestLookup(t *testing.T) {
	s := linked(t)
	bia := s.server.NewPhone("553155550001", "Bia", waserver.AlsoSpelled("5531955550001"))
	const spelled = "5531955550001@s.whatsapp.net"
	numbers := []chat.JID{nameOf(s.ada.PN)}
	for range lookupBatch {
		numbers = append(numbers, "15555550199@s.whatsapp.net")
	}
	found := must(s.link.Lookup(s.ctx, append(numbers, spelled)))
	s.equal(found, map[chat.JID]chat.Address{nameOf(s.ada.PN): address(s.ada), spelled: address(bia)})
	s.equal(s.server.Stats().Lookups, 2)
	s.equal(s.got(bia.Send("oi", waserver.HideNumber())).Sender, address(bia))

	s.server.FailLookups(true)
	if found, err := s.link.Lookup(s.ctx, numbers); err == nil {
		t.Errorf("a failed look-up gave %v", found)
	}
}

func (s *scene) download(ctx context.Context, m chat.Message, limit int64) ([]byte, error) {
	f := must(os.CreateTemp(s.TempDir(), ""))
	defer f.Close()
	err := s.link.Download(ctx, m, f, limit)
	if err != nil {
		s.equal(must(f.Stat()).Size(), int64(0))
	}
	return must(io.ReadAll(f)), err
}

func TestFilesBothWays(t *testing.T) {
	s := linked(t)
	data, path := bytes.Repeat([]byte("0123456789"), 10_001), filepath.Join(t.TempDir(), "spooled")
	s.ok(os.WriteFile(path, data, 0o600))
	var all []chat.Message
	for kind, shown := range map[chat.Kind]waserver.Kind{
		chat.Image: waserver.Photo, chat.Video: waserver.Video, chat.Audio: waserver.Audio,
		chat.Voice: waserver.Voice, chat.Document: waserver.Document, chat.Sticker: waserver.Sticker,
	} {
		out := chat.Outgoing{Kind: kind, Text: "caption", File: &chat.File{Path: path, Name: "résumé.pdf", MIME: "application/pdf"}}
		sent := must(s.link.Send(s.ctx, address(s.ada), MessageID(string(kind)), out, chat.Timer{}, anyone))
		got := must(s.ada.Next(s.ctx))
		s.equal([]any{got.File.Kind, bytes.Equal(must(got.File.Bytes()), data)}, []any{shown, true})
		if kind == chat.Document {
			s.equal([]string{got.File.Name, got.File.MIME, got.Text}, []string{"résumé.pdf", "application/pdf", "caption"})
		}
		m := s.got(s.ada.SendFile(waserver.File{Kind: shown, Data: data}))
		s.equal([]any{m.Kind, m.Media.Size, len(m.Media.Ref) < 400}, []any{kind, int64(len(data)), true})
		all = append(all, chat.Message{Media: &chat.Media{Ref: m.Media.Ref}}, chat.Message{Media: sent.Media})
	}
	s.start()
	for _, m := range all {
		s.equal(bytes.Equal(must(s.download(s.ctx, m, int64(len(data)))), data), true)
	}
}

func TestDownloadTroubles(t *testing.T) {
	s := linked(t)
	group, data := s.server.NewGroup("Team", s.ada, s.owner), make([]byte, 100_000)
	file := waserver.File{Kind: waserver.Document, Data: data, Size: 10}
	for _, limit := range []int64{5, 1000, int64(len(data)) - 1} {
		_, err := s.download(s.ctx, s.got(s.ada.SendFile(file)), limit)
		s.fails(err, chat.Invalid, "over the limit")
	}
	for status, to := range map[int]waserver.Chat{403: s.owner, 404: group, 410: s.owner} {
		m := s.got(s.ada.SendFile(file, waserver.To(to)))
		s.ok(s.server.ExpireMedia(m.ID, status))
		s.equal(len(must(s.download(s.ctx, m, 1<<20))), len(data))
	}
	m := s.got(s.ada.SendFile(file))
	s.ok(s.server.LoseMedia(m.ID))
	_, err := s.download(s.ctx, m, 1<<20)
	s.fails(err, chat.NotFound, "send it again")
	s.equal(s.server.Stats().MediaRetries, 4)

	_, err = s.download(s.ctx, chat.Message{ID: "A"}, 1)
	s.fails(err, chat.NotFound, "no attachment")
	_, err = s.download(s.ctx, chat.Message{Media: &chat.Media{Ref: []byte("junk")}}, 1)
	s.fails(err, chat.NotFound, "usable address")
}
