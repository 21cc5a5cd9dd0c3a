//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

// errand is the prompt of a subagent.
const errand = "run the errand"

// A puppet is a model that gives each answer when the test tells it to.
type puppet struct {
	w       *watest.World
	waiting chan chan clients.Reply
	last    atomic.Pointer[clients.Request]
}

func newPuppet() *puppet { return &puppet{waiting: make(chan chan clients.Reply, 8)} }

func (p *puppet) serve(t *testing.T, r clients.Request) clients.Reply {
	p.last.Store(&r)
	answer := make(chan clients.Reply, 1)
	p.waiting <- answer
	select {
	case reply := <-answer:
		return reply
	case <-t.Context().Done():
		return clients.Reply{Hang: true}
	}
}

func (p *puppet) waitAsked() {
	p.w.Eventually("the model to be asked", func() bool { return len(p.waiting) > 0 })
}

func (p *puppet) answer(reply clients.Reply) {
	p.waitAsked()
	<-p.waiting <- reply
}

func (p *puppet) say(text string) { p.answer(clients.Say(text)) }

func (p *puppet) run(command string) { p.answer(clients.Use("Bash", watest.Args{"command": command})) }

func (p *puppet) reply(text string) {
	p.answer(clients.Use("mcp__whatsapp__reply", watest.Args{"chat_id": "+" + watest.AdminNumber, "text": text}))
}

// A deskScene is an admin's phone and the real claude, with puppets for its model
// and its subagent's.
type deskScene struct {
	*clients.Desk
	t               *testing.T
	w               *watest.World
	claude          clients.Client
	model, subagent *puppet
	tape            tape
}

// newDeskScene has run setup, and opened no desk yet.
func newDeskScene(t *testing.T) *deskScene {
	t.Helper()
	s := &deskScene{t: t, model: newPuppet(), subagent: newPuppet()}
	s.w, s.claude = startWithClaude(t, func(r clients.Request) clients.Reply {
		switch {
		case len(r.Tools) == 0: // a title
			return clients.Say("A title")
		case strings.HasSuffix(strings.TrimSpace(r.Text), errand):
			return s.subagent.serve(t, r)
		}
		return s.model.serve(t, r)
	})
	s.model.w, s.subagent.w = s.w, s.w
	return s
}

func (s *deskScene) open(args ...string) {
	s.t.Helper()
	s.Desk = openShop(s.t, s.w, s.claude, args...)
	s.tape = tape{}
}

func (s *deskScene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// send has the admin write.
func (s *deskScene) send(text string) string {
	s.t.Helper()
	s.tapeHooks()
	id := s.w.Admin.Send(text)
	s.tape.steps = append(s.tape.steps, tapeStep{Phone: text, ID: id})
	return id
}

// sendMeanwhile is send to a busy claude. It waits until claude has queued the push.
func (s *deskScene) sendMeanwhile(text string) {
	s.t.Helper()
	id := s.send(text)
	s.w.Eventually("claude to queue "+text, func() bool { return strings.Contains(s.Transcript(), id) })
}

// stop sends /stop to a turn that is running.
func (s *deskScene) stop() {
	s.t.Helper()
	s.send("/stop")
	s.wantTold("Stopping shop")
}

// wantTold checks the admin's next messages, but for the welcome, and the progress
// line that a slow machine adds.
func (s *deskScene) wantTold(parts ...string) (last string) {
	s.t.Helper()
	for _, part := range parts {
		last = s.w.Admin.WaitMatch(part, func(m waserver.Message) bool { return m.EditOf == "" && !strings.ContainsAny(m.Text, "👋⏳") }).Text
		if !strings.Contains(last, part) {
			s.t.Fatalf("the phone was told %q, want %q", last, part)
		}
	}
	s.tape.told = append(s.tape.told, parts...)
	return last
}

// finish has the model end its turn, with words that must reach the phone.
func (s *deskScene) finish(words string) {
	s.t.Helper()
	s.model.say(words)
	s.WaitHook("Stop", words)
	s.wantTold(words)
	s.WaitReady()
}

// wantDenied has the model try a command after /stop.
func (s *deskScene) wantDenied(file string) {
	s.t.Helper()
	s.model.run("touch " + file)
	s.WaitHook("PreToolUse", file)
	s.WaitReady()
	wantMade(s.t, s.Desk, file, false)
}

// wantSettled checks that the phone has been told no more, and that no message is open.
func (s *deskScene) wantSettled() {
	s.t.Helper()
	s.w.Admin.Send("/status")
	wantNotIn(s.t, s.wantTold("WhatsApp: "), "waiting for Claude", "waiting for your yes", "not answered yet")
}

// begin has the model call a command that runs until end is called.
func (s *deskScene) begin(name string, inBackground bool) (end func()) {
	s.t.Helper()
	path := filepath.Join(s.Project, name)
	_ = os.Remove(path) // an earlier scene's
	s.must(syscall.Mkfifo(path, 0o600))
	s.model.answer(clients.Use("Bash", watest.Args{"command": "cat " + name, "run_in_background": inBackground}))
	var pipe *os.File
	s.w.Eventually("the command to run", func() bool {
		pipe, _ = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0) // it fails while nothing reads
		return pipe != nil
	})
	end = func() { pipe.Close() }
	s.t.Cleanup(end)
	return end
}

func (s *deskScene) beginCommand() (end func()) { return s.begin("slow", false) }

func (s *deskScene) beginBackgroundCommand() (end func()) { return s.begin("behind", true) }

func (s *deskScene) beginSubagent() (end func()) {
	s.model.answer(clients.Use("Agent", watest.Args{"description": "an errand", "prompt": errand, "subagent_type": "general-purpose"}))
	s.subagent.waitAsked()
	return func() { s.subagent.say("The errand is done.") }
}

// endMeanwhile ends a background task, and waits until the busy claude has queued the news.
func (s *deskScene) endMeanwhile(end func()) {
	s.t.Helper()
	queued := func() int {
		return len(slices.DeleteFunc(strings.Split(s.Transcript(), "\n"), func(line string) bool {
			return !strings.Contains(line, `"enqueue"`) || !strings.Contains(line, "<task-notification>")
		}))
	}
	before := queued()
	end()
	s.w.Eventually("claude to queue the task's result", func() bool { return queued() > before })
}
