package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/session"
)

const (
	// longestName bounds a title or a model's name.
	longestName = 100
	noThread    = "There is no conversation yet. Your next message starts one."
)

// commandOf splits the text of an event that is a command.
func commandOf(e session.Event) (name, argument string) {
	name, argument, _ = strings.Cut(e.Text, " ")
	return name, argument
}

// runCommandAtOnce does /stop or /status, whose argument is the hub's part of the answer.
func (a *Agent) runCommandAtOnce(e session.Event) string {
	name, argument := commandOf(e)
	state := "idle"
	a.mu.Lock()
	if l := a.laneOf(e); l != nil && l.stop != nil {
		state = fmt.Sprintf("busy for %v", time.Since(l.since).Round(time.Second))
		if len(l.queue) > 0 {
			state += ", with " + markup.Count(len(l.queue), "message") + " waiting"
		}
		if l.since.IsZero() {
			state = "waiting for its work in another chat to end"
		}
		if name == "stop" {
			l.stop(errStopped)
		}
	}
	a.mu.Unlock()
	switch {
	case name == "stop" && state != "idle":
		return "" // the lane answers, once it is true
	case name == "stop":
		return "Nothing is running."
	}
	text := fmt.Sprintf("%s\n\nAgent: %s, %s\n", plain(argument), a.backend.Name, state)
	r, err := a.load(e)
	if err != nil {
		return text + describe(err)
	}
	return text + plain(fmt.Sprintf("Folder: %s\nModel: %s\nConversation: %s", a.folderOf(r), cmp.Or(a.modelOf(r), "the default"), r.Admins))
}

func (t thread) String() string {
	if t.ID == "" {
		return cmp.Or(t.Title, "new")
	}
	return cmp.Or(t.Title, "untitled") + ", begun " + config.Local(t.Began).Format("Jan 2 15:04")
}

// runCommand does a command in its place among the chat's messages, if its sender is still
// an admin by then.
func (l *lane) runCommand(ctx context.Context, e session.Event) {
	name, argument := commandOf(e)
	l.catchUp(ctx)
	if current, ok := l.claim(ctx, e); !ok || current.Role != chat.Admin {
		l.log.Info("command not run", "chat", e.Chat, "from", e.Sender, "command", name)
		return
	}
	var answer string
	r, err := l.load(e)
	if err == nil {
		answer, err = l.do(ctx, r, name, argument)
	}
	if errors.Is(err, errStopped) {
		answer = stoppedText
	} else if err != nil {
		answer = "⚠️ /" + name + " failed: " + describe(err)
	}
	l.say(ctx, e, answer)
}

func (l *lane) do(ctx context.Context, r *record, command, argument string) (answer string, err error) {
	switch command {
	case "compact":
		return l.compact(ctx, r)
	case "usage":
		return l.usage(ctx, r)
	case "desk":
		return l.handToDesk(r)
	case "memory":
		return l.memoryCommand(ctx, r, argument)
	}
	before := []childSpec{l.specFor(r, chat.Admin), l.specFor(r, chat.Guest)}
	if answer, err = l.change(ctx, r, command, argument); err != nil {
		return "", err
	}
	if !slices.Equal(before, []childSpec{l.specFor(r, chat.Admin), l.specFor(r, chat.Guest)}) {
		l.closeIdle()
	}
	return plain(answer), r.save()
}

// change does a command that only edits the record.
func (a *Agent) change(ctx context.Context, r *record, command, argument string) (string, error) {
	switch command {
	case "new", "clear":
		r.endThread(chat.Admin)
		r.endThread(chat.Guest)
		return "A new conversation begins. The last one is kept, and /resume goes back to it.", nil
	case "reset":
		r.Admins, r.Guests = thread{}, thread{}
		return "The conversation is discarded, and /resume cannot bring it back. Your next message starts afresh.", nil
	case "resume":
		if number, ok := deskArgument(argument); ok {
			return a.resumeDesk(ctx, r, number)
		}
		return r.resume(argument, a.backend.Name)
	case "title":
		if _, err := strconv.Atoi(argument); err == nil || argument == "" {
			return "", errors.New("it takes a name that is not a number: /title NAME")
		}
		r.Admins.Title = markup.Line(argument, longestName)
		return "This conversation is now called " + r.Admins.Title + ".", nil
	case "root":
		return a.changeRoot(ctx, r, argument)
	case "mode":
		return a.changeMode(r, argument)
	case "projects":
		return a.listProjects(ctx, r)
	case "model":
		if len(argument) > longestName || strings.ContainsFunc(argument, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			return "", errors.New("a model's name is one word: /model NAME")
		}
		r.Model = cmp.Or(argument, r.Model)
		if strings.EqualFold(r.Model, "default") {
			r.Model = ""
		}
		return "Model: " + cmp.Or(a.modelOf(r), "the default"), nil
	}
	return "", errors.New("this agent does not know it. See /help")
}

// resume goes back to a kept thread: the one with this title or number, else the last.
func (r *record) resume(name, backend string) (string, error) {
	i := slices.IndexFunc(r.Kept, func(t thread) bool { return name == "" || strings.EqualFold(t.Title, name) })
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(r.Kept) {
		i = n - 1
	}
	switch {
	case len(r.Kept) == 0:
		return "There is no earlier conversation.", nil
	case i < 0:
		return "There is no conversation called " + markup.Line(name, longestName) + "." + r.listKept(), nil
	case r.Kept[i].Backend != backend:
		return "That conversation belongs to " + r.Kept[i].Backend + "." + r.listKept(), nil
	}
	r.resumeKept(i)
	return fmt.Sprintf("Resumed: %s, in %s.%s", r.Admins, r.Root, r.listKept()), nil
}

func (r *record) listKept() (list string) {
	for i, t := range r.Kept {
		list += fmt.Sprintf("\n/resume %d: %s", i+1, t)
	}
	return list
}

func (l *lane) compact(ctx context.Context, r *record) (string, error) {
	if r.Admins.ID == "" {
		return noThread, nil
	}
	return "The conversation is summarised, and has room again.", l.maintain(ctx, r, chat.Admin, func(ctx context.Context, c child) error { return c.compact(ctx) })
}

// maintain does work in a thread that answers no message. /stop ends it too.
func (l *lane) maintain(ctx context.Context, r *record, role chat.Role, do func(context.Context, child) error) error {
	if r.thread(role).Desk {
		return errAtDesk
	}
	ctx, release := l.acquireSlot(ctx, role)
	defer release()
	if err := l.withChild(ctx, r, role, func(c child) error { return do(ctx, c) }); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
