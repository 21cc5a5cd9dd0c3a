package waclient

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.mau.fi/libsignal/protocol"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

var errNotForThem = errors.New("not for them")

// sendExcept sends a text unless one person would get it, and returns the last audience.
func (s *scene) sendExcept(barred *waserver.Phone, to chat.Address, words string) (audience []chat.Address, err error) {
	_, err = s.link.Send(s.ctx, to, MessageID(words), text(words), chat.Timer{}, func(people []chat.Address) error {
		audience = people
		if slices.ContainsFunc(people, address(barred).Is) {
			return errNotForThem
		}
		return nil
	})
	return audience, err
}

// groupReported waits until the handler has a group with so many members.
func (s *scene) groupReported(g *waserver.Group, members int) {
	s.Helper()
	s.update("the group", func(u chat.Update) bool { return u.Address == groupAddress(g) && len(u.Members) == members })
}

func TestPermitSeesTheAudience(t *testing.T) {
	s := linked(t)
	owner, ada := address(s.owner), address(s.ada)
	for to, want := range map[chat.Address][]chat.Address{
		chat.AddressOf(ada.JID): {ada},
		owner:                   {owner},
		groupAddress(s.server.NewGroup("Mine", s.owner)):        {owner},
		groupAddress(s.server.NewGroup("Team", s.ada, s.owner)): {ada, owner},
	} {
		s.equal(must(s.sendExcept(s.bob, to, "for "+to.String())), want)
	}

	newcomer := s.ada.Reregister("Not Ada")
	s.equal(s.got(newcomer.Send("who is this?")).Sender, address(newcomer))
	s.equal(must(s.sendExcept(s.bob, ada, "under the old LID")), []chat.Address{address(newcomer)})
}

func TestARefusedSendLeavesNothingAtWhatsApp(t *testing.T) {
	s := linked(t)
	path := filepath.Join(t.TempDir(), "salaries.txt")
	s.ok(os.WriteFile(path, []byte("private"), 0o600))
	for _, out := range []chat.Outgoing{text("private"), {Kind: chat.Document, File: &chat.File{Path: path, Name: "salaries.txt"}}} {
		_, err := s.link.Send(s.ctx, address(s.ada), "3EB0AA", out, chat.Timer{}, func([]chat.Address) error { return errNotForThem })
		s.equal(err, errNotForThem)
	}
	s.say(address(s.ada), text("public"))
	stats := s.server.Stats()
	s.equal([]int{stats.Sends, stats.Uploads}, []int{1, 0})
}

func TestWhoJoinsAfterThePermitGetsNothing(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Mine", s.owner)
	s.groupReported(group, 1)
	var sizes []int
	_, err := s.link.Send(s.ctx, groupAddress(group), "3EB0AA", text("private"), chat.Timer{}, func(audience []chat.Address) error {
		sizes = append(sizes, len(audience))
		if len(audience) > 1 {
			return errNotForThem
		}
		group.Add(s.bob)
		return s.server.WaitAcked(s.ctx)
	})
	s.equal([]any{err, sizes}, []any{errNotForThem, []int{1, 2}})
	s.say(groupAddress(group), text("public"))
	s.equal(must(s.bob.Next(s.ctx)).Text, "public")
	s.equal(s.server.Stats().Sends, 1)
}

func TestEveryResendIsAskedFor(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Team", s.ada, s.owner)
	s.groupReported(group, 2)
	group.AddSilently(s.bob)
	must(s.sendExcept(s.bob, groupAddress(group), "private"))
	private := must(s.ada.Next(s.ctx)).ID

	asked := make(chan resend, 3)
	var refusal error
	before(s, func(_ context.Context, r resend) error {
		defer func() { asked <- r }()
		return refusal
	})
	// Someone who is not known to be a member gets nothing, whatever the handler says.
	s.ok(s.bob.AskFor(private, group))
	s.equal(<-asked, resend{groupAddress(group), chat.AddressOf(nameOf(s.bob.LID)), private})
	s.ok(s.server.WaitAcked(s.ctx))
	refusal = errNotForThem
	s.ok(s.ada.AskAgain(private))
	s.equal(<-asked, resend{groupAddress(group), address(s.ada), private})
	s.ok(s.server.WaitAcked(s.ctx))
	s.equal(s.server.Stats().Sends, 1)

	refusal = nil
	s.ok(s.ada.AskAgain(private))
	s.ok(s.ada.WaitCopies(s.ctx, private, 2))
	s.equal(len(s.bob.Received()), 0)
}

func TestAFormerMembersKeyOpensNothing(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Team", s.ada, s.owner, s.bob)
	s.groupReported(group, 3)
	keyOf := func(words string) uint32 {
		s.say(groupAddress(group), text(words))
		name := protocol.NewSenderKeyName(group.JID.String(), s.link.device.GetLID().SignalAddress())
		return must(must(s.link.device.LoadSenderKey(s.ctx, name)).SenderKeyState()).KeyID()
	}
	shared := keyOf("one")
	s.equal(keyOf("two"), shared)
	group.Remove(s.bob)
	s.groupReported(group, 2)
	if keyOf("three") == shared {
		t.Error("the key that Bob has is still in use")
	}
	must(s.ada.WaitFor(s.ctx, "three"))
}

func TestMembersAreReportedBeforeTheNextMessage(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Mine", s.owner)
	s.groupReported(group, 1)
	known := make(chan int, 4)
	before(s, func(context.Context, chat.Message) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, u := range slices.Backward(s.updates) {
			if u.Address == groupAddress(group) {
				known <- len(u.Members)
				break
			}
		}
		return nil
	})
	// Chores stand still, as they do behind a slow one.
	release, stalled := make(chan struct{}), make(chan struct{})
	must(s.link.current()).jobs.add("stall", func(context.Context) error {
		close(stalled)
		<-release
		return nil
	})
	<-stalled
	group.Add(s.ada)
	s.got(s.owner.Send("welcome", waserver.To(group)))
	close(release)
	s.equal(<-known, 2)

	s.settle()
	s.stop()
	group.AddSilently(s.bob) // as if the notice had gone with the last process
	id := must(s.owner.Send("and you", waserver.To(group)))
	s.start()
	s.got(id, nil)
	s.equal(<-known, 3)
}
