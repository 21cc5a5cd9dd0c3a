package waclient

import (
	"slices"
	"strings"
	"testing"

	"go.mau.fi/whatsmeow/proto/waE2E"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

func (s *scene) stopKeeping(c chat.Address) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unkept = append(s.unkept, c)
}

func (s *scene) hasSecret(id string) (has bool) {
	s.ok(s.link.keys.db.QueryRow(`SELECT EXISTS (SELECT 1 FROM whatsmeow_message_secrets WHERE message_id = ?)`, id).Scan(&has))
	return has
}

func TestHistoryLeavesSecretsOnlyOfKeptChats(t *testing.T) {
	s := unlinked(t)
	body := &waE2E.Message{Conversation: new("old"), MessageContextInfo: &waE2E.MessageContextInfo{MessageSecret: make([]byte, 32)}}
	ids := s.owner.Remember(waserver.Past{From: s.ada, Proto: body}, waserver.Past{From: s.bob, Proto: body})
	s.stopKeeping(address(s.bob))
	s.pair(s.owner)
	s.start()
	s.until("history", func() bool {
		return slices.ContainsFunc(slices.Concat(s.batches...), func(h chat.History) bool { return h.Chat.Address.Is(address(s.bob)) })
	})
	s.equal([]bool{s.hasSecret(ids[0]), s.hasSecret(ids[1])}, []bool{true, false})
}

func TestOurPollNeedsNoStoredSecret(t *testing.T) {
	s := linked(t)
	s.stopKeeping(address(s.ada))
	poll := s.say(address(s.ada), chat.Outgoing{Kind: chat.Poll, Text: "Ship?", Options: []string{"Yes", "No"}})
	must(s.ada.Next(s.ctx))
	s.equal(s.hasSecret(poll), false)
	s.equal(s.got(s.ada.Vote(poll, []string{"Yes"})).Kind, chat.Vote)
}

func TestTroubleInAChatThatIsNotKeptIsOnlyCounted(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Club", s.bob, s.owner)
	s.stopKeeping(address(s.bob))
	s.stopKeeping(groupAddress(group))
	for _, to := range [][]waserver.Option{nil, {waserver.To(group)}} {
		first := s.got(s.bob.Send("gossip", to...))
		s.got(s.bob.EditSealed(first.ID, "more gossip"))
		s.got(s.bob.SendViewOnce(to...))
		s.got(s.bob.Send("garbled", append(to, waserver.Undecryptable(), waserver.NeverResent())...))
		// A repeat finds no entry in the buffer, and is still not handed over.
		s.settle()
		s.link.buffer.flush()
		s.ok(s.bob.Redeliver(first.ID))
	}
	kept := s.got(s.ada.SendViewOnce())
	s.stop()
	log := s.logText()
	if strings.Contains(log, s.bob.LID.User) || strings.Contains(log, s.bob.Number) || strings.Contains(log, group.JID.User) {
		t.Error("the log names a chat that is not kept")
	}
	s.equal([]bool{strings.Contains(log, kept.ID), strings.Contains(log, "not kept")}, []bool{true, true})
}
