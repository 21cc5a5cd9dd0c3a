package holder

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
)

// A scene is one state folder. It has no device, so its link dials nothing.
type scene struct {
	*testing.T
	ctx context.Context
	dir config.Dir
}

func newScene(t *testing.T) *scene {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &scene{t, ctx, config.Dir(t.TempDir())}
}

// process returns a Node, which shares nothing with another but the folder.
func (s *scene) process() *Node {
	n := Open(s.dir, slog.New(slog.DiscardHandler))
	s.Cleanup(func() { n.Close(0) })
	return n
}

func (s *scene) session(n *Node, project string) *Client {
	c := n.Session(session.Profile{Kind: session.Push, Project: project})
	s.Cleanup(c.Close)
	return c
}

func (s *scene) status(c *Client) ops.Status { return must(c.Call(s.ctx, ops.GetStatus, ops.None{})) }

// callSoon begins a call, and returns the way to wait for its end.
func callSoon(ctx context.Context, c *Client) (wait func() (ops.Status, error)) {
	var status ops.Status
	ended := make(chan error, 1)
	go func() {
		var err error
		status, err = c.Call(ctx, ops.GetStatus, ops.None{})
		ended <- err
	}()
	return func() (ops.Status, error) {
		err := <-ended
		return status, err
	}
}

// playHolder lets the test be the holder, to stop where a real one cannot be stopped.
func (s *scene) playHolder() *net.UnixListener {
	listener := must(listen(s.dir))
	context.AfterFunc(s.ctx, func() { listener.Close() })
	return listener
}

// greet accepts a client and returns its greeting.
func (s *scene) greet(listener net.Listener, version int) (*wire, frame) {
	w := newWire(must(listener.Accept()))
	context.AfterFunc(s.ctx, func() { w.Close() })
	hello := must(w.receive())
	w.send(frame{Protocol: version, PID: 4242})
	return w, hello
}

func holds(n *Node) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.server != nil && !n.server.stopped()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTheFirstProcessHoldsTheLinkAndTheSecondTakesOver(t *testing.T) {
	s := newScene(t)
	first, second := s.process(), s.process()
	early, late := s.session(first, "/early"), s.session(second, "/late")
	s.status(early)
	if got := s.status(late).Sessions; len(got) != 2 || !holds(first) || holds(second) {
		t.Fatalf("sessions %+v; the first holds: %v; the second: %v", got, holds(first), holds(second))
	}
	early.Close()
	first.Close(0)
	if got := s.status(late).Sessions; len(got) != 1 || !got[0].You || !holds(second) {
		t.Errorf("sessions %+v; the second holds: %v", got, holds(second))
	}
}

func TestAnOpenCallGoesToEachNextHolderUnderTheSameID(t *testing.T) {
	s := newScene(t)
	listener := s.playHolder()
	wait := callSoon(s.ctx, s.session(s.process(), "/app"))

	first, hello := s.greet(listener, protocol)
	call := must(first.receive())
	first.Close()
	second, helloAgain := s.greet(listener, protocol)
	again := must(second.receive())
	if call.Call == "" || again.Call != call.Call || helloAgain.Profile.ID != hello.Profile.ID {
		t.Errorf("call %q of %q came again as %q of %q", call.Call, hello.Profile.ID, again.Call, helloAgain.Profile.ID)
	}
	listener.Close()
	second.Close()
	if status := must(wait()); status.Holder != os.Getpid() {
		t.Errorf("with nobody left, the caller did not become the holder: %+v", status)
	}
}

// A reply finishes the messages that its call names as shown. One that is still being
// written may yet be lost with the process.
func TestACallNamesOnlyEventsThatHaveBeenWrittenWhole(t *testing.T) {
	s := newScene(t)
	listener, c := s.playHolder(), s.session(s.process(), "/app")
	begun, finish := make(chan struct{}), make(chan struct{})
	go func() {
		_ = c.Deliver(s.ctx, func(session.Event) error {
			close(begun)
			<-finish
			return nil
		})
	}()
	callSoon(s.ctx, c)
	w, _ := s.greet(listener, protocol)
	nextCall := func() (f frame) {
		for f.Call == "" {
			f = must(w.receive())
		}
		w.send(frame{Call: f.Call, Result: []byte("{}")})
		return f
	}
	nextCall()
	w.send(frame{Event: &session.Event{Seq: 1}})
	<-begun
	callSoon(s.ctx, c)
	during := nextCall().Shown
	close(finish)
	c.AwaitWrite()
	callSoon(s.ctx, c)
	if after := nextCall().Shown; during != 0 || after != 1 {
		t.Errorf("a call names event %d during the write, and %d after it", during, after)
	}
	listener.Close()
	w.Close()
}

func TestAHolderOfAnotherVersionIsNamedAndLeftAlone(t *testing.T) {
	s := newScene(t)
	listener, n := s.playHolder(), s.process()
	wait := callSoon(s.ctx, s.session(n, "/app"))
	s.greet(listener, protocol+1)
	if _, err := wait(); !chat.Unavailable.Is(err) || !strings.Contains(err.Error(), "process 4242") || holds(n) {
		t.Errorf("got %v; the caller holds the link: %v", err, holds(n))
	}
}

// dialAs connects to the real holder, frame by frame.
func (s *scene) dialAs(hello frame) (*wire, frame) {
	w := newWire(must(dial(s.dir)))
	context.AfterFunc(s.ctx, func() { w.Close() })
	w.send(hello)
	return w, must(w.receive())
}

func TestAClientOfAnotherVersionLearnsWhoHoldsTheLinkAndNothingMore(t *testing.T) {
	s := newScene(t)
	c := s.session(s.process(), "/app")
	s.status(c)
	w, greeting := s.dialAs(frame{Protocol: protocol + 1, Profile: &session.Profile{ID: "other", Kind: session.Push}})
	if greeting.Protocol != protocol || greeting.PID != os.Getpid() {
		t.Errorf("the greeting is %+v", greeting)
	}
	w.send(frame{Call: "1", Op: ops.GetStatus.Name})
	if answer, err := w.receive(); err == nil {
		t.Errorf("its call is answered: %s", answer.Result)
	}
	if got := s.status(c).Sessions; len(got) != 1 {
		t.Errorf("it is attached: %+v", got)
	}
}

func TestTheSocketRunsNoOperationThatBelongsInTheCallersProcess(t *testing.T) {
	s := newScene(t)
	s.status(s.session(s.process(), "/app"))
	w, _ := s.dialAs(frame{Protocol: protocol})
	for _, name := range []string{ops.Allow.Name, ops.ListChats.Name, "unheard of"} {
		w.send(frame{Call: name, Op: name})
		if answer := must(w.receive()); answer.Error == nil || !strings.Contains(answer.Error.Message, "another version") {
			t.Errorf("%s: %+v", name, answer)
		}
	}
}

func TestACallerWhoGivesUpWithdrawsThatCallAndCarriesOn(t *testing.T) {
	s := newScene(t)
	listener, c := s.playHolder(), s.session(s.process(), "/app")
	ctx, giveUp := context.WithCancel(s.ctx)
	wait := callSoon(ctx, c)
	w, _ := s.greet(listener, protocol)
	call := must(w.receive())
	giveUp()
	if _, err := wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("the call ends with %v", err)
	}
	if f := must(w.receive()); !f.Withdraw || f.Call != call.Call {
		t.Errorf("the holder is sent %+v", f)
	}

	wait = callSoon(s.ctx, c)
	next := must(w.receive())
	w.send(frame{Call: call.Call, Result: json.RawMessage(`{"holder": 1}`)}) // it crossed the withdrawal
	w.send(frame{Call: next.Call, Result: json.RawMessage(`{"holder": 2}`)})
	if got := must(wait()).Holder; got != 2 {
		t.Errorf("the next call gets answer %d", got)
	}
}

func TestAPromptClosesWhenItsCallIsWithdrawnOrItsCallerGoes(t *testing.T) {
	s := newScene(t)
	if err := os.WriteFile(s.dir.Access(), []byte(`{"allowFrom": ["+15555550101"], "admins": ["+15555550101"]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	watcher := s.session(s.process(), "/app")
	awaitPrompts := func(n int) {
		for s.status(watcher).Prompts != n { // s.ctx bounds it
			backoff.Sleep(s.ctx, redial)
		}
	}
	awaitPrompts(0)
	w, _ := s.dialAs(frame{Protocol: protocol, Caller: watcher.caller})
	for _, call := range []string{"first", "second"} {
		w.send(frame{Call: call, Op: ops.Permit.Name, Args: json.RawMessage(`{"tool": "Bash"}`)})
	}
	awaitPrompts(2)
	w.send(frame{Call: "first", Withdraw: true})
	awaitPrompts(1)
	w.Close()
	awaitPrompts(0)
}

func TestAnAgentsChildSpeaksForItsTurnAndNeverHoldsTheLink(t *testing.T) {
	s := newScene(t)
	in := chat.AddressOf("15555550101@s.whatsapp.net", "900000000000101@lid")
	parent, child := s.process(), s.process()
	agent := s.session(parent, "/agent")
	s.status(agent)
	child.Turn = agent.TurnOf(in)
	tool := s.session(child, "/child")
	if got := s.status(tool).Sessions; len(got) != 1 || !got[0].You {
		t.Errorf("the child is not taken for the agent: %+v", got)
	}

	agent.Close()
	parent.Close(0)
	if must(child.tryToHold()) {
		t.Fatal("the child has taken the free lock")
	}
	listener := s.playHolder()
	callSoon(s.ctx, tool)
	if _, hello := s.greet(listener, protocol); hello.Profile != nil || hello.Caller.Chat != in || hello.Caller.Session != agent.caller.Session {
		t.Errorf("it greets the next holder with %+v", hello)
	}
}

func TestAskingForTheStatusStartsNoLink(t *testing.T) {
	s := newScene(t)
	n := s.process()
	command := n.Client("/app")
	defer command.Close()
	if _, err := command.CallIfHeld(s.ctx, ops.GetStatus, ops.None{}); !errors.Is(err, ErrNobody) {
		t.Errorf("CallIfHeld says %v", err)
	}
	if s.status(command).Holder != 0 || holds(n) {
		t.Error("the command has become the holder")
	}
}

func TestAStateFolderMayBeTooLongForASocketsPath(t *testing.T) {
	s := newScene(t)
	s.dir = config.Dir(filepath.Join(string(s.dir), strings.Repeat("x", longestSocket)))
	s.status(s.session(s.process(), "/one"))
	if got := s.status(s.session(s.process(), "/two")).Sessions; len(got) != 2 {
		t.Errorf("the sessions are %+v", got)
	}
}
