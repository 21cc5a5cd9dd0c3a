package waclient

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mau.fi/whatsmeow/store"

	"whatsapp-channel/internal/chat"
)

func TestALogoutLeavesTheDeviceInMemoryAlone(t *testing.T) {
	for name, logOut := range map[string]func(*scene){
		"here":         func(s *scene) { s.ok(s.link.Logout(s.ctx)) },
		"on the phone": func(s *scene) { s.server.Unlink(); s.cause(chat.LoggedOut) },
	} {
		t.Run(name, func(t *testing.T) {
			s := linked(t)
			logOut(s)
			s.equal(accountOf(s.link.device), address(s.owner))
			s.equal(s.link.device.Save(s.ctx), store.ErrDeviceDeleted) // as a sync that was under way would try
			s.equal(must(s.link.keys.device(s.ctx)) == nil, true)
			s.equal(strings.Contains(s.logText(), "delete store"), false)
		})
	}
}

// leaveFiled stops the link with a message in its backlog, as a crash would, and
// has the handler refuse it. The channel is closed at the first refusal.
func (s *scene) leaveFiled(text string) <-chan struct{} {
	s.stop()
	s.ok(s.server.WaitOffline(s.ctx))
	s.alterKeys(`INSERT INTO backlog (message) VALUES (?)`, must(json.Marshal(chat.Message{Text: text})))
	tried := make(chan struct{})
	note := sync.OnceFunc(func() { close(tried) })
	before(s, func(context.Context, chat.Message) error {
		note()
		return errDiskFull
	})
	return tried
}

func TestBeingLoggedOutErasesNothingThatIsNotStored(t *testing.T) {
	s := linked(t)
	s.leaveFiled("acknowledged")
	s.server.Unlink()
	// Storing fails only once the connection has ended, so WhatsApp's refusal is what ends it.
	failed := make(chan struct{})
	fail := sync.OnceFunc(func() { close(failed) })
	before(s, func(ctx context.Context, _ chat.Message) error {
		if s.link.Status().State != chat.Recovering {
			<-ctx.Done()
			return ctx.Err()
		}
		fail()
		return errDiskFull
	})
	s.start()
	<-failed
	s.stop()

	before[chat.Message](s, nil)
	s.start()
	s.cause(chat.LoggedOut)
	s.equal(len(s.messages) > 0 && s.messages[0].Text == "acknowledged", true)
}

func TestUnlinkingWaitsForTheBacklog(t *testing.T) {
	s := linked(t)
	s.server.Ban(time.Hour)
	s.cause(chat.Banned)
	tried := s.leaveFiled("acknowledged")
	s.start()
	s.fails(s.link.Logout(s.ctx), chat.Unavailable, "would erase them")

	<-tried
	before[chat.Message](s, nil)
	s.equal(s.next().Text, "acknowledged")
}
