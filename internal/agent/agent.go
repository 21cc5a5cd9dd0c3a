// Package agent answers WhatsApp with a headless coding agent, claude or codex.
//
// To the hub it is one more session, which gets what no other takes: the gate,
// the queue, the relay and the formatting are all the hub's. Each chat has a lane
// (lane.go), a goroutine that takes its messages and commands in order. A turn
// (turn.go) gives one message to a child process (claude.go, codex.go) that holds
// the thread. A chat has one thread for admins and another for guests, whose child
// has no tools. What must outlast the process is in the chat's record (record.go).
//
// A message is marked seen before its turn begins. So whatever fails afterwards,
// the chat is told, and the message is not run again. An admin's message that comes
// during an admin's turn joins it (steer.go).
package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
)

const (
	// A child takes about 140 MB. These many turns may run at once, and these many
	// children may stay for a next turn, for admins and again for guests, who
	// therefore cannot keep an admin waiting.
	mostRunning = 4
	mostIdle    = 4
	// retryPause is the wait before asking again of a hub that is halted.
	retryPause = time.Second
	// lockFile is held by the agent that runs.
	lockFile = "agent.lock"
)

// An Agent serves the chats of one state folder.
type Agent struct {
	Root string // the folder of a chat that has chosen none

	backend *Backend
	client  *holder.Client
	log     *slog.Logger
	lock    *flock.Flock
	pools   map[chat.Role]pool
	work    sync.WaitGroup

	mu    sync.Mutex // guards lanes, and their fields as marked
	lanes []*lane
}

// A pool holds a token for each running turn and each idle child of one role.
type pool struct{ running, idle chan struct{} }

func newPools() map[chat.Role]pool {
	pools := map[chat.Role]pool{}
	for _, role := range roles {
		pools[role] = pool{make(chan struct{}, mostRunning), make(chan struct{}, mostIdle)}
	}
	return pools
}

// New returns the state folder's one Agent. Run must follow.
func New(node *holder.Node, backend *Backend) (*Agent, error) {
	root, err := backend.Root()
	if err != nil {
		return nil, err
	}
	if err := node.Dir().Create(); err != nil {
		return nil, err
	}
	lock := flock.New(node.Dir().Join(lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, chat.Unavailable.Errorf("an agent already serves this state folder. Stop that one first")
	}
	a := &Agent{Root: root, backend: backend, log: node.Log(), lock: lock, pools: newPools()}
	a.client = node.Session(session.Profile{Kind: session.Agent, Listening: true, Project: session.AgentProject, ServesGuests: backend.servesGuests()})
	return a, nil
}

// findFolder returns the absolute path of a folder that exists.
func findFolder(path, base string) (string, error) {
	path, err := config.Expand(path)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return filepath.Abs(path)
}

// Run serves until ctx ends, and returns when every child has gone. The hub then
// tells the chats whose turns were cut short.
func (a *Agent) Run(ctx context.Context) error {
	defer a.lock.Close()
	defer a.client.Close()
	defer a.work.Wait()
	a.work.Go(func() { a.client.Stay(ctx) })
	a.work.Go(func() { a.eraseOnRequest(ctx) })
	if at := a.backend.settings.Memory; at != "" {
		a.work.Go(func() { a.updateMemoriesDaily(ctx, at) })
	}
	return a.client.Deliver(ctx, func(e session.Event) error {
		a.dispatch(ctx, e)
		return nil
	})
}

// dispatch gives an event to its chat's lane.
func (a *Agent) dispatch(ctx context.Context, e session.Event) {
	name, _ := commandOf(e)
	switch {
	case e.Kind == chat.Reaction || e.Kind == chat.Deletion:
	case e.Kind == chat.Edit: // it gets no answer: a turn reads its message as it stands when it begins
		a.add(ctx, queued{from: e, mayBePassed: true, do: func(ctx context.Context, l *lane) { l.claim(ctx, e) }})
	case e.Kind != session.Command:
		a.add(ctx, queued{from: e, mayBePassed: mayBePassed(e), do: func(ctx context.Context, l *lane) { l.answer(ctx, e) }})
	case name == "diff" && e.Role == chat.Admin:
		go a.sendDiff(ctx, e)
	case name != "stop" && name != "status":
		a.enqueue(ctx, e, func(ctx context.Context, l *lane) { l.runCommand(ctx, e) })
	case e.Role == chat.Admin: // these two cannot wait for the turn
		a.say(ctx, e, a.runCommandAtOnce(e))
	}
}

// enqueue adds a job to a chat's lane, which it opens if need be.
func (a *Agent) enqueue(ctx context.Context, from session.Event, do job) {
	a.add(ctx, queued{from: from, do: do})
}

func (a *Agent) add(ctx context.Context, work queued) {
	from := work.from
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, l := range a.lanes {
		if l.account != from.Account {
			l.end() // its child's tools would now act on another account
		}
	}
	a.lanes = slices.DeleteFunc(a.lanes, func(l *lane) bool { return l.account != from.Account })
	l := a.laneOf(from)
	if l == nil {
		l = &lane{Agent: a, account: from.Account, wake: make(chan struct{}, 1), idle: map[chat.Role]child{}}
		ctx, l.end = context.WithCancel(ctx)
		a.lanes = append(a.lanes, l)
		a.work.Go(func() { l.run(ctx) })
	}
	l.chat = from.Chat
	l.queue = append(l.queue, work)
	l.notify()
}

// notify tells a lane that its queue has grown.
func (l *lane) notify() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// laneOf returns a chat's lane, or nil. The caller holds a.mu.
func (a *Agent) laneOf(from session.Event) *lane {
	for _, l := range a.lanes {
		if l.account == from.Account && l.chat.Is(from.Chat) {
			return l
		}
	}
	return nil
}

// claim tells the hub that an event is about to be acted on, and returns it as it
// stands now, if it is still to be. The hub refuses while access.json is paused or
// broken, and what waits must then neither run nor be lost.
func (a *Agent) claim(ctx context.Context, e session.Event) (current session.Event, ok bool) {
	for first := true; ; first = false {
		events, err := a.client.Call(ctx, ops.Claim, ops.TurnArgs{Chat: e.Chat, Seq: e.Seq})
		if len(events) > 0 {
			return events[0], true
		}
		if err == nil || ctx.Err() != nil {
			return e, false
		}
		if first {
			a.log.Warn("the agent waits", "why", err)
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
		}
	}
}

// callOrLog makes a call whose failure can only be logged.
func (a *Agent) callOrLog(ctx context.Context, op ops.Typed[ops.TurnArgs, ops.Text], args ops.TurnArgs) {
	if ctx.Err() != nil {
		return
	}
	if _, err := a.client.Call(ctx, op, args); err != nil && ctx.Err() == nil {
		a.log.Warn("the agent was not heard", "op", op.Name, "chat", args.Chat, "err", err)
	}
}

func (a *Agent) say(ctx context.Context, to session.Event, markdown string) {
	if markdown != "" {
		a.callOrLog(ctx, ops.Say, ops.TurnArgs{Chat: to.Chat, Sender: to.Sender, Text: markdown})
	}
}
