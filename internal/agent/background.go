package agent

import (
	"context"
	"errors"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
)

const (
	// lingerTime is how long a child whose last task has ended may take to begin
	// the turn about it. After that it is as idle as any other.
	lingerTime = 5 * time.Second
	// catchUpTime is ample to read what a child has already written.
	catchUpTime = time.Second
	// cutShortText is for tasks that went with their child.
	cutShortText = "⏹️ What ran in the background has been stopped, because the agent that started it has closed."
)

// A worker is a child whose commands can outlast a turn.
type worker interface {
	child
	tasks() *tasks
	output() <-chan []byte
	// notice takes a line that comes between turns.
	notice(line []byte)
	// carryOn takes the turn that is due, and returns its last words.
	carryOn(ctx context.Context, s supervisor) (string, error)
}

// tasks are a child's background work.
type tasks struct {
	running   []string
	due       bool // a result waits for its turn
	used      bool // there has been one
	subagents bool // one of those that run may ask for permission
}

func (t *tasks) pending() bool { return len(t.running) > 0 || t.due }

func (p *process) tasks() *tasks         { return &p.background }
func (p *process) output() <-chan []byte { return p.lines }

// keep has a child wait for its next turn, if it is at work or there is room.
func (l *lane) keep(role chat.Role, c child) {
	if w, ok := c.(worker); ok && role == chat.Admin && w.tasks().used {
		l.watched = w
		return
	}
	l.keepIdle(role, c)
}

func (l *lane) keepIdle(role chat.Role, c child) {
	select {
	case l.pools[role].idle <- struct{}{}:
		l.idle[role] = c
	default:
		l.discard(c)
	}
}

// attendBackground does what the chat's background work needs now, and reports
// whether that was anything.
func (l *lane) attendBackground(ctx context.Context) bool {
	switch {
	case l.watched != nil && l.watched.tasks().due:
		l.carryOn(ctx)
	case l.watched == nil && l.owesResult:
		l.reportTasksStopped(ctx, cutShortText)
	default:
		return false
	}
	return true
}

// watch waits for a job, or for a line from the child that has background work.
func (l *lane) watch(ctx context.Context) {
	w := l.watched
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var over <-chan time.Time
	if w.tasks().pending() {
		l.markWorking(stop, l.leftAt)
	} else {
		over = time.After(lingerTime)
	}
	for waits := true; waits; {
		waits = false
		select {
		case <-l.wake:
		case <-watching.Done():
		case <-over:
			l.watched, l.owesResult = nil, false
			l.keepIdle(chat.Admin, w)
		case line, ok := <-w.output():
			if !ok {
				l.closeWatched()
				break
			}
			w.notice(line)
			waits = len(w.tasks().running) > 0 && !w.tasks().due
		}
	}
	l.markWorking(nil, time.Time{})
	if errors.Is(context.Cause(watching), errStopped) {
		l.closeWatched()
		l.reportTasksStopped(ctx, stoppedText)
	}
}

// catchUp delivers a result that came while the lane was at other work. A command
// would take it for its own answer, or close the child that has it.
func (l *lane) catchUp(ctx context.Context) {
	w := l.watched
	if w == nil {
		return
	}
	var line []byte
	select {
	case line = <-w.output():
	default:
	}
	for enough := time.After(catchUpTime); line != nil; {
		if w.notice(line); w.tasks().due {
			l.carryOn(ctx)
			return
		}
		select {
		case line = <-w.output():
		case <-enough:
			return
		}
	}
}

func (l *lane) closeWatched() {
	if w := l.watched; w != nil {
		l.watched = nil
		select {
		case <-l.discard(w):
		case <-time.After(closeWait):
		}
	}
}

func (l *lane) reportTasksStopped(ctx context.Context, text string) {
	l.owesResult = false
	l.markWorking(nil, time.Time{})
	t := l.newTurn(ctx, l.leftBy)
	t.report(ctx, turn.Event{Kind: turn.Prompted})
	t.report(ctx, turn.Event{Kind: turn.Stopped, Text: text})
}

// tellOfLostTasks is for a turn that begins on another child than the one that owes a
// result: that has died unwatched, or has made way for a conversation from the desk.
func (t *chatTurn) tellOfLostTasks(c child) {
	if w, ok := c.(worker); t.role == chat.Admin && t.owesResult && ok && !w.tasks().used {
		t.owesResult = false
		t.say(t.lasting, t.from, cutShortText)
	}
}

// carryOn takes the turn that a task's result begins, as one more for the message
// that left the task running.
func (l *lane) carryOn(ctx context.Context) {
	working, release := l.acquireSlot(ctx, chat.Admin)
	defer release()
	t := l.newTurn(ctx, l.leftBy)
	t.report(ctx, turn.Event{Kind: turn.Prompted, Call: turn.AgentTasks})
	answer, err := t.takeResult(working)
	if err != nil {
		l.closeWatched()
	}
	t.finish(working, release, answer, err)
}

func (t *chatTurn) takeResult(ctx context.Context) (answer string, err error) {
	if t.record, err = t.load(t.from); err != nil {
		return "", err
	}
	t.folder = t.folderOf(t.record)
	defer t.endGuard()
	t.mode = t.modeOf(t.record)
	defer t.endPlanning()
	w := t.watched
	err = t.withChild(ctx, t.record, t.role, func(c child) (err error) {
		if c != child(w) {
			return errors.New("it ended before it had read the result of a background command")
		}
		answer, err = w.carryOn(ctx, t)
		return err
	})
	return answer, err
}

// noteTasks adds to the end of an admin's turn what is left running.
func (t *chatTurn) noteTasks(end *turn.Event) {
	if t.role != chat.Admin || end.Kind == turn.Failed && t.watched == nil {
		return // tasks that the failure has ended get their own notice
	}
	if t.watched != nil && t.from.Kind != session.Scheduled { // that had a child of its own
		t.leftBy, t.leftAt = t.from, time.Now()
	}
	t.owesResult = t.watched != nil && t.watched.tasks().pending()
	if t.owesResult {
		t.markWorking(func(error) { t.stopAsked = true }, t.leftAt)
		end.Tasks = []string{turn.AgentTasks}
	}
}

// endGuard forgets a trusted chat's guest, unless the turn has left work whose result
// the model will act on.
func (t *chatTurn) endGuard() {
	if t.watched == nil || !t.watched.tasks().pending() {
		t.conversation.EndTurn(t.backend.dir)
	}
}
