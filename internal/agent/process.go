package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"whatsapp-channel/internal/markup"
)

const (
	// grace is how long a child has to do as it is asked, be that to interrupt its
	// turn or to exit, before it is made to.
	grace = 2 * time.Second
	// exitTime is how long it has to exit at the end of its input, before it gets
	// a signal.
	exitTime = 250 * time.Millisecond
	// stderrKept is how much of a child's error output is kept, to explain its death.
	stderrKept = 600
	// sendQueueSize is how many messages may wait for a child that is not reading.
	sendQueueSize = 64
)

// A process is a child that speaks lines of JSON.
type process struct {
	name    string
	group   *processGroup
	stdin   io.Closer
	stdout  io.Closer
	out     chan any
	lines   chan []byte   // closed after the last
	exited  chan struct{} // closed once exitErr and stderr are final
	exitErr error
	stderr  tail

	// These belong to the goroutine that reads lines.
	held       []byte       // a line that was read between turns, and begins the next
	onLine     func([]byte) // sees each line that is followed
	background tasks
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	p := &process{name: filepath.Base(cmd.Path), out: make(chan any, sendQueueSize), lines: make(chan []byte), exited: make(chan struct{})}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// With a pipe of our own, Wait does not throw away what is still unread.
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childOut.Close()
	p.stdin, p.stdout = stdin, stdout
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = childOut, &p.stderr, grace
	if p.group, err = startInGroup(cmd); err != nil {
		stdout.Close()
		return nil, fmt.Errorf("cannot start %s in %s: %w", p.name, cmd.Dir, err)
	}
	go p.read(stdout)
	go p.write(stdin)
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
		time.AfterFunc(grace, func() { stdout.Close() }) // something that it started may hold the other end
	}()
	return p, nil
}

func (p *process) read(stdout io.Reader) {
	defer close(p.lines)
	for in := bufio.NewReader(stdout); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		p.lines <- line
	}
}

func (p *process) write(stdin io.Writer) {
	for encoder := json.NewEncoder(stdin); ; {
		select {
		case message := <-p.out:
			_ = encoder.Encode(message) // a child that has died shows that in its output
		case <-p.exited:
			return
		}
	}
}

func (p *process) send(message object) {
	select {
	case p.out <- message:
	case <-p.exited:
	}
}

// follow gives each line to handle until that is done. When ctx ends it calls
// interrupt, if there is one, and gives the child a moment to wind up.
func (p *process) follow(ctx context.Context, interrupt func(), handle func(line []byte) (done bool, err error)) error {
	return p.followAnd(ctx, nil, nil, interrupt, handle)
}

// followAnd is follow that also calls react for each signal.
func (p *process) followAnd(ctx context.Context, signals <-chan struct{}, react, interrupt func(), handle func(line []byte) (done bool, err error)) error {
	cancelled := ctx.Done()
	var overdue <-chan time.Time
	if line := p.held; line != nil {
		p.held = nil
		if done, err := handle(line); done || err != nil {
			return err
		}
	}
	for {
		select {
		case line, ok := <-p.lines:
			if !ok {
				return cmp.Or(ctx.Err(), p.exitError())
			}
			if p.onLine != nil {
				p.onLine(line)
			}
			if done, err := handle(line); done || err != nil {
				return cmp.Or(ctx.Err(), err)
			}
		case <-signals:
			react()
		case <-cancelled:
			if interrupt == nil {
				return ctx.Err()
			}
			interrupt()
			cancelled, overdue = nil, time.After(grace)
		case <-overdue:
			return ctx.Err()
		}
	}
}

func (p *process) exitError() error {
	if !p.exitsWithin(grace) {
		return fmt.Errorf("%s has stopped answering", p.name)
	}
	return fmt.Errorf("%s ended unexpectedly (%w) %s", p.name, cmp.Or(p.exitErr, io.EOF), markup.Line(string(bytes.TrimSpace(p.stderr)), 0))
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) exitsWithin(d time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(d):
		return false
	}
}

// close ends the child and all that it has started: first by asking, so that it
// saves its thread.
func (p *process) close() {
	var draining sync.WaitGroup
	defer draining.Wait()
	draining.Go(func() {
		for range p.lines { // a child that cannot write cannot exit
		}
	})
	p.stdin.Close()
	if !p.exitsWithin(exitTime) {
		p.group.terminate()
		p.exitsWithin(grace)
	}
	p.group.kill()
	p.stdout.Close()
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-stderrKept):]
	return len(data), nil
}

type object = map[string]any

// requests are a child's questions that wait for a phone, by the child's ids.
// Each has a goroutine, since the child may ask several at once or take one back.
type requests struct {
	cancel  map[string]context.CancelFunc
	waiting sync.WaitGroup
}

func (r *requests) open(ctx context.Context, id string, answer func(context.Context)) {
	r.withdraw(id)
	if r.cancel == nil {
		r.cancel = map[string]context.CancelFunc{}
	}
	ctx, r.cancel[id] = context.WithCancel(ctx)
	r.waiting.Go(func() { answer(ctx) })
}

func (r *requests) withdraw(id string) {
	if cancel := r.cancel[id]; cancel != nil {
		cancel()
	}
}

func (r *requests) withdrawAll() {
	for _, cancel := range r.cancel {
		cancel()
	}
	r.waiting.Wait()
}
