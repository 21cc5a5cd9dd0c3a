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
	t.Parallel()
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

// leaveFiled stops the link with a message that the first release has filed, and
// has the handler refuse it. The channel is closed at the first refusal.
func (s *scene) leaveFiled(text string) <-chan struct{} {
	s.stop()
	s.ok(s.server.WaitOffline(s.ctx))
	s.alterKeys(`CREATE TABLE backlog (id INTEGER PRIMARY KEY, message BLOB NOT NULL)`)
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
	tried := s.leaveFiled("acknowledged")
	s.server.Unlink()
	s.start()
	<-tried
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
