package waclient

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

var errDiskFull = errors.New("disk full")

func TestNothingOvertakesAMessageThatWasNotStored(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Team", s.ada, s.owner)
	s.ok(s.server.WaitAcked(s.ctx))
	for _, fail := range []func() error{func() error { return errDiskFull }, func() error { panic(errDiskFull) }} {
		before(s, func(_ context.Context, m chat.Message) error {
			if m.Text == "first" {
				return fail()
			}
			return nil
		})
		logins := s.server.Stats().Logins
		ids := []string{must(s.ada.Send("first", waserver.To(group))), must(s.bob.Send("second")), must(s.ada.Send("third"))}
		if st := s.cause(chat.Storage); !strings.Contains(st.Advice, "disk full") {
			t.Errorf("advice: %s", st.Advice)
		}
		s.ok(s.server.Wait(s.ctx, func(st waserver.Stats) bool { return st.Logins > logins }))
		s.equal(s.server.Stats().UnackedMessages, 3)

		before[chat.Message](s, nil)
		for _, id := range ids {
			s.got(id, nil)
		}
		s.cause("")
		s.settle()
	}
	s.equal(s.server.Stats().RetryReceipts, 0)
}

func TestFaultInTheKeysIsNotAcknowledged(t *testing.T) {
	s := linked(t)
	s.got(s.ada.Send("before"))
	s.settle()
	must(s.link.keys.db.Exec("PRAGMA query_only = 1"))
	id := must(s.ada.Send("during"))
	s.cause(chat.Storage)
	s.ok(s.server.Wait(s.ctx, func(st waserver.Stats) bool { return st.Logins > 1 }))
	s.equal([]int{s.server.Stats().UnackedMessages, s.server.Stats().RetryReceipts}, []int{1, 0})
	must(s.link.keys.db.Exec("PRAGMA query_only = 0"))
	s.equal(s.got(id, nil).Text, "during")
	s.cause("")
}

func TestStopInTheMiddleOfAMessage(t *testing.T) {
	s := linked(t)
	entered := make(chan struct{})
	before(s, func(ctx context.Context, _ chat.Message) error {
		close(entered)
		<-ctx.Done()
		return ctx.Err()
	})
	id := must(s.ada.Send("do not lose me"))
	<-entered
	s.stop()
	s.ok(<-s.ran)
	before[chat.Message](s, nil)
	s.start()
	s.equal(s.got(id, nil).Text, "do not lose me")
	s.equal(s.server.Stats().RetryReceipts, 0)
}

func TestPlaceholderOutlastsAFailure(t *testing.T) {
	s := linked(t)
	var failed atomic.Bool
	before(s, func(context.Context, chat.Message) error {
		if !failed.Swap(true) {
			return errDiskFull
		}
		return nil
	})
	id, later := must(s.ada.SendViewOnce()), must(s.ada.Send("seen it?"))
	m := s.got(id, nil)
	for s.equal(m.Kind, chat.ViewOnce); m.ID == id; { // its acknowledgement may have been cut off
		m = s.next()
	}
	s.equal(m.ID, later)
}

func TestBacklogComesInOrderAndMayAskQuestions(t *testing.T) {
	s := linked(t)
	s.stop()
	s.ok(s.server.WaitOffline(s.ctx))
	const n = 300
	for i := range n {
		must(s.ada.Send(strconv.Itoa(i)))
	}
	before(s, func(ctx context.Context, m chat.Message) error {
		if m.Text != "0" {
			return nil
		}
		_, err := s.link.Lookup(ctx, []chat.JID{m.Sender.JID})
		return err
	})
	s.start()
	for i := range n {
		s.equal(s.next().Text, strconv.Itoa(i))
	}
	s.settle()
	s.equal([]int{s.server.Stats().Logins, s.server.Stats().Lookups}, []int{2, 1})
}

func TestHandledTextLeavesTheDisk(t *testing.T) {
	s := linked(t)
	onDisk := func(text string) bool {
		for _, path := range must(filepath.Glob(s.dir.Keys() + "*")) {
			if !strings.HasSuffix(path, "-shm") && bytes.Contains(must(os.ReadFile(path)), []byte(text)) {
				return true
			}
		}
		return false
	}
	s.got(s.ada.Send("a private remark"))
	s.settle()
	s.link.buffer.flush() // as its timer does
	s.equal(onDisk("a private remark"), false)

	// What a crash leaves when it comes between the receipt and the clearing.
	s.ok(s.link.buffer.PutBufferedEvent(s.ctx, [32]byte{1}, []byte("left by a crash"), s.link.Status().PhoneSeen))
	s.equal(onDisk("left by a crash"), true)
	s.start()
	s.settle()
	s.got(s.ada.Send("after the backlog"))
	s.equal(onDisk("left by a crash"), false)
	s.equal(strings.Contains(s.logText(), "private remark"), false)
}

func BenchmarkBacklog(b *testing.B) {
	s := newScene(b)
	s.pair(s.owner)
	s.start()
	s.settle()
	s.stop()
	s.ok(s.server.WaitOffline(s.ctx))
	for range b.N {
		must(s.ada.Send("a message of about the usual length, give or take a word"))
	}
	b.ResetTimer()
	s.start()
	s.settle()
}

func TestSendersSeeNothing(t *testing.T) {
	s := linked(t)
	must(s.owner.WaitSignal(s.ctx, waserver.Unavailable))
	s.got(s.bob.Send("anyone there?"))
	s.say(address(s.ada), text("hello"))
	s.start()
	s.settle()
	s.equal(len(s.bob.Signals()), 0)
	for _, signal := range s.owner.Signals() {
		if signal.Kind == waserver.Available {
			t.Error("the link announced itself as available")
		}
	}
}

func TestThePhonesCopyIsNotAcknowledgedBeforeItIsStored(t *testing.T) {
	s := linked(t)
	entered := make(chan struct{})
	before(s, func(ctx context.Context, m chat.Message) error {
		if m.Kind.IsPlaceholder() {
			return nil
		}
		close(entered)
		<-ctx.Done()
		return ctx.Err()
	})
	id := must(s.ada.Send("only the phone can read this", waserver.Undecryptable(), waserver.NeverResent(), waserver.ResentByOwner()))
	s.got(id, nil)
	<-entered
	must(s.link.Lookup(s.ctx, []chat.JID{nameOf(s.bob.PN)})) // an early receipt has arrived by the time this returns
	s.equal(s.server.Stats().UnackedMessages, 1)
	before[chat.Message](s, nil)
	s.start()
	s.equal(s.got(id, nil).Text, "only the phone can read this")
	s.settle()
}

func TestFailedCommitOfTheKeysIsNotAcknowledged(t *testing.T) {
	s := linked(t)
	s.got(s.ada.Send("before"))
	s.settle()
	// A deferred constraint lets every statement pass, and fails the commit.
	must(s.link.keys.db.Exec(`
		CREATE TABLE trap (id PRIMARY KEY, other REFERENCES trap DEFERRABLE INITIALLY DEFERRED);
		CREATE TRIGGER spring AFTER INSERT ON whatsmeow_event_buffer BEGIN INSERT INTO trap VALUES (1, -1); END`))
	id := must(s.ada.Send("during"))
	s.ok(s.server.WaitLogins(s.ctx, 2))
	s.equal([]int{s.server.Stats().UnackedMessages, s.server.Stats().RetryReceipts}, []int{1, 0})

	must(s.link.keys.db.Exec(`DROP TRIGGER spring`))
	s.got(id, nil)
	s.got(s.ada.Send("after"))
	s.equal(s.server.Stats().RetryReceipts, 0)
}
