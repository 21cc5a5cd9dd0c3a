package watest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"uuid"
)

var channelFlag = []string{"--dangerously-load-development-channels", "server:whatsapp"}

// A Session is the program as an MCP server, with a script in Claude Code's place.
type Session struct {
	ID      string // CLAUDE_CODE_SESSION_ID
	Project string // the project folder

	Initialized Initialized
	Tools       []Tool
	Startup     time.Duration // from the program's start to the list of tools

	w       *World
	t       TB
	env     []string
	parent  *exec.Cmd
	product *os.Process
	stderr  string // a file

	writing sync.Mutex
	stdin   *os.File

	watch    watch
	lastID   int
	answers  map[string]frame
	events   []Event // those not consumed yet
	passed   []Event // the last few that were
	verdicts []Verdict
	settled  map[int]bool // verdicts that WantVerdict has taken
}

// A SessionOption changes how a Session starts.
type SessionOption func(*sessionPlan)

type sessionPlan struct {
	id, project, client, entrypoint string
	parentArgs, args, env           []string
}

// Project names the session's folder, which is made under Home.
func Project(name string) SessionOption { return func(p *sessionPlan) { p.project = name } }

// SessionID chooses the id, as when a session is resumed.
func SessionID(id string) SessionOption { return func(p *sessionPlan) { p.id = id } }

// NoFlag is Claude Code started without turning the channel on.
func NoFlag() SessionOption { return ParentArgs() }

// ParentArgs replaces the arguments on claude's command line.
func ParentArgs(args ...string) SessionOption { return func(p *sessionPlan) { p.parentArgs = args } }

// Headless is claude -p.
func Headless() SessionOption {
	return func(p *sessionPlan) { p.parentArgs, p.entrypoint = []string{"-p", "hello"}, "sdk-cli" }
}

// Client is another MCP client, which sets none of Claude Code's variables.
func Client(name string) SessionOption {
	return func(p *sessionPlan) { p.client, p.parentArgs, p.entrypoint = name, nil, "" }
}

// WithArgs gives the program arguments, such as --read-only.
func WithArgs(args ...string) SessionOption { return func(p *sessionPlan) { p.args = args } }

// WithEnv adds NAME=value entries to the session's environment.
func WithEnv(env ...string) SessionOption {
	return func(p *sessionPlan) { p.env = append(p.env, env...) }
}

// Session starts the program as Claude Code does, by default with the channel
// on, and returns after the handshake. That does not wait for WhatsApp.
func (w *World) Session(t TB, opts ...SessionOption) *Session {
	t.Helper()
	p := sessionPlan{id: uuid.NewV4().String(), project: "project", client: "claude-code", entrypoint: "cli", parentArgs: channelFlag}
	for _, opt := range opts {
		opt(&p)
	}
	s := &Session{
		ID: p.id, Project: filepath.Join(w.Home, p.project), w: w, t: t, env: p.env,
		stderr: filepath.Join(w.root, "stderr-"+rand.Text()), answers: map[string]frame{}, settled: map[int]bool{},
	}
	check(t, os.MkdirAll(s.Project, 0o700))
	if p.entrypoint != "" {
		s.env = append([]string{
			"CLAUDECODE=1", "CLAUDE_PROJECT_DIR=" + s.Project, "CLAUDE_CODE_SESSION_ID=" + s.ID, "CLAUDE_CODE_ENTRYPOINT=" + p.entrypoint,
		}, p.env...)
	}
	s.start(p)
	started := time.Now()
	s.handshake(p.client)
	s.Startup = time.Since(started)
	return s
}

func (s *Session) start(p sessionPlan) {
	s.t.Helper()
	self, err := os.Executable()
	check(s.t, err)
	s.parent = exec.Command(self, p.parentArgs...)
	s.parent.Args[0], s.parent.Dir = strings.TrimSuffix(p.client, "-code"), s.Project
	s.parent.Env = s.w.Env(slices.Concat(s.env, []string{
		childVariable + "=" + strings.Join(append([]string{s.w.binary}, p.args...), "\n"), stderrVariable + "=" + s.stderr,
	})...)
	// Not StdinPipe, which closes with the parent: KillParent must leave it open.
	input, stdin, err := os.Pipe()
	check(s.t, err)
	defer input.Close()
	s.parent.Stdin, s.stdin = input, stdin
	stdout, err := s.parent.StdoutPipe()
	check(s.t, err)
	report, err := s.parent.StderrPipe()
	check(s.t, err)
	check(s.t, s.parent.Start())

	line, _ := bufio.NewReader(report).ReadString('\n')
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil {
		stdin.Close()
		s.t.Fatalf("the program did not start (%v): %s", s.parent.Wait(), line)
	}
	s.product, err = os.FindProcess(pid)
	check(s.t, err)
	go func() {
		s.read(stdout)
		_ = s.parent.Wait() // the exit code tells
		s.watch.end()
	}()
	s.t.Cleanup(func() {
		s.Kill()
		s.stdin.Close()
		reportCrash(s.t, s.Stderr())
	})
}

// Pid returns the program's own process id.
func (s *Session) Pid() int { return s.product.Pid }

// Stderr returns what the program has written there.
func (s *Session) Stderr() string {
	data, _ := os.ReadFile(s.stderr) // the parent made it before it gave the pid
	return string(data)
}

// Close ends the program's input and returns its exit code.
func (s *Session) Close() int {
	s.t.Helper()
	s.stdin.Close()
	return s.Wait()
}

// Signal sends the program a signal, unless it has gone.
func (s *Session) Signal(signal os.Signal) {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	if !s.watch.over {
		_ = s.product.Signal(signal) // it may be ending just now
	}
}

// Kill ends the program at once, and waits until it has gone.
func (s *Session) Kill() {
	s.t.Helper()
	s.Signal(os.Kill)
	s.Wait()
}

// KillParent kills claude and leaves the program's input open.
func (s *Session) KillParent() {
	s.t.Helper()
	check(s.t, s.parent.Process.Kill())
}

// Wait waits for the program to exit and returns its code. That is not zero
// after a fatal signal, and unknown (not zero) after KillParent.
func (s *Session) Wait() int {
	s.t.Helper()
	s.await("the program to exit", s.watch.waitEnd)
	return s.parent.ProcessState.ExitCode()
}

// Hook runs the hook command for an event of this session and returns its
// output. fields add to the usual ones, or replace them.
func (s *Session) Hook(event string, fields Args) string {
	s.t.Helper()
	return s.BeginHook(event, fields).succeed()
}

// BeginHook is Hook for one that may wait.
func (s *Session) BeginHook(event string, fields Args) *Process {
	s.t.Helper()
	input := Args{
		"hook_event_name": event, "session_id": s.ID, "cwd": s.Project,
		"transcript_path": filepath.Join(s.w.Home, ".claude", s.ID+".jsonl"),
	}
	maps.Copy(input, fields)
	data, err := json.Marshal(input)
	check(s.t, err)
	cmd := s.w.Command("hook")
	cmd.Dir, cmd.Env, cmd.Stdin = s.Project, s.w.Env(append(slices.Clip(s.env), "CLAUDE_PID="+strconv.Itoa(s.parent.Process.Pid))...), bytes.NewReader(data)
	return s.w.launch(s.t, cmd)
}

func (s *Session) await(what string, wait func(context.Context) error) {
	s.t.Helper()
	s.w.await(s.t, what, s.seen, wait)
}

func (s *Session) seen() string {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	list := func(events []Event) string {
		var b strings.Builder
		for _, e := range events {
			fmt.Fprintf(&b, "%.300q %v\n", e.Content, e.Meta)
		}
		return b.String()
	}
	return section("events already consumed", list(s.passed)) + section("events since", list(s.events)) +
		fmt.Sprintf("verdicts: %v\n", s.verdicts) + section("stderr", s.Stderr())
}
