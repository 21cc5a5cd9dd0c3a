package waclient

import (
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

// sendsFor says something, and returns how many stanzas that took.
func (s *scene) sendsFor(to chat.Address, words string) int {
	s.Helper()
	before := s.server.Stats().Sends
	s.say(to, text(words))
	return s.server.Stats().Sends - before
}

func TestADeviceThatWasMissedGetsASecondSend(t *testing.T) {
	s := linked(t)
	s.server.CheckDeviceLists()
	ada, group := address(s.ada), s.server.NewGroup("Team", s.owner, s.bob)
	s.groupReported(group, 2)
	s.equal([]int{s.sendsFor(ada, "one"), s.sendsFor(groupAddress(group), "one")}, []int{1, 1})

	for _, c := range []struct {
		who *waserver.Phone
		in  chat.Address
	}{{s.ada, ada}, {s.bob, groupAddress(group)}, {s.owner, ada}} {
		c.who.LinkSilently(50)
		s.equal([]any{s.sendsFor(c.in, "for "+c.who.Name), c.who.HasSession(50)}, []any{2, true})
		s.equal(s.sendsFor(c.in, "after "+c.who.Name), 1)
	}
	s.equal(len(s.ada.Received()), 5)
}

func TestASecondSendNeedsThePermitToo(t *testing.T) {
	s := linked(t)
	s.server.CheckDeviceLists()
	group := s.server.NewGroup("Mine", s.owner)
	s.groupReported(group, 1)

	group.AddSilently(s.ada)
	s.equal(len(must(s.sendExcept(s.bob, groupAddress(group), "for Ada too"))), 2)
	must(s.ada.WaitFor(s.ctx, "for Ada too"))

	group.AddSilently(s.bob)
	s.equal(len(must(s.sendExcept(s.bob, groupAddress(group), "not for Bob"))), 3)
	must(s.ada.WaitFor(s.ctx, "not for Bob"))
	s.equal(len(s.bob.Received()), 0)
}

func TestAFailureToEncryptGetsASecondSend(t *testing.T) {
	s := linked(t)
	s.ada.WithholdKeys(0, 1)
	s.equal(s.sendsFor(address(s.ada), "hello"), 2)
	s.equal(must(s.ada.Next(s.ctx)).ID, s.owner.Mirrored()[0].ID)
}

func TestASecondSendThatDoesNotHelpIsNotRepeated(t *testing.T) {
	s := linked(t)
	s.ada.WithholdKeys(7, 100)
	s.equal([]int{s.sendsFor(address(s.ada), "one"), s.sendsFor(address(s.ada), "two")}, []int{2, 1})

	// whatsmeow counts the phone twice in the self-chat, so its hash is never the server's.
	s.server.CheckDeviceLists()
	s.equal([]int{s.sendsFor(address(s.owner), "one"), s.sendsFor(address(s.owner), "two")}, []int{2, 1})
}

func TestTheFirstSendWaitsForThePhonesFirstMessage(t *testing.T) {
	s := unlinked(t)
	s.owner.Remember(waserver.Past{From: s.ada, Text: "from before"})
	release := s.server.SlowFirstMessages()
	s.pair(s.owner)
	s.start()
	s.ok(s.link.WaitReady(s.ctx))

	sent := make(chan error, 1)
	go func() {
		_, err := s.link.Send(s.ctx, address(s.owner), "3EB0AA", text("hello"), chat.Timer{}, anyone)
		sent <- err
		s.log.Info("the send has returned")
	}()
	s.until("send", func() bool {
		log := s.logged.String()
		return strings.Contains(log, "waits for the phone") || strings.Contains(log, "the send has returned")
	})
	release()
	s.ok(<-sent)
	must(s.owner.WaitFor(s.ctx, "hello"))
	s.ok(s.server.WaitAcked(s.ctx))
	s.equal(s.server.Stats().RetryReceipts, 0)
	s.until("history", func() bool { return len(s.batches) > 0 })
}

func TestAnUnlistedSenderHasTheMembersFetchedOnce(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Mine", s.owner)
	s.groupReported(group, 1)
	group.AddSilently(s.bob)
	s.got(s.bob.Send("I am here", waserver.To(group)))
	s.say(groupAddress(group), text("welcome"))
	s.equal(len(s.bob.Received()), 1)

	// Someone who has left since they wrote stays unlisted, however often we ask.
	s.settle()
	s.stop()
	group.AddSilently(s.ada)
	for range 20 {
		must(s.ada.Send("goodbye", waserver.To(group)))
	}
	group.Remove(s.ada)
	s.updates = nil
	s.start()
	for range 20 {
		s.next()
	}
	s.settle()
	s.stop()
	reports := slices.DeleteFunc(s.updates, func(u chat.Update) bool { return u.Members == nil })
	if len(reports) > 4 { // for the login, the first message, Ada, and the notice
		t.Errorf("the members were fetched %d times", len(reports))
	}
}
