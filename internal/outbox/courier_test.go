package outbox

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

// connect links the scene to a WhatsApp on loopback, and starts its couriers.
func (s *scene) connect() (ctx context.Context, server *waserver.Server, owner *waserver.Phone) {
	server = must(waserver.Start())
	s.Cleanup(func() { server.Close() })
	ctx, cancel := context.WithTimeout(server.Context(s.Context()), time.Minute)
	s.Cleanup(cancel)
	owner = server.NewPhone(account.JID.User(), "Owner")
	scan := func(code string, _ bool) { go func() { _ = owner.Scan(ctx, code) }() } // Pair reports a failure
	s.gate.SetAccount(must(waclient.Pair(ctx, s.dir, s.log, waclient.Pairing{QR: scan})))
	s.link = must(waclient.Open(ctx, s.dir, s.log))

	var running sync.WaitGroup
	s.Cleanup(func() {
		running.Wait()
		s.link.Close()
	})
	running.Go(func() { s.Outbox.Run(ctx) })
	running.Go(func() {
		_ = s.link.Run(ctx, waclient.Handler{ // it ends with ctx
			Message:   func(context.Context, ...chat.Message) error { return nil },
			History:   func(context.Context, []chat.History) error { return nil },
			Update:    func(context.Context, []chat.Update) error { return nil },
			Keeps:     func(chat.Address) bool { return true },
			Receipt:   s.Confirm,
			Copy:      s.Copy,
			MayResend: s.MayResend,
		})
	})
	s.ok(s.link.WaitReady(ctx))
	return ctx, server, owner
}

func textsOn(phone *waserver.Phone) (texts []string) {
	for _, m := range phone.Received() {
		texts = append(texts, m.Text)
	}
	return texts
}

func TestWhatIsPostedInAnOutageArrivesInOrderAndPromptsAreNotArchived(t *testing.T) {
	s := newScene(t)
	ctx, server, _ := s.connect()
	phone := server.NewPhone(admin.JID.User(), "Ada")

	end := server.Outage()
	replies := must(s.post(admin, letter(store.Reply, "one", "two")))
	prompt := must(s.post(admin, letter(store.Private, "three")))[0]
	end()
	s.ok(s.Drain(ctx))

	last := must(phone.WaitFor(ctx, "three"))
	if got := textsOn(phone); !slices.Equal(got, []string{"one", "two", "three"}) || last.ID != prompt {
		t.Errorf("the phone has %q, the last as %s and not %s", got, last.ID, prompt)
	}
	s.update(func(tx *store.Tx) error {
		for id, want := range map[string]bool{replies[0]: true, replies[1]: true, prompt: false} {
			m, archived, err := tx.Message(must(tx.UpsertPeer(admin)).Key, id)
			s.ok(err)
			if archived != want {
				t.Errorf("%s %q is archived: %v", id, m.Text, archived)
			}
		}
		return nil
	})
}

func TestAReplyStopsAtAGuestWhomTheArchiveHasMissed(t *testing.T) {
	s := newScene(t)
	ctx, server, owner := s.connect()
	ada, bob := server.NewPhone(admin.JID.User(), "Ada"), server.NewPhone(guest.JID.User(), "Bob")
	group := chat.AddressOf(chat.JID(server.NewGroup("Team", owner, ada, bob).JID.String()))
	s.allow(group)
	s.setMembers(group, account, admin)

	must(s.post(group, letter(store.Reply, "the secret")))
	must(ada.WaitFor(ctx, "was not sent"))
	if _, err := s.post(group, letter(store.Reply, "the secret")); !chat.NotApproved.Is(err) {
		t.Errorf("the second try is not stopped at Post: %v", err)
	}
	must(s.post(group, letter(store.Notice, "a notice")))
	must(bob.WaitFor(ctx, "a notice"))
	if got := textsOn(bob); len(got) != 1 {
		t.Errorf("the guest has %q", got)
	}
}
