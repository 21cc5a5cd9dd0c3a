package waclient

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.mau.fi/whatsmeow/appstate"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

const day = 24 * time.Hour

// restartAfter stops the link, moves every time in link.json back, and starts it again.
func (s *scene) restartAfter(d time.Duration) {
	s.stop()
	path := s.dir.Join(recordFile)
	aged := regexp.MustCompile(`\d{4}-\d\d-\d\dT[^"]+`).ReplaceAllFunc(must(os.ReadFile(path)), func(stamp []byte) []byte {
		return must(must(time.Parse(time.RFC3339Nano, string(stamp))).Add(-d).MarshalText())
	})
	s.ok(os.WriteFile(path, aged, 0o600))
	s.start()
}

// throughADay runs a scene in each hour of a day, each time in a new process.
func (s *scene) throughADay(hourly func()) {
	for range 24 {
		s.restartAfter(time.Hour)
		hourly()
	}
}

// idle waits until the link is connected and has done the jobs that it has, and those
// that they queue.
func (s *scene) idle() {
	s.Helper()
	s.settle()
	c := must(s.link.current())
	<-c.up
	<-c.catchingUp.Done()
	for range 2 {
		done := make(chan struct{})
		c.jobs.add("end the test's wait", func(context.Context) error { close(done); return nil })
		select {
		case <-done:
		case <-s.ctx.Done():
			s.Fatal("the jobs never ended")
		}
	}
}

func (s *scene) between(what string, got, least, most int) {
	s.Helper()
	if got < least || got > most {
		s.Errorf("%d %s, want %d to %d", got, what, least, most)
	}
}

func TestAPaceBoundsADayOfTryingEverySecond(t *testing.T) {
	for p, want := range map[pace]int{
		loginPace: 317, lookupPace: 327, groupPace: 292, versionPace: 5, outdatedPace: 11, failedFetchPace: 50,
		wholeFetchPace: 6, recoveryPace: 1, historyPace: 337, pagePace: 10, expiredPace: 43, chunkPace: 105,
	} {
		var all paces
		began, got := time.Now(), 0
		for now := began; now.Sub(began) < day; now = now.Add(time.Second) {
			if all.wait(p, now) == 0 {
				all, got = all.after(p, 1, now), got+1
			}
		}
		if got != want {
			t.Errorf("%s: %d in a day, want %d", p.name, got, want)
		}
		if wait := all.wait(p, began.AddDate(-1, 0, 0)); wait > p.every {
			t.Errorf("%s: a wait of %v once the clock is put right", p.name, wait)
		}
	}
}

func TestADayOfRefusedLogins(t *testing.T) {
	t.Parallel()
	for _, code := range []int{400, 409, 413, 415, 418} {
		t.Run(strconv.Itoa(code), func(t *testing.T) {
			s := linked(t)
			s.server.FailLogins(code)
			s.server.Drop()
			held := func() {
				s.status("held", func(st chat.LinkStatus) bool { return st.Cause == chat.Rejected && st.RetryAt.After(time.Now()) })
			}
			held()
			st := s.link.Status()
			s.equal([]any{st.State, st.Linked, strings.Contains(st.Advice, "whatsapp-channel pair")}, []any{chat.AuthFailure, true, true})
			s.throughADay(held)
			s.between("logins", s.server.Stats().RefusedLogins, 4, 7)
			s.server.FailLogins(0)
			s.restartAfter(6 * time.Hour)
			s.settle()
		})
	}
}

func TestFailingLoginsAreBoundedAcrossRestarts(t *testing.T) {
	s := unlinked(t)
	s.pair(s.owner)
	s.server.FailLogins(501)
	s.start()
	failed := func() {
		s.status("waiting", func(st chat.LinkStatus) bool { return !st.RetryAt.IsZero() })
	}
	for range 2 * loginPace.burst {
		failed()
		s.restartAfter(time.Second)
	}
	s.between("logins", s.server.Stats().RefusedLogins, loginPace.burst, loginPace.burst+3) // a restart may cut one short
	s.server.FailLogins(0)
	s.restartAfter(loginPace.every)
	s.got(s.ada.Send("back"))
}

func TestAnOutageUsesUpNoLogins(t *testing.T) {
	s := unlinked(t)
	s.pair(s.owner)
	s.server.Outage()
	s.start()
	s.status("waiting", func(st chat.LinkStatus) bool { return !st.RetryAt.IsZero() })
	s.equal(len(s.link.currentRecord().Paces), 0)
}

func TestADayOfBrokenSettings(t *testing.T) {
	s := linked(t)
	s.owner.SaveContact(s.ada, "Ada") // an empty address book is asked for at each login
	s.owner.SetAsleep(true)
	broken := []appstate.WAPatchName{appstate.WAPatchRegularHigh, appstate.WAPatchRegular, appstate.WAPatchRegularLow}
	for _, name := range broken {
		s.server.TouchSettings(name)
	}
	s.idle()
	before := s.server.Stats()
	for _, name := range broken {
		s.server.BreakSettings(name)
	}
	s.throughADay(func() {
		for range 3 {
			for _, name := range broken {
				s.server.TouchSettings(name)
			}
			s.idle()
		}
	})
	after := s.server.Stats()
	s.equal(after.Recoveries, 1)
	s.between("whole fetches", after.WholeFetches-before.WholeFetches, 3, 3*7)
	s.between("fetches", after.SettingsFetches-before.SettingsFetches, 3, 3*(51+7))

	s.owner.SetAsleep(false)
	s.server.DeleteForMe(s.ada, s.ada, "3EB0A")
	s.restartAfter(2 * day)
	s.update("the deletion in the phone's copy", erases("3EB0A"))
	s.server.DeleteForMe(s.ada, s.ada, "3EB0B")
	s.update("the next deletion", erases("3EB0B"))
	s.equal(s.server.Stats().Recoveries, 2)
}

func TestADayOfFailingSettings(t *testing.T) {
	s := linked(t)
	s.owner.SaveContact(s.ada, "Ada")
	s.idle()
	s.server.FailSettings(true)
	before := s.server.Stats().SettingsFetches
	s.throughADay(func() {
		for range 4 {
			s.server.TouchSettings(deletionsCollection)
			s.idle()
		}
	})
	s.between("fetches", s.server.Stats().SettingsFetches-before, 24, 51)
	s.got(s.ada.Send("messages do not wait for them"))
}

func TestADayOfFailingLookups(t *testing.T) {
	s := linked(t)
	s.server.FailLookups(true)
	numbers := []chat.JID{nameOf(s.ada.PN)}
	s.throughADay(func() {
		s.settle()
		for range 60 {
			_, _ = s.link.Lookup(s.ctx, numbers)
		}
	})
	s.between("look-ups", s.server.Stats().Lookups, 24, 328)
	s.server.FailLookups(false)
	s.restartAfter(lookupPace.every)
	s.settle()
	s.equal(len(must(s.link.Lookup(s.ctx, numbers))), 1)
}

func TestADayOfThrottledGroupQueries(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Team", s.ada, s.owner)
	s.idle()
	s.server.FailGroupQueries(429)
	s.say(groupAddress(group), text("its members are known"))
	before := s.server.Stats().GroupQueries
	group.Add(s.bob)
	s.idle()
	s.say(groupAddress(group), text("and kept up by notices"))
	s.throughADay(func() {
		s.idle()
		s.got(s.ada.Send("hello", waserver.To(group)))
		s.settle()
		for range 10 {
			if _, err := s.link.Send(s.ctx, groupAddress(group), "3EB0A", text("hi"), chat.Timer{}, anyone); err == nil {
				t.Fatal("sent to a group whose members are unknown")
			}
		}
	})
	s.equal(s.server.Stats().GroupQueries-before, 1+24)
	s.server.FailGroupQueries(0)
	s.restartAfter(groupPace.every)
	s.update("the new member", func(u chat.Update) bool { return len(u.Members) == 3 })
}

func TestGroupsAreListedOnceADay(t *testing.T) {
	s := linked(t)
	group := s.server.NewGroup("Team", s.ada, s.owner)
	s.idle()
	before := s.server.Stats().GroupQueries
	s.throughADay(s.idle)
	s.equal(s.server.Stats().GroupQueries-before, 1)

	members := func(n int) func(chat.Update) bool {
		return func(u chat.Update) bool { return len(u.Members) == n }
	}
	s.stop()
	group.AddSilently(s.bob)
	s.start()
	s.got(s.ada.Send("who reads this?", waserver.To(group)))
	s.until("the members, ahead of the message", func() bool { return slices.ContainsFunc(s.updates, members(3)) })

	s.server.FailGroupQueries(500)
	group.Remove(s.bob, s.ada)
	s.idle()
	s.stop()
	s.server.FailGroupQueries(0)
	s.start()
	s.update("a change whose notice the last process took", members(1))

	lists := s.server.Stats().GroupLists
	s.newArchive.Store(true)
	s.start()
	s.idle()
	s.equal(s.server.Stats().GroupLists, lists+1)
}

func TestADayOfFailingVersionChecks(t *testing.T) {
	s := linked(t)
	s.server.FailVersionChecks(0, 1000)
	s.restartAfter(day)
	before := s.server.Stats().VersionChecks
	s.throughADay(func() {
		s.idle()
		s.link.refreshVersion(s.ctx, versionPace)
	})
	s.between("version checks", s.server.Stats().VersionChecks-before, 4, 9) // a restart may cut some short
}

func TestADayOfAskingASleepingPhoneForHistory(t *testing.T) {
	s := linked(t)
	s.owner.SetAsleep(true)
	oldest := s.got(s.ada.Send("the oldest"))
	s.throughADay(func() {
		s.settle()
		for s.link.MayRequestHistory(oldest) {
			asked := s.server.Stats().HistoryRequests
			ctx, giveUp := context.WithCancel(s.ctx)
			go func() {
				defer giveUp()
				_ = s.server.Wait(ctx, func(st waserver.Stats) bool { return st.HistoryRequests > asked })
			}()
			_ = s.link.RequestHistory(ctx, oldest)
		}
		if err := s.link.RequestHistory(s.ctx, oldest); err == nil || !strings.Contains(err.Error(), "too often") {
			t.Fatalf("one more request: %v", err)
		}
	})
	s.between("requests", s.server.Stats().HistoryRequests, 8, 11)
}

func TestADayOfAChunkThatCannotBeStored(t *testing.T) {
	s := unlinked(t)
	s.owner.Remember(waserver.Past{From: s.ada, Text: "old"})
	s.pair(s.owner)
	before(s, func(context.Context, []chat.History) error { return os.ErrInvalid })
	s.start()
	s.cause(chat.Storage)
	for range 3 * chunkPace.burst {
		tries := strings.Count(s.logText(), "cannot import history")
		s.restartAfter(time.Second)
		s.until("a try", func() bool { return strings.Count(s.logged.String(), "cannot import history") > tries })
	}
	s.between("downloads", s.server.Stats().Downloads, chunkPace.burst, 2*chunkPace.burst)
	before[[]chat.History](s, nil)
	s.restartAfter(chunkPace.every)
	s.until("history", func() bool { return len(s.batches) > 0 })
}
