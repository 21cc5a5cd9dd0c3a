package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/simdisk"
	"whatsapp-channel/internal/watest/waserver"
)

var (
	powerCuts = flag.Int("cuts", 18, "how often TestPowerCuts cuts the power")
	ungated   = flag.Bool("ungated", false, "run TestPowerCuts with a gate that syncs nothing, to see it fail")
)

const (
	ordersPerCut = 4
	// Every so many cuts are followed by enough messages to be stored in batches.
	backlogEvery, backlogLength = 6, 90
)

// TestPowerCuts cuts the power at random points while orders stream in and replies out.
func TestPowerCuts(t *testing.T) {
	cuts, rng := *powerCuts, rand.New(rand.NewPCG(*chaosSeed, 0))
	w, phones := manyAdmins(t, cuts*ordersPerCut/chatLifetime+1)
	w.Patience = time.Minute
	l := &ledger{t: t, orders: map[string]*order{}}
	attached(t, w).Close() // which makes the archive
	disk := simdisk.Disk{Delay: 2 * time.Millisecond, Synced: t.TempDir(), Ungated: *ungated}
	if err := disk.Settle(string(w.Dir)); err != nil {
		t.Fatal(err)
	}
	onDisk := watest.WithEnv(simdisk.Variable + "=" + disk.String())

	var attending sync.WaitGroup
	defer attending.Wait()
	var claude *watest.Session
	boot := func(number int) {
		s := w.Session(t, onDisk)
		attending.Go(func() { l.attend(s, number) })
		claude = s
	}
	defer func() { claude.Kill() }()
	// These pauses wait for nothing. They scatter the cuts over every stage of the work.
	dawdle := func(mean time.Duration) { time.Sleep(time.Duration(rng.ExpFloat64() * float64(mean))) }

	written, notes := 0, 0
	for cut := range cuts {
		if cut%backlogEvery == 0 {
			for range backlogLength { // they are archived, and not pushed
				w.Owner.Send(fmt.Sprint("note ", notes), waserver.To(phones[0]))
				notes++
			}
		}
		waiting := w.Server.Stats().UnackedMessages
		boot(cut)
		if goal := rng.IntN(waiting + 1); waiting > backlogLength/2 {
			w.Wait("progress", func(s waserver.Stats) bool { return s.UnackedMessages <= goal })
		} else {
			w.WaitOnline()
			for range ordersPerCut {
				dawdle(15 * time.Millisecond)
				o := &order{chat: written / chatLifetime, place: written % chatLifetime}
				text := fmt.Sprintf("order %d.%d", o.chat, o.place)
				l.mu.Lock()
				l.orders[text] = o
				l.mu.Unlock()
				phones[o.chat].Send(text)
				written++
			}
		}
		dawdle(8 * time.Millisecond)
		claude.Kill()
		attending.Wait()
		w.WaitOffline()
		if rng.IntN(6) == 0 {
			continue // only a crash, whose unsynced writes the next cut may take
		}
		if err := disk.Cut(string(w.Dir), rng); err != nil {
			t.Fatal(err)
		}
	}

	boot(cuts)
	w.WaitAcked()
	w.Eventually("empty queues", func() bool {
		return strings.Contains(claude.Call("get_status", nil), "Messages: none waiting")
	})
	w.Serve() // to send what the session says until it goes
	claude.Kill()
	attending.Wait()
	w.Eventually("an empty outbox", func() bool { return linkStatus(t, w).Backlog.Unsent == 0 })

	resent := l.checkReplies(phones)
	givenUp := l.checkOrders(phones)
	if archived := strings.Count(w.MustRun("read", phones[0].Number, "--all"), ": note "); archived != notes {
		t.Errorf("the archive has %d of %d notes", archived, notes)
	}
	if s := w.Server.Stats(); s.Unreadable > 0 || s.RetryReceipts > 0 {
		t.Errorf("a ratchet went back: phones could not decrypt %d messages, and the program %d", s.Unreadable, s.RetryReceipts)
	}
	t.Logf("seed %d: %d cuts, %d notes, %d orders, %d marked repeats, %d given up, %d replies, %d sent again under their id",
		*chaosSeed, cuts, notes, len(l.orders), l.repeats, givenUp, len(l.replies), resent)
}

func TestAFailedSyncLetsNothingOut(t *testing.T) {
	w := start(t)
	disk := simdisk.Disk{FailWhile: filepath.Join(t.TempDir(), "failing")}
	claude := w.Session(t, watest.WithEnv(simdisk.Variable+"="+disk.String()))
	w.Admin.Send("before")
	claude.Reply(wantNext(t, claude, "before"), "noted")
	w.WaitAcked()

	if err := os.WriteFile(disk.FailWhile, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w.Admin.Send("during")
	w.WaitLog("cannot sync")
	w.WaitOffline()
	wantError(t, claude, "UNAVAILABLE", "reply", watest.Args{"chat_id": watest.AdminNumber, "text": "hi"})
	wantEqual(t, w.Server.Stats().UnackedMessages, 1)
	wantEqual(t, len(claude.Unread()), 0)

	if err := os.Remove(disk.FailWhile); err != nil {
		t.Fatal(err)
	}
	wantNext(t, claude, "during")
	w.WaitAcked()
	wantEqual(t, w.Server.Stats().RetryReceipts, 0)
}
