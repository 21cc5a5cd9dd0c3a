package waclient

import (
	"context"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

// past returns the history that the handler has stored, by id.
func (s *scene) past() map[string]chat.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	byID := map[string]chat.Message{}
	for _, batch := range s.batches {
		n := 0
		for _, h := range batch {
			n += len(h.Messages)
			for _, m := range h.Messages {
				byID[m.ID] = m
			}
		}
		if n > historyBatch {
			s.Errorf("a batch of %d messages", n)
		}
	}
	return byID
}

func TestHistorySurvivesARestartAndDelaysNothing(t *testing.T) {
	s := unlinked(t)
	past := []waserver.Past{{From: s.owner, Chat: s.bob, Text: "mine"}}
	for i := range 2500 {
		past = append(past, waserver.Past{From: s.ada, Text: strconv.Itoa(i)})
	}
	ids := s.owner.Remember(past...)
	entered := make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	before(s, func(ctx context.Context, _ []chat.History) error {
		enter()
		<-ctx.Done()
		return ctx.Err()
	})
	s.pair(s.owner)
	s.start()
	<-entered
	s.got(s.ada.Send("live"))
	s.ok(s.server.WaitAcked(s.ctx))
	s.equal(s.link.Status().State, chat.Syncing)
	s.stop()

	before(s, func(context.Context, []chat.History) error { return errDiskFull })
	s.start()
	s.cause(chat.Storage)
	before[[]chat.History](s, nil)
	s.cause("")
	s.settle()
	got := s.past()
	s.equal(len(got), len(past))
	mine, hers := got[ids[0]], got[ids[1]]
	s.equal([]any{mine.Text, mine.Chat, mine.Sender, mine.FromMe}, []any{"mine", address(s.bob), address(s.owner), true})
	s.equal([]any{hers.Text, hers.Chat, hers.Sender, hers.FromMe}, []any{"0", address(s.ada), address(s.ada), false})
	s.stop()
	s.equal([]int{len(s.messages), len(must(os.ReadDir(s.dir.Join(historyFolder))))}, []int{1, 0})
}

func TestRequestHistory(t *testing.T) {
	s := unlinked(t)
	ids := s.owner.Remember(waserver.Past{From: s.ada, Text: "long ago", OnDemand: true}, waserver.Past{From: s.ada, Text: "lately"})
	s.pair(s.owner)
	s.start()
	s.settle()
	s.equal(len(s.past()), 1)
	s.ok(s.link.RequestHistory(s.ctx, s.past()[ids[1]]))
	oldest := s.past()[ids[0]]
	s.equal(oldest.Text, "long ago")
	s.ok(s.link.RequestHistory(s.ctx, oldest)) // there is nothing earlier

	s.owner.SetAsleep(true)
	ctx, cancel := context.WithCancel(s.ctx)
	go func() {
		defer cancel()
		_ = s.server.Wait(ctx, func(st waserver.Stats) bool { return st.HistoryRequests == 3 })
	}()
	if s.link.RequestHistory(ctx, oldest) == nil {
		t.Error("a phone that is off answered")
	}
}

func TestNews(t *testing.T) {
	s := unlinked(t)
	s.owner.SaveContact(s.ada, "Ada Lovelace")
	group := s.server.NewGroup("Team", s.ada, s.owner)
	s.pair(s.owner)
	s.start()
	team := func(what, name string, members int) {
		t.Helper()
		s.update(what, func(u chat.Update) bool {
			return u.Address == groupAddress(group) && u.Name == name && u.Members != nil && len(u.Members) == members
		})
	}
	team("group after connecting", "Team", 2)
	s.update("address book", func(u chat.Update) bool { return u.Address.Is(address(s.ada)) && u.Name == "Ada Lovelace" })
	s.settle()

	s.owner.SaveContact(s.bob, "Robert")
	s.update("new contact", func(u chat.Update) bool { return u.Address.Is(address(s.bob)) && u.Name == "Robert" })
	s.got(s.bob.Send("hi"))
	s.update("push name", func(u chat.Update) bool { return u.Address == address(s.bob) && u.PushName == "Bob" })
	must(s.bob.SetTimer(24 * time.Hour))
	s.update("timer", func(u chat.Update) bool {
		return u.Address == address(s.bob) && u.Timer != nil && u.Timer.After == 24*time.Hour
	})
	must(s.bob.SetTimer(0))
	s.update("timer off", func(u chat.Update) bool { return u.Address == address(s.bob) && u.Timer != nil && u.Timer.After == 0 })

	group.Add(s.bob)
	group.Rename("Crew")
	team("changed group", "Crew", 3)
	s.equal(must(s.link.Group(s.ctx, nameOf(group.JID))).Members[0], chat.Member{Address: address(s.ada), Admin: true})
	group.Remove(s.owner)
	team("leaving", "", 0)

	// The loopback phones send no receipt of this kind.
	read := &events.Receipt{Chat: s.bob.LID, Sender: s.owner.LID, Type: types.ReceiptTypeRead}
	read.MessageIDs = []string{"SEEN"}
	must(s.link.current()).handle(read)
	s.update("read on the phone", func(u chat.Update) bool {
		return u.Address == address(s.bob) && u.Read != nil && u.Read.IDs[0] == "SEEN"
	})
	must(s.link.current()).handle(&events.MarkChatAsRead{JID: s.bob.LID})
	s.update("marked as unread", func(u chat.Update) bool { return u.Address == address(s.bob) && u.Flagged })
}
