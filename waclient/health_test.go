package waclient

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/store"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

func TestOutageFromTheFirstConnect(t *testing.T) {
	s := unlinked(t)
	s.pair(s.owner)
	end := s.server.Outage()
	s.start()
	s.status("recovering", func(st chat.LinkStatus) bool { return st.State == chat.Recovering && !st.RetryAt.IsZero() })
	_, err := s.link.Send(s.ctx, address(s.ada), "3EB0A", text("hi"), chat.Timer{}, anyone)
	s.equal(err, errOffline)
	end()
	s.settle()
	s.server.Drop()
	s.got(s.ada.Send("still there?"))
}

// withQuickPings runs the test again in a process of its own, since whatsmeow's ping
// times are unguarded globals. It reports whether this is that process.
func withQuickPings(t *testing.T) bool {
	t.Parallel()
	if os.Getenv("QUICK_PINGS") == "" {
		alone := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		alone.Env = append(os.Environ(), "QUICK_PINGS=1")
		if out, err := alone.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Fatalf("%v\n%s", err, out)
		}
		return false
	}
	whatsmeow.KeepAliveIntervalMin, whatsmeow.KeepAliveIntervalMax = 20*time.Millisecond, 30*time.Millisecond
	whatsmeow.KeepAliveResponseDeadline = time.Second
	return true
}

func TestDeadSocketIsReplaced(t *testing.T) {
	if !withQuickPings(t) {
		return
	}
	s := newScene(t)
	s.pair(s.owner)
	s.start()
	s.settle()
	s.server.GoSilent()
	s.got(s.ada.Send("into the void"))
	s.equal(strings.Contains(s.logText(), "stopped answering"), true)
}

func TestRefusalsAreKeptAcrossRestarts(t *testing.T) {
	t.Parallel()
	for cause, test := range map[chat.Cause]struct {
		inflict func(*waserver.Server)
		state   chat.State
		advice  string
		retry   time.Duration
	}{
		chat.Replaced:  {(*waserver.Server).Replace, chat.Disconnected, "Another program", time.Minute},
		chat.LoggedOut: {(*waserver.Server).Unlink, chat.AuthFailure, "whatsapp-channel pair", 0},
		chat.Banned:    {func(s *waserver.Server) { s.Ban(3 * time.Hour) }, chat.AuthFailure, "banned", 3 * time.Hour},
		chat.Outdated: {func(s *waserver.Server) {
			s.SetVersions(waserver.BuiltInVersion+9, waserver.BuiltInVersion+1)
			s.Drop()
		}, chat.AuthFailure, "Upgrade", time.Minute},
	} {
		t.Run(string(cause), func(t *testing.T) {
			s := linked(t)
			test.inflict(s.server)
			st := s.cause(cause)
			s.equal([]any{st.State, st.Ready, st.Linked, st.Account}, []any{test.state, false, cause != chat.LoggedOut, address(s.owner)})
			if !strings.Contains(st.Advice, test.advice) || max(time.Until(st.RetryAt), 0).Round(time.Minute) != test.retry {
				t.Errorf("status: %+v", st)
			}

			dials := s.server.Stats().Dials
			s.start()
			for _, kept := range []chat.LinkStatus{ReadStatus(s.dir), s.link.Status()} {
				s.equal([]any{kept.State, kept.Cause, kept.Advice}, []any{st.State, cause, st.Advice})
			}
			if st.Linked {
				s.fails(s.link.Logout(s.ctx), chat.Unavailable, "erased here")
			}
			s.stop()
			s.equal(s.server.Stats().Dials, dials)
			s.server.SetVersions(0, waserver.BuiltInVersion)
			s.pair(s.owner)
			s.equal(ReadStatus(s.dir).Cause, chat.Cause(""))
		})
	}
}

func TestLinkReturnsWhenABanEnds(t *testing.T) {
	s := linked(t)
	s.server.Ban(time.Hour)
	s.cause(chat.Banned)
	s.server.Ban(0)
	s.link.updateRecord(func(r *record) { r.Hold.Until = time.Now() })
	s.settle()
}

func TestOutdatedClientRefreshesItsVersion(t *testing.T) {
	s := linked(t)
	newer := waserver.BuiltInVersion + 7
	s.server.SetVersions(newer, newer)
	s.server.Drop()
	s.ok(s.server.WaitLogins(s.ctx, 2))
	s.start()
	s.ok(s.server.WaitLogins(s.ctx, 3))
	s.equal(s.server.Stats().RefusedLogins, 1)
	s.equal(ReadStatus(s.dir).ClientVersion, store.WAVersionContainer{2, 3000, newer}.String())
}

func TestPhoneSeen(t *testing.T) {
	s := linked(t)
	long := time.Now().AddDate(0, 0, -13)
	s.link.updateRecord(func(r *record) { r.PhoneSeen = long })
	s.got(s.ada.Send("not the phone"))
	s.got(s.owner.Send("nor this", waserver.FromDevice(5)))
	s.equal(s.link.Status().PhoneSeen, long)
	seen := s.got(s.owner.Send("the phone")).Time
	s.got(s.owner.Send("too soon to write down", waserver.At(seen.Add(time.Minute))))
	s.equal(ReadStatus(s.dir).PhoneSeen.Unix(), seen.Unix())
}

func TestBackoff(t *testing.T) {
	b := newRetryDelay()
	if first := b.Next(); first > firstRetry {
		t.Errorf("first wait: %v", first)
	}
	late := map[time.Duration]bool{}
	for i := range 100 {
		wait := b.Next()
		if wait <= 0 || wait > longestRetry || i > 10 && wait < longestRetry/2 {
			t.Fatalf("wait %d: %v", i, wait)
		}
		late[wait] = true
	}
	if len(late) < 50 {
		t.Error("no jitter")
	}
}

func TestHoldsLengthen(t *testing.T) {
	var r record
	now := time.Now()
	for _, want := range []time.Duration{time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 6 * time.Hour} {
		if r.refuse(refusal{cause: chat.Outdated}, now); r.Hold.Until.Sub(now) != want {
			t.Fatalf("hold %d lasts %v, want %v", r.Strikes, r.Hold.Until.Sub(now), want)
		}
	}
	if r.follow(nil, now); r.Hold.Cause != chat.Outdated {
		t.Error("a restart lifted the hold")
	}
	r.Hold.Build = "2.3000.1"
	if r.follow(nil, now); r.Hold.Cause != "" {
		t.Error("an upgrade did not lift the hold")
	}
}

func TestWakeIsNoticedAndQuietIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quiet, cancel := context.WithTimeout(t.Context(), 6*time.Hour)
		defer cancel()
		if awaitWake(quiet, time.Now) {
			t.Error("six quiet hours were taken for sleep")
		}
		lidClosed := time.Now().Add(95 * time.Second)
		woke := awaitWake(t.Context(), func() time.Time {
			if time.Now().After(lidClosed) {
				return time.Now().Add(time.Hour)
			}
			return time.Now()
		})
		if !woke || time.Since(lidClosed) > clockCheck {
			t.Errorf("woke: %v, after %v", woke, time.Since(lidClosed))
		}
		began := time.Now()
		if !awaitWake(t.Context(), func() time.Time { return began.Add(-100 * time.Since(began)) }) {
			t.Error("a clock that was set back went unnoticed")
		}
	})
}
