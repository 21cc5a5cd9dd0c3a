package agent

import (
	"context"
	"slices"
	"time"
	"uuid"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
)

// gatherTime is how long a file waits for another, or for the question about it.
const gatherTime = 1500 * time.Millisecond

// An addition is a message for a turn that is running.
type addition struct{ id, text string }

// A joiner is a message that has been claimed for a running turn, and that the
// model has not read yet.
type joiner struct {
	id    string
	event session.Event
}

// mayBePassed is false for a project's command, which is looked up as its own turn
// begins. Scheduled work has its own thread, so it holds nothing up.
func mayBePassed(e session.Event) bool { return e.Kind == session.Scheduled || typedCommand(e) == nil }

// nextMessage finds the first admin's message in the queue, unless a command or other
// work that could change the thread comes before it.
func (l *lane) nextMessage() (index int, e session.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, waiting := range l.queue {
		switch {
		case !waiting.mayBePassed, waiting.from.Desk.Line != "":
			return -1, e
		case waiting.from.Role == chat.Admin && waiting.from.Kind != chat.Edit && waiting.from.Kind != session.Scheduled:
			return i, waiting.from
		}
	}
	return -1, e
}

// claimNext takes the next admin's message out of the queue, if it fits. One that
// the hub will not give up yet stays there.
func (t *chatTurn) claimNext(fits func(session.Event) bool) (session.Event, bool) {
	for t.steerable {
		i, e := t.nextMessage()
		if i < 0 || !fits(e) {
			break
		}
		claimed, err := t.client.Call(t.lasting, ops.Claim, ops.TurnArgs{Chat: e.Chat, Seq: e.Seq})
		if err != nil {
			break
		}
		t.mu.Lock()
		t.queue = slices.Delete(t.queue, i, i+1)
		t.mu.Unlock()
		switch {
		case len(claimed) == 0:
		case claimed[0].Role == chat.Admin:
			return claimed[0], true
		default: // its sender has stopped being an admin
			t.unread = append(t.unread, joiner{event: claimed[0]})
		}
	}
	return session.Event{}, false
}

func hasFiles(e session.Event) bool { return len(e.Files) > 0 && !e.Transcribed }

// gather returns the turn's message together with those that were sent with it.
// It waits only after a file.
func (t *chatTurn) gather(ctx context.Context) string {
	last, text := t.from, t.from.Render().JSON()
	quiet := time.After(gatherTime)
	for t.steerable && ctx.Err() == nil {
		if e, ok := t.claimNext(func(e session.Event) bool { return hasFiles(last) || hasFiles(e) }); ok {
			last, quiet = e, time.After(gatherTime)
			text += "\n" + e.Render().JSON()
			t.guests = append(t.guests, e.Guest)
			continue
		}
		if !hasFiles(last) {
			break
		}
		select {
		case <-t.wake:
		case <-ctx.Done():
		case <-quiet:
			return text
		}
	}
	return text
}

func (t *chatTurn) arrivals() <-chan struct{} { return t.wake }

func (t *chatTurn) additions(ctx context.Context) (all []addition) {
	for ctx.Err() == nil {
		e, ok := t.claimNext(func(session.Event) bool { return true })
		if !ok {
			break
		}
		if err := t.conversation.NoteGuest(t.backend.dir, e.Guest); err != nil {
			t.unread = append(t.unread, joiner{event: e}) // its own turn reports that
			continue
		}
		id := uuid.NewV4().String()
		t.unread = append(t.unread, joiner{id, e})
		all = append(all, addition{id, e.Render().JSON()})
	}
	return all
}

func (t *chatTurn) read(id string) {
	t.unread = slices.DeleteFunc(t.unread, func(j joiner) bool { return id != "" && j.id == id })
}

// requeueUnread gives each message that the turn ended without a turn of its own.
func (t *chatTurn) requeueUnread() {
	var first []queued
	for _, j := range t.unread {
		first = append(first, queued{from: j.event, do: func(ctx context.Context, l *lane) {
			again := l.newTurn(ctx, j.event)
			// The message is claimed already. Only a live turn has its chat told if the agent dies.
			again.report(ctx, turn.Event{Kind: turn.Prompted})
			working, release := l.acquireSlot(ctx, j.event.Role)
			defer release()
			answer, err := again.run(working)
			again.finish(working, release, answer, err)
		}})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queue) == 0 || !t.queue[0].erases {
		t.queue = append(first, t.queue...)
	}
}
