package watest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// pipeGrace is how long a command's own children may hold its output open.
const pipeGrace = time.Second

// Command returns the program with these arguments, set to run in this World.
func (w *World) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(w.binary, args...)
	cmd.Dir, cmd.Env = w.Home, w.Env()
	return cmd
}

// Run runs a command to its end.
func (w *World) Run(args ...string) (stdout, stderr string, exit int) {
	w.t.Helper()
	p := w.Spawn(args...)
	exit = p.Wait()
	return p.Stdout(), p.Stderr(), exit
}

// MustRun is Run for a command that has to succeed. It returns stdout.
func (w *World) MustRun(args ...string) string {
	w.t.Helper()
	return w.Spawn(args...).succeed()
}

// Serve starts the serve command and waits until it is online.
func (w *World) Serve(args ...string) *Process {
	w.t.Helper()
	p := w.Spawn(append([]string{"serve"}, args...)...)
	w.await(w.t, "serve to log in", p.output, w.Server.WaitOnline)
	return p
}

// Spawn starts a command and leaves it running, until the test ends at most.
func (w *World) Spawn(args ...string) *Process {
	w.t.Helper()
	return w.Launch(w.Command(args...))
}

// Launch is Spawn for a Command that has been given input or other changes.
func (w *World) Launch(cmd *exec.Cmd) *Process {
	w.t.Helper()
	return w.launch(w.t, cmd)
}

func (w *World) launch(t TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{w: w, t: t, cmd: cmd}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = capture{p, &p.stdout}, capture{p, &p.stderr}, pipeGrace
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the exit code tells
		p.watch.end()
	}()
	t.Cleanup(func() {
		p.Kill()
		reportCrash(t, p.Stderr())
	})
	return p
}

// reportCrash fails a test that passed while the program crashed or raced.
func reportCrash(t TB, stderr string) {
	t.Helper()
	for _, sign := range []string{"\nWARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if strings.Contains("\n"+stderr, sign) {
			t.Errorf("the program crashed or raced:\n%s", stderr)
			return
		}
	}
}

// A Process is a running command.
type Process struct {
	w   *World
	t   TB
	cmd *exec.Cmd

	watch                watch
	stdout, stderr, both strings.Builder
	consumed             int // of both
}

type capture struct {
	p    *Process
	into *strings.Builder
}

func (c capture) Write(data []byte) (int, error) {
	c.p.watch.update(func() {
		c.into.Write(data)
		c.p.both.Write(data)
	})
	return len(data), nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.text(&p.stdout) }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.text(&p.stderr) }

func (p *Process) text(b *strings.Builder) string {
	p.watch.mu.Lock()
	defer p.watch.mu.Unlock()
	return b.String()
}

// WaitFor waits for text on either stream, after what earlier waits found. It
// returns the line with it, as far as that has been written.
func (p *Process) WaitFor(text string) (line string) {
	p.t.Helper()
	p.w.await(p.t, fmt.Sprintf("%q from %v", text, p.cmd.Args[1:]), p.output, func(ctx context.Context) error {
		return p.watch.until(ctx, func() bool {
			all := p.both.String()
			i := strings.Index(all[p.consumed:], text)
			if i < 0 {
				return false
			}
			start := p.consumed + i
			line, _, _ = strings.Cut(all[strings.LastIndexByte(all[:start], '\n')+1:], "\n")
			p.consumed = start + len(text)
			return true
		})
	})
	return line
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(signal))
}

// Kill ends the process at once, and waits until it has gone.
func (p *Process) Kill() {
	p.t.Helper()
	_ = p.cmd.Process.Kill() // it may have ended by itself
	p.Wait()
}

// Wait returns the exit code, or -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	p.w.await(p.t, fmt.Sprintf("%v to exit", p.cmd.Args[1:]), p.output, p.watch.waitEnd)
	return p.cmd.ProcessState.ExitCode()
}

func (p *Process) succeed() string {
	p.t.Helper()
	if exit := p.Wait(); exit != 0 {
		p.t.Fatalf("%v exited with %d\n%s%s", p.cmd.Args[1:], exit, p.output(), p.w.evidence())
	}
	return p.Stdout()
}

// output and ended accept nil, for a wait that no one process answers.
func (p *Process) output() string {
	if p == nil {
		return ""
	}
	return section("output", p.text(&p.both))
}

func (p *Process) ended() error {
	if p == nil {
		return nil
	}
	p.watch.mu.Lock()
	defer p.watch.mu.Unlock()
	if p.watch.over {
		return errExited
	}
	return nil
}
