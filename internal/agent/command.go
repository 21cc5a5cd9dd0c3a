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
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/ops"
)

const help = `/new or /clear: begin a new thread, and keep this one
/reset: begin a new thread, and drop this one
/resume: go back to the last thread; /resume NAME to another
/title NAME: name this thread
/root PATH: work in another folder, in a new thread
/model NAME: use another model; /model default goes back
/compact: shorten the thread
/memory: show this chat's notes; /memory update renews them`

const (
	// longestName bounds a title or a model's name.
	longestName = 100
	noThread    = "There is no thread yet."
)

// obeyAtOnce does a command that changes no record. For /status and /help, the
// event's content is the hub's part of the answer.
func (a *Agent) obeyAtOnce(from hub.Origin, e hub.Event) string {
	if e.Command == "help" {
		return plain(e.Content + "\n" + help)
	}
	state := "idle"
	a.mu.Lock()
	l := a.laneOf(from)
	working := l != nil && l.stop != nil
	if working {
		state = fmt.Sprintf("working for %v, %d waiting", time.Since(l.since).Round(time.Second), len(l.queue))
		if e.Command == "stop" {
			l.stop(errStopped)
		}
	}
	a.mu.Unlock()
	switch {
	case e.Command == "stop" && working:
		return "" // the lane answers, once it is true
	case e.Command == "stop":
		return "Nothing is running."
	}
	text := fmt.Sprintf("%s\n\nAgent: %s, %s\n", plain(e.Content), a.backend.Name, state)
	r, err := a.load(from)
	if err != nil {
		return text + describe(err)
	}
	return text + plain(fmt.Sprintf("Folder: %s\nModel: %s\nThread: %s", a.folderOf(r), cmp.Or(a.modelOf(r), "the default"), r.Admins))
}

func (t thread) String() string {
	if t.ID == "" {
		return cmp.Or(t.Title, "new")
	}
	return cmp.Or(t.Title, "untitled") + ", begun " + t.Began.Local().Format("Jan 2 15:04")
}

// obey does a command in its place among the chat's messages.
func (l *lane) obey(ctx context.Context, from hub.Origin, e hub.Event) {
	if may, err := insist(ctx, l.Agent, ops.MayCommand, ops.TurnArgs{Chat: from.Chat.JID, Sender: from.Sender, Seq: e.Seq}); err != nil || !may {
		l.log.Info("command not run", "chat", from.Chat, "from", from.Sender, "command", e.Command)
		return
	}
	var answer string
	r, err := l.load(from)
	if err == nil {
		answer, err = l.do(ctx, r, e.Command, e.Content)
	}
	if errors.Is(err, errStopped) {
		answer = stoppedText
	} else if err != nil {
		answer = "⚠️ /" + e.Command + " failed: " + describe(err)
	}
	l.say(ctx, from, answer)
}

func (l *lane) do(ctx context.Context, r *record, command, argument string) (answer string, err error) {
	switch command {
	case "compact":
		return l.compact(ctx, r)
	case "memory":
		return l.memoryCommand(ctx, r, argument)
	}
	before := []brief{l.briefFor(r, chat.Admin), l.briefFor(r, chat.Guest)}
	if answer, err = l.change(r, command, argument); err != nil {
		return "", err
	}
	if !slices.Equal(before, []brief{l.briefFor(r, chat.Admin), l.briefFor(r, chat.Guest)}) {
		l.dismiss()
	}
	return plain(answer), r.save()
}

// change does a command that only edits the record.
func (a *Agent) change(r *record, command, argument string) (string, error) {
	switch command {
	case "new", "clear":
		r.leave(chat.Admin)
		r.leave(chat.Guest)
		return "A new thread begins. /resume goes back.", nil
	case "reset":
		r.Admins, r.Guests = thread{}, thread{}
		return "The thread is dropped, and a new one begins.", nil
	case "resume":
		return r.resume(argument, a.backend.Name)
	case "title":
		if _, err := strconv.Atoi(argument); err == nil || argument == "" {
			return "", errors.New("it takes a name that is not a number: /title NAME")
		}
		r.Admins.Title = markup.Line(argument, longestName)
		return "This thread is now called " + r.Admins.Title + ".", nil
	case "root":
		return a.changeRoot(r, argument)
	case "model":
		if len(argument) > longestName || strings.ContainsFunc(argument, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			return "", errors.New("a model's name is one word: /model NAME")
		}
		if r.Model = cmp.Or(argument, r.Model); strings.EqualFold(r.Model, "default") {
			r.Model = ""
		}
		return "Model: " + cmp.Or(a.modelOf(r), "the default"), nil
	}
	return "", errors.New("this agent does not know it. See /help")
}

func (a *Agent) changeRoot(r *record, path string) (string, error) {
	if path == "" {
		return "Folder: " + a.folderOf(r), nil
	}
	folder, err := a.backend.findRoot(path, a.folderOf(r))
	if err != nil {
		return "", fmt.Errorf("%w. Give a project's folder", err)
	}
	answer := "Folder: " + folder
	if folder != a.folderOf(r) && r.Admins.ID != "" {
		r.leave(chat.Admin)
		answer += "\nA new thread begins there. /resume goes back."
	}
	r.Root, r.Admins.Root = folder, ""
	return answer, nil
}

// resume goes back to a kept thread: the one with this title or number, else the last.
func (r *record) resume(name, backend string) (string, error) {
	i := slices.IndexFunc(r.Kept, func(t thread) bool { return name == "" || strings.EqualFold(t.Title, name) })
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(r.Kept) {
		i = n - 1
	}
	switch {
	case len(r.Kept) == 0:
		return "There is no earlier thread.", nil
	case i < 0:
		return "There is no thread called " + markup.Line(name, longestName) + "." + r.listKept(), nil
	case r.Kept[i].Backend != backend:
		return "That thread belongs to " + r.Kept[i].Backend + "." + r.listKept(), nil
	}
	chosen := r.Kept[i]
	r.Kept = slices.Delete(r.Kept, i, i+1)
	r.leave(chat.Admin)
	chosen.Active = time.Time{}
	r.Admins, r.Root = chosen, chosen.Root
	return fmt.Sprintf("Resumed: %s, in %s.%s", chosen, chosen.Root, r.listKept()), nil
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
	return "The thread is compacted.", l.chore(ctx, r, chat.Admin, func(ctx context.Context, c child) error { return c.compact(ctx) })
}

// chore is work in a thread that answers no message. /stop ends it too.
func (l *lane) chore(ctx context.Context, r *record, role chat.Role, do func(context.Context, child) error) error {
	ctx, release := l.occupy(ctx, role)
	defer release()
	if err := l.withChild(ctx, r, role, func(c child) error { return do(ctx, c) }); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
