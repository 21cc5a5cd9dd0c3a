package outbox

import (
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

func (s *scene) wantUnconfirmed(chats ...chat.Address) {
	s.Helper()
	s.update(func(tx *store.Tx) error {
		got := must(tx.UnconfirmedSends(time.Now().Add(-time.Hour)))
		if len(got) != len(chats) {
			s.Fatalf("unconfirmed: %+v, want %v", got, chats)
		}
		for i, u := range got {
			if !u.Chat.Is(chats[i]) {
				s.Errorf("unconfirmed: %+v, want %v", got, chats)
			}
		}
		return nil
	})
}

func TestASendIsUnconfirmedUntilAPhoneThatItWasForHasIt(t *testing.T) {
	s := newScene(t)
	ctx, server, owner := s.connect()
	ada := server.NewPhone(admin.JID.User(), "Ada")
	group := chat.AddressOf(chat.JID(server.NewGroup("Team", owner, ada).JID.String()))
	s.allow(group)
	s.setMembers(group, account, admin)

	switchOn := ada.SwitchOff()
	var ids []string
	for _, to := range []chat.Address{admin, group} {
		ids = append(ids, must(s.post(to, letter(store.Reply, "hello")))...)
		s.ok(s.Drain(ctx))
	}
	s.ok(server.WaitAcked(ctx)) // the receipts for the owner's copies
	s.ok(s.Confirm(ctx, waclient.Receipt{In: guest, From: guest, IDs: ids}))
	s.wantUnconfirmed(admin, group)

	switchOn()
	must(s.WaitReceived(ctx, ids))
	s.wantUnconfirmed()

	alone := chat.AddressOf(chat.JID(server.NewGroup("Mine", owner).JID.String()))
	s.allow(alone)
	s.setMembers(alone, account)
	if got := must(s.WaitReceived(ctx, must(s.post(alone, letter(store.Reply, "hello"))))); len(got) != 1 {
		t.Error("the owner's receipt does not count in a group of one")
	}
}

func TestOneRefusedFirstMessageBarsOnlyItsRecipient(t *testing.T) {
	s := newScene(t)
	ctx, server, _ := s.connect()
	// send returns why a first message failed, and whether WhatsApp was asked.
	send := func(to chat.Address) (why string, tried bool) {
		before := server.Stats().Sends
		sends := must(s.Wait(ctx, must(s.post(to, letter(store.Approved, "hello")))))
		if failure := sends[0].Failure; failure != nil {
			why = failure.Message
		}
		s.ok(s.Drain(ctx))
		return why, server.Stats().Sends > before
	}
	s.update(func(tx *store.Tx) error { // The admin has been warned already, so that no warning counts as a try.
		for n := range 10 {
			must(tx.FirstSince("unsent "+string(person(110+n).JID), time.Now()))
		}
		return nil
	})
	for n := range maxBars {
		if until := s.link.Status().Restricted; !until.IsZero() {
			t.Fatalf("%d refusals restrict the account", n)
		}
		welcoming, refusing := person(110+2*n), person(111+2*n)
		server.NewPhone(welcoming.JID.User(), "")
		if why, _ := send(welcoming); why != "" {
			t.Fatalf("after %d refusals: %s", n, why)
		}
		server.RejectSends(463, server.NewPhone(refusing.JID.User(), ""))
		for _, want := range []bool{true, false} {
			if why, tried := send(refusing); tried != want || !strings.Contains(why, "463") {
				t.Fatalf("tried: %v, want %v; %s", tried, want, why)
			}
		}
	}
	server.NewPhone(person(119).JID.User(), "")
	if why, tried := send(person(119)); tried || !strings.Contains(why, "starting new chats") {
		t.Errorf("after several refusals, tried: %v; %s", tried, why)
	}
}
