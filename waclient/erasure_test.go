package waclient

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

func erases(id string) func(chat.Update) bool {
	return func(u chat.Update) bool {
		return u.Erased != nil && slices.ContainsFunc(u.Erased.Messages, func(key chat.MessageKey) bool { return key.ID == id })
	}
}

func (s *scene) erasure(id string) (in chat.Address, erased chat.Erasure) {
	s.Helper()
	s.until("erasure of "+id, func() bool {
		i := slices.IndexFunc(s.updates, erases(id))
		if i >= 0 {
			in, erased = s.updates[i].Address, *s.updates[i].Erased
		}
		return i >= 0
	})
	return in, erased
}

func TestWhatThePhoneDeletesIsReported(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Team", s.ada, s.owner)
	want := func(m chat.Message, through time.Time) {
		t.Helper()
		in, erased := s.erasure(m.ID)
		s.equal([]any{in, erased.Messages, erased.Through.Unix()}, []any{m.Chat, []chat.MessageKey{{ID: m.ID, Sender: m.Sender}}, through.Unix()})
	}
	direct, own, shared := s.got(s.ada.Send("a")), s.got(s.owner.Send("b", waserver.To(s.ada))), s.got(s.ada.Send("c", waserver.To(group)))
	s.server.DeleteForMe(s.ada, s.ada, direct.ID)
	s.server.DeleteForMe(s.ada, s.owner, own.ID)
	s.server.DeleteForMe(group, s.ada, shared.ID)
	for _, m := range []chat.Message{direct, own, shared} {
		want(m, time.Time{})
	}

	last := time.Now().Add(-time.Hour)
	direct, shared = s.got(s.ada.Send("d")), s.got(s.ada.Send("e", waserver.To(group)))
	s.server.ClearChat(s.ada, last, direct.ID)
	s.server.DeleteChat(group, last, shared.ID)
	want(direct, last)
	want(shared, last)

	direct = s.got(s.ada.Send("f"))
	s.server.ClearChat(s.ada, time.Now().AddDate(30, 0, 0), direct.ID)
	if _, erased := s.erasure(direct.ID); erased.Through.After(time.Now()) || erased.Through.Before(direct.Time) {
		t.Errorf("a range that ends in thirty years was taken to end at %v", erased.Through)
	}
}

func TestADeletionMadeOfflineComesAheadOfItsMessage(t *testing.T) {
	s := linked(t)
	s.idle()
	for _, fetch := range []string{"whole", "by patches"} {
		s.stop()
		id := must(s.ada.Send("deploy"))
		s.server.DeleteForMe(s.ada, s.ada, id)
		before(s, func(context.Context, chat.Message) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !slices.ContainsFunc(s.updates, erases(id)) {
				t.Errorf("fetched %s, the deletion came after its message", fetch)
			}
			return nil
		})
		s.start()
		s.got(id, nil)
		s.settle()
	}
}

func TestADeletionOutlastsAnExitBeforeItIsStored(t *testing.T) {
	s := linked(t)
	s.server.DeleteForMe(s.ada, s.ada, "3EB0A")
	s.erasure("3EB0A")
	before(s, func(_ context.Context, updates []chat.Update) error {
		if slices.ContainsFunc(updates, erases("3EB0B")) {
			return errors.New("disk full")
		}
		return nil
	})
	s.server.DeleteForMe(s.ada, s.ada, "3EB0B")
	s.cause(chat.Storage)
	s.stop()
	before[[]chat.Update](s, nil)
	s.start()
	s.erasure("3EB0B")
}

func TestTheReleasedRecordOpensAndEarlierDeletionsFollow(t *testing.T) {
	s := linked(t)
	s.server.DeleteForMe(s.ada, s.ada, "3EB0A")
	s.erasure("3EB0A")
	s.stop()
	s.updates = nil
	released := `{"device": "DEVICE", "account": {"jid": "15555550100@s.whatsapp.net"}, "syncPercent": 100, "addressBook": true, "strikes": 2,
		"phoneSeen": "2026-12-30T10:00:00Z", "restrictedUntil": "2099-01-01T00:00:00Z",
		"version": {"number": [2, 3000, 2000000000], "checked": "NOW"}}`
	released = strings.NewReplacer("DEVICE", s.link.currentRecord().Device, "NOW", time.Now().Format(time.RFC3339)).Replace(released)
	s.ok(os.WriteFile(s.dir.Join(recordFile), []byte(released), 0o600))
	s.start()
	s.erasure("3EB0A")
	r := s.link.currentRecord()
	s.equal([]any{r.Strikes, r.Restricted.Year(), r.Syncing, r.Version.current().String()}, []any{2, 2099, false, "2.3000.2000000000"})
}

func TestHistoryFromTheFutureIsClamped(t *testing.T) {
	s := unlinked(t)
	s.owner.Remember(waserver.Past{From: s.ada, Text: "from a wrong clock", At: time.Now().AddDate(40, 0, 0)})
	s.pair(s.owner)
	s.start()
	s.until("history", func() bool { return len(s.batches) > 0 })
	s.stop()
	if at := s.batches[0][0].Messages[0].Time; at.After(time.Now()) {
		t.Errorf("dated %v", at)
	}
}
