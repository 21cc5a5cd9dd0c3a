package waclient

import (
	"bytes"
	"context"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/durable"
	"whatsapp-channel/internal/watest/waserver"
)

// A scene is a loopback WhatsApp, three phones, and a Link with all that its
// handler has been given.
type scene struct {
	testing.TB
	ctx             context.Context
	server          *waserver.Server
	owner, ada, bob *waserver.Phone
	dir             config.Dir
	log             *slog.Logger

	link *Link
	ran  chan error
	stop func()

	newArchive atomic.Bool // the handler knows no group

	mu       sync.Mutex
	stored   chan struct{} // closed and replaced when the log or one of the lists grows
	logged   bytes.Buffer
	messages []chat.Message
	taken    int
	updates  []chat.Update
	batches  [][]chat.History
	unkept   []chat.Address
	copies   map[string][]byte                // by chat and id
	refuse   func(context.Context, any) error // asked before anything is stored
}

// A resend is a question to Handler.MayResend. See before.
type resend struct {
	to, requester chat.Address
	id            string
}

func anyone([]chat.Address) error { return nil }

func unlinked(t *testing.T) *scene {
	t.Parallel()
	return newScene(t)
}

func newScene(t testing.TB) *scene {
	server := must(waserver.Start())
	ctx, cancel := context.WithTimeout(server.Context(context.Background()), time.Minute)
	s := &scene{
		TB: t, ctx: ctx, server: server, dir: config.Dir(t.TempDir()), stop: func() {}, stored: make(chan struct{}),
		owner: server.NewPhone("15555550100", "Owner"), ada: server.NewPhone("15555550101", "Ada"), bob: server.NewPhone("15555550102", "Bob"),
	}
	s.log = slog.New(slog.NewTextHandler(s, nil))
	t.Cleanup(func() {
		s.stop()
		cancel()
		server.Close()
		if t.Failed() {
			t.Log(s.logText())
		}
	})
	return s
}

func linked(t *testing.T) *scene {
	s := unlinked(t)
	s.server.AskForFewKeys()
	s.pair(s.owner)
	s.start()
	s.settle()
	return s
}

func (s *scene) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.stored)
	s.stored = make(chan struct{})
	return s.logged.Write(p)
}

func (s *scene) logText() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.String()
}

func (s *scene) pair(phone *waserver.Phone) {
	s.Helper()
	account, err := Pair(s.ctx, s.dir, s.log, Pairing{QR: func(code string, _ bool) { s.scan(phone, code) }})
	s.ok(err)
	s.equal(account, address(phone))
}

// scan does not wait for the phone. What came of it shows in the result of Pair.
func (s *scene) scan(phone *waserver.Phone, code string) {
	go func() { _ = phone.Scan(s.ctx, code) }()
}

// start opens and runs the link, as a new process would.
func (s *scene) start() {
	s.stop()
	link, ran := must(OpenBehind(s.ctx, durable.NewGate(), s.dir, s.log)), make(chan error, 1)
	s.link = link
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		ran <- link.Run(ctx, Handler{
			Message: func(ctx context.Context, batch ...chat.Message) (err error) {
				for i := 0; i < len(batch) && err == nil; i++ {
					err = s.store(ctx, batch[i], func() { s.messages = append(s.messages, batch[i]) })
				}
				return err
			},
			Update: func(ctx context.Context, u []chat.Update) error {
				return s.store(ctx, u, func() { s.updates = append(s.updates, u...) })
			},
			MayResend: func(to, requester chat.Address, id string) bool {
				return s.store(ctx, resend{to, requester, id}, func() {}) == nil
			},
			KnowsGroups: func() bool { return !s.newArchive.Load() },
			Keeps: func(c chat.Address) bool {
				s.mu.Lock()
				defer s.mu.Unlock()
				return !slices.ContainsFunc(s.unkept, c.Is)
			},
			Copy: func(to, _ chat.Address, id string) ([]byte, error) {
				s.mu.Lock()
				defer s.mu.Unlock()
				return s.copies[string(to.JID)+id], nil
			},
			History: func(ctx context.Context, h []chat.History) error {
				return s.store(ctx, h, func() { s.batches = append(s.batches, h) })
			},
		})
	})
	s.ran, s.stop = ran, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		if err := link.Close(); err != nil {
			s.Error(err)
		}
	})
}

// alterKeys runs a statement on device.db, while the link is stopped.
func (s *scene) alterKeys(statement string, args ...any) {
	k := must(openKeys(s.ctx, s.dir))
	defer k.close()
	must(k.db.Exec(statement, args...))
}

func (s *scene) store(ctx context.Context, v any, keep func()) error {
	s.mu.Lock()
	refuse := s.refuse
	s.mu.Unlock()
	if refuse != nil {
		if err := refuse(ctx, v); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	keep()
	close(s.stored)
	s.stored = make(chan struct{})
	return nil
}

// before has f asked before each T is stored. A nil f ends that.
func before[T any](s *scene, f func(context.Context, T) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = func(ctx context.Context, v any) error {
		if v, ok := v.(T); ok && f != nil {
			return f(ctx, v)
		}
		return nil
	}
}

func (s *scene) settle() {
	s.Helper()
	s.status("ready", func(st chat.LinkStatus) bool { return st.State == chat.Ready })
	s.ok(s.server.WaitAcked(s.ctx))
}

func (s *scene) status(what string, want func(chat.LinkStatus) bool) chat.LinkStatus {
	s.Helper()
	for {
		st, changed := s.link.watch()
		if want(st) {
			return st
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
			s.Fatalf("never %s: %+v", what, st)
		}
	}
}

func (s *scene) cause(want chat.Cause) chat.LinkStatus {
	s.Helper()
	return s.status(string(want), func(st chat.LinkStatus) bool { return st.Cause == want })
}

// until waits for done, which may read the lists.
func (s *scene) until(what string, done func() bool) {
	s.Helper()
	for {
		s.mu.Lock()
		ok, stored := done(), s.stored
		s.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-stored:
		case <-s.ctx.Done():
			s.Fatalf("no %s; server: %+v", what, s.server.Stats())
		}
	}
}

// next returns the next message that the handler stored.
func (s *scene) next() (m chat.Message) {
	s.Helper()
	s.until("message", func() bool {
		if s.taken == len(s.messages) {
			return false
		}
		m = s.messages[s.taken]
		s.taken++
		return true
	})
	return m
}

// got is next, for the message that a phone has just sent.
func (s *scene) got(id string, err error) chat.Message {
	s.Helper()
	s.ok(err)
	m := s.next()
	if m.ID != id {
		s.Fatalf("waited for %s, got %+v", id, m)
	}
	return m
}

func (s *scene) update(what string, match func(chat.Update) bool) {
	s.Helper()
	s.until(what, func() bool { return slices.ContainsFunc(s.updates, match) })
}

func (s *scene) say(to chat.Address, out chat.Outgoing) string {
	s.Helper()
	id := MessageID(string(out.Kind) + out.Text + string(to.JID))
	_, err := s.link.Send(s.ctx, to, id, out, chat.Timer{}, anyone)
	s.ok(err)
	return id
}

func (s *scene) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func (s *scene) fails(err error, code chat.Code, words string) {
	s.Helper()
	if !code.Is(err) || !strings.Contains(err.Error(), words) {
		s.Fatalf("got %v, want %s with %q", err, code, words)
	}
}

func address(p *waserver.Phone) chat.Address { return chat.AddressOf(nameOf(p.PN), nameOf(p.LID)) }

func groupAddress(g *waserver.Group) chat.Address { return chat.AddressOf(nameOf(g.JID)) }

func text(s string) chat.Outgoing { return chat.Outgoing{Kind: chat.Text, Text: s} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
