package agent

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
)

var ada = session.Event{Account: "15555550100@s.whatsapp.net", Chat: chat.AddressOf("15555550101@s.whatsapp.net")}

func newAgent(t *testing.T) *Agent {
	return &Agent{backend: &Backend{Name: claudeName, dir: config.Dir(t.TempDir())}, pools: newPools()}
}

func mustLoad(t *testing.T, a *Agent, from session.Event) *record {
	t.Helper()
	r, err := a.load(from)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestARecordBelongsToOneAccountAndBackend(t *testing.T) {
	a := newAgent(t)
	r := mustLoad(t, a, ada)
	r.Admins = thread{ID: "one", Backend: claudeName}
	if err := r.save(); err != nil {
		t.Fatal(err)
	}
	if other := mustLoad(t, a, session.Event{Account: "15555550199@s.whatsapp.net", Chat: ada.Chat}); other.Admins.ID != "" || other.dir == r.dir {
		t.Errorf("another account has %+v", other)
	}
	a.backend.Name = codexName
	r = mustLoad(t, a, ada)
	if answer, _ := r.resume("", codexName); r.Admins.ID != "" || !strings.Contains(answer, "belongs to claude") {
		t.Errorf("another back end has %+v, and /resume says %q", r, answer)
	}
}

func TestTitledThreadsAreKeptForGood(t *testing.T) {
	r := &record{Admins: thread{ID: "first", Title: "keep"}}
	for n := range 2 * mostKept {
		r.endThread(chat.Admin)
		r.Admins.ID = strconv.Itoa(n)
	}
	if len(r.Kept) != mostKept+1 || r.Kept[mostKept].ID != "first" {
		t.Errorf("kept %v", r.Kept)
	}
}

func TestAFaultyUpdateChangesNoNote(t *testing.T) {
	m := memory(t.TempDir())
	if _, err := m.applyUpdate(`{"summary": "s", "files": {"MEMORY.md": "index", "old.md": "old"}}`); err != nil {
		t.Fatal(err)
	}
	if _, err := m.applyUpdate(`{"summary": "s", "files": {"old.md": "", "new.md": "new"}}`); err != nil {
		t.Fatal(err)
	}
	for _, answer := range []string{
		"Sorry.", `{"files": {"new.md": "x"}}`,
		`{"summary": "s", "files": {"new.md": "x", "../memory/MEMORY.md": "x"}}`,
		`{"summary": "s", "files": {"new.md": "x", "run.sh": "x"}}`,
		`{"summary": "s", "files": {"new.md": "` + strings.Repeat("x", memorySize) + `"}}`,
	} {
		_, err := m.applyUpdate(answer)
		if notes, _ := m.read(); err == nil || !maps.Equal(notes, map[string]string{"MEMORY.md": "index", "new.md": "new"}) {
			t.Errorf("%.70s gave %v and left %.100v", answer, err, notes)
		}
	}
}

func TestLastOccurrence(t *testing.T) {
	for now, want := range map[string]string{"2027-03-01 03:29:59": "2027-02-28 03:30:00", "2027-03-01 03:30:00": "2027-03-01 03:30:00"} {
		at, _ := time.Parse(time.DateTime, now)
		if got := lastOccurrence("03:30", at).Format(time.DateTime); got != want {
			t.Errorf("at %s it is %s", now, got)
		}
	}
}

func TestWhatNeedsApproval(t *testing.T) {
	group := chat.AddressOf("120363000000000001@g.us")
	for _, c := range []struct {
		in          chat.Address
		tool, input string
		free        bool
	}{
		{ada.Chat, "mcp__whatsapp__search_messages", `{}`, true},
		{ada.Chat, "mcp__whatsapp__ask", `{"chat_id": "15555550101@s.whatsapp.net"}`, true},
		{ada.Chat, "mcp__whatsapp__ask", `{"chat_id": "15555550102@s.whatsapp.net"}`, false},
		{group, "mcp__whatsapp__ask", `{"chat_id": "120363000000000001@g.us"}`, false},
		{ada.Chat, "mcp__whatsapp__create_reminder", `{}`, false},
		{ada.Chat, "mcp__mail__reply", `{}`, false},
		{ada.Chat, "reply", `{}`, false},
	} {
		if needsNoApproval(c.in, c.tool, json.RawMessage(c.input)) != c.free {
			t.Errorf("wrong for %+v", c)
		}
	}
}

// idleChild is a child that is only ever closed, and is slow to go.
type idleChild struct {
	child
	closed bool
}

func (c *idleChild) close() {
	time.Sleep(grace)
	c.closed = true
}

func TestLanesShareTheCapAndRetire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, began := newAgent(t), time.Now()
		started := make(chan time.Duration, mostRunning+2)
		work := func(role chat.Role) job {
			return func(ctx context.Context, l *lane) {
				_, release := l.acquireSlot(ctx, role)
				defer release()
				started <- time.Since(began)
				time.Sleep(time.Minute)
			}
		}
		for n := range mostRunning + 1 {
			a.enqueue(t.Context(), session.Event{Account: ada.Account, Chat: chat.AddressOf(chat.JID(strconv.Itoa(n) + "@lid"))}, work(chat.Guest))
		}
		synctest.Wait()
		kept := new(idleChild)
		a.enqueue(t.Context(), ada, func(ctx context.Context, l *lane) {
			work(chat.Admin)(ctx, l)
			l.pools[chat.Admin].idle <- struct{}{}
			l.idle[chat.Admin] = kept
		})
		if synctest.Wait(); len(started) != mostRunning+1 {
			t.Errorf("%d turns run, want the guests' cap and the admin", len(started))
		}
		a.work.Wait()
		if len(started) != mostRunning+2 || !kept.closed || len(a.lanes) > 0 || time.Since(began) != 2*time.Minute+idleTime {
			t.Errorf("after %v: %d turns ran, child closed: %v, lanes: %d", time.Since(began), len(started), kept.closed, len(a.lanes))
		}
	})
}

// busyChild has a command running in the background.
type busyChild struct {
	worker
	work   tasks
	closed atomic.Bool
}

func (c *busyChild) tasks() *tasks         { return &c.work }
func (c *busyChild) output() <-chan []byte { return nil }
func (c *busyChild) close()                { c.closed.Store(true) }

func TestIdleChildrenAreCappedAndABusyOneStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(t)
		ctx, stop := context.WithCancel(t.Context())
		keep := func(n int, c child) {
			from := session.Event{Account: ada.Account, Chat: chat.AddressOf(chat.JID(strconv.Itoa(n) + "@lid"))}
			a.enqueue(ctx, from, func(_ context.Context, l *lane) { l.keep(chat.Admin, c) })
			synctest.Wait()
		}
		for n := range mostIdle + 2 {
			c := new(busyChild)
			if keep(n, c); c.closed.Load() != (n >= mostIdle) {
				t.Errorf("idle child %d closed: %v", n, c.closed.Load())
			}
		}
		busy := &busyChild{work: tasks{running: []string{"build"}, used: true}}
		keep(99, busy)
		time.Sleep(3 * idleTime)
		if synctest.Wait(); busy.closed.Load() {
			t.Error("a child was closed while its command ran")
		}
		stop()
		if a.work.Wait(); !busy.closed.Load() {
			t.Error("the child has outlived its lane")
		}
	})
}

func TestANewThreadDoesNotWaitForTheOldChild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, old, began := newAgent(t), new(idleChild), time.Now()
		ctx, stop := context.WithCancel(t.Context())
		a.enqueue(ctx, ada, func(ctx context.Context, l *lane) {
			defer stop()
			l.pools[chat.Admin].idle <- struct{}{}
			l.idle[chat.Admin] = old
			if _, err := l.do(ctx, &record{Admins: thread{ID: "old"}, dir: t.TempDir()}, "new", ""); err != nil || time.Since(began) > 0 {
				t.Errorf("/new gave %v after %v", err, time.Since(began))
			}
		})
		if a.work.Wait(); !old.closed {
			t.Error("the child has outlived its lane")
		}
	})
}

func TestWhatAMessagePassesToJoinATurn(t *testing.T) {
	for name, c := range map[string]struct {
		before session.Event
		joins  bool
	}{
		"scheduled work":      {session.Event{Kind: session.Scheduled, Text: "/report"}, true},
		"a project's command": {session.Event{Kind: chat.Text, Text: "/report"}, false},
		"one of ours":         {session.Event{Kind: session.Command, Text: "new "}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			a := newAgent(t)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			a.enqueue(ctx, ada, func(ctx context.Context, _ *lane) { <-ctx.Done() })
			synctest.Wait()
			for _, e := range []session.Event{c.before, {Kind: chat.Text, Text: "make it blue"}} {
				e.Account, e.Chat, e.Role = ada.Account, ada.Chat, chat.Admin
				a.dispatch(ctx, e)
			}
			if _, next := a.lanes[0].nextMessage(); next.Text != map[bool]string{true: "make it blue"}[c.joins] {
				t.Errorf("after %s, %q joins the turn", name, next.Text)
			}
		})
	}
}

// notingChild has a command running, and would write notes if it were asked.
type notingChild struct{ busyChild }

func (*notingChild) alive() bool { return true }
func (*notingChild) run(context.Context, string, supervisor) (string, error) {
	return `{"summary": "we spoke of plums"}`, nil
}

// laneWithThread returns Ada's lane, whose child has a thread in the agent's folder.
func laneWithThread(t *testing.T, c *notingChild) (*lane, *record) {
	l := &lane{Agent: newAgent(t), chat: ada.Chat, watched: c}
	l.Root = t.TempDir()
	r := mustLoad(t, l.Agent, ada)
	r.Admins = thread{ID: "one", Backend: claudeName, Root: l.Root, Active: time.Now().Add(-time.Hour)}
	if err := r.save(); err != nil {
		t.Fatal(err)
	}
	return l, r
}

func TestTheDailyUpdateEndsNoBackgroundCommand(t *testing.T) {
	for _, running := range [][]string{nil, {"build"}} {
		c := &notingChild{busyChild{work: tasks{running: running, used: true}}}
		l, _ := laneWithThread(t, c)
		l.updateMemoryIfActive(t.Context(), ada, time.Now())
		if l.closing.Wait(); c.closed.Load() != (running == nil) {
			t.Errorf("with %q running, the child is closed: %v", running, c.closed.Load())
		}
	}
}

func TestAStopJustAfterATurnReachesWhatItLeftRunning(t *testing.T) {
	l, _ := laneWithThread(t, &notingChild{busyChild{work: tasks{running: []string{"build"}, used: true}}})
	l.account, l.lanes = ada.Account, []*lane{l}
	order := ada
	order.Role, order.Text = chat.Admin, "status"
	l.newTurn(t.Context(), order).noteTasks(&turn.Event{Kind: turn.Finished})
	if said := l.runCommandAtOnce(order); !strings.Contains(said, "busy for") {
		t.Errorf("/status says %q", said)
	}
	order.Text = "stop"
	if said := l.runCommandAtOnce(order); said != "" {
		t.Errorf("/stop says %q while the command runs", said)
	}
	next, release := l.acquireSlot(t.Context(), chat.Admin)
	defer release()
	if cause := context.Cause(next); !errors.Is(cause, errStopped) {
		t.Errorf("the lane's next work ends with %v", cause)
	}
}

func TestASummaryStaysWithItsProject(t *testing.T) {
	l, r := laneWithThread(t, &notingChild{busyChild{work: tasks{used: true}}})
	if err := l.updateMemory(t.Context(), r, chat.Admin); err != nil {
		t.Fatal(err)
	}
	for _, step := range [][2]string{{t.TempDir(), ""}, {l.Root, "we spoke of plums"}} {
		if _, err := l.changeRoot(t.Context(), r, step[0]); err != nil || r.Admins.Summary != step[1] {
			t.Errorf("/root gave %v and the summary %q, want %q", err, r.Admins.Summary, step[1])
		}
	}
}
