package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
)

const (
	stoppedText = "⏹️ Stopped."
	// longestError is enough for an API's error or the end of a crash report.
	longestError = 700
)

// answer takes a message's turn, from claiming it to its last words.
func (l *lane) answer(ctx context.Context, e session.Event) {
	working, release := l.acquireSlot(ctx, e.Role)
	defer release()
	e, ok := l.claim(ctx, e)
	if !ok {
		return
	}
	t := l.newTurn(ctx, e)
	answer, err := t.run(working)
	t.finish(working, release, answer, err)
}

func (l *lane) newTurn(ctx context.Context, e session.Event) *chatTurn {
	return &chatTurn{lane: l, lasting: ctx, from: e, role: e.Role, steerable: e.Role == chat.Admin, guests: []claudecode.Guest{e.Guest}}
}

// finish tells the chat how its turn has ended.
func (t *chatTurn) finish(working context.Context, release func(), answer string, err error) {
	ctx := t.lasting
	defer t.requeueUnread()
	release() // before the chat is told, so that a /stop from then on finds nothing running
	end := turn.Event{Kind: turn.Finished, Text: answer}
	switch {
	case err == nil:
	case errors.Is(context.Cause(working), errStopped):
		t.closeWatched() // also if the turn was another child's, or had not begun
		end = turn.Event{Kind: turn.Stopped, Text: stoppedText}
	case ctx.Err() == nil:
		t.log.Warn("the agent's turn failed", "chat", t.from.Chat, "err", err)
		end = turn.Event{Kind: turn.Failed, Text: "The agent failed: " + markup.Line(err.Error(), longestError) +
			"\nThe message is not run again unless it is sent again."}
	}
	t.noteTasks(&end)
	t.report(ctx, end)
}

func describe(err error) string { return plain(markup.Line(err.Error(), longestError)) }

// plain keeps text from being read as Markdown. A word with a backslash in it is
// left alone: markup takes it for a Windows path, and would show every escape.
func plain(text string) string {
	escape := strings.NewReplacer("*", `\*`, "_", `\_`, "`", "\\`", "~", `\~`, "[", `\[`, "<", `\<`, "- ", `\- `)
	var out strings.Builder
	for line := range strings.Lines(text) {
		for word := range strings.SplitAfterSeq(line, " ") {
			if !strings.Contains(word, `\`) {
				word = escape.Replace(word)
			}
			out.WriteString(word)
		}
	}
	return out.String()
}

// A chatTurn is the work on one message. It supervises the child for the chat.
type chatTurn struct {
	*lane
	from         session.Event
	role         chat.Role
	record       *record
	folder       string
	conversation claudecode.Conversation

	lasting   context.Context    // the lane's, which /stop does not end
	steerable bool               // later messages may join it
	guests    []claudecode.Guest // those whose words are in its first prompt
	unread    []joiner

	mode        mode
	planAllowed atomic.Bool
}

func (t *chatTurn) run(ctx context.Context) (answer string, err error) {
	if t.role != chat.Admin {
		if !t.backend.servesGuests() {
			return "This agent answers only its admins.", nil
		}
		for i := range t.from.Files {
			t.from.Files[i].Photo, t.from.Files[i].Problem = "", "" // they name files
		}
	}
	if t.record, err = t.load(t.from); err != nil {
		return "", err
	}
	if err := t.takeUpQuoted(ctx); err != nil {
		return "", err
	}
	t.folder = t.folderOf(t.record)
	defer t.endGuard()
	if t.from.Kind == session.Scheduled {
		return t.runScheduled(ctx)
	}
	skill, err := t.backend.skillFor(t.from, t.folder)
	if err != nil {
		return "", err
	}
	text := skill + t.gather(ctx)
	t.mode = t.modeOf(t.record)
	defer t.endPlanning()
	answer, err = t.prompt(ctx, text)
	if errors.Is(err, errThreadGone) {
		t.say(ctx, t.from, "The earlier conversation is no longer stored, so this begins a new one.")
		t.record.thread(t.role).ID = ""
		return t.prompt(ctx, text)
	}
	return answer, err
}

func (t *chatTurn) prompt(ctx context.Context, text string) (answer string, err error) {
	if thread := t.record.thread(t.role); thread.ID == "" {
		preamble, err := t.record.memory(t.role).preamble(thread.Summary)
		if err != nil {
			return "", err
		}
		text = preamble + text
	} else if thread.Desk {
		text = fromDesk + text
	}
	err = t.withChild(ctx, t.record, t.role, func(c child) (err error) {
		t.tellOfLostTasks(c)
		answer, err = c.run(ctx, text, t)
		return err
	})
	return answer, err
}

// enter leaves the notes by which an admin's thread is guarded.
func (t *chatTurn) enter(id string) error {
	t.conversation = claudecode.Conversation(id)
	err := t.conversation.NoteThreadOf(t.backend.dir, t.from.Chat)
	for _, guest := range t.guests {
		err = errors.Join(err, t.conversation.NoteGuest(t.backend.dir, guest))
	}
	return err
}

// began saves a thread's id before anything is done in it. Most turns change
// nothing, and so write nothing.
func (t *chatTurn) began(id string) error {
	if t.role == chat.Admin {
		if err := errors.Join(t.enter(id), t.inheritGuest(t.record.Admins, id)); err != nil {
			return err
		}
	}
	thread := t.record.thread(t.role)
	if thread.ID == id && !thread.Active.IsZero() {
		return nil
	}
	if thread.ID == "" {
		thread.Backend = t.backend.Name
		thread.Began = time.Now()
		thread.Summary = ""
		if t.role == chat.Admin {
			thread.Root = t.folder
		}
	}
	if thread.ID != id {
		t.record.Transcripts = append(t.record.Transcripts, transcript{ID: id, Backend: t.backend.Name, Home: homeOf(t.backend.Name)})
	}
	thread.ID, thread.Desk = id, false
	thread.Active = time.Now()
	return t.record.save()
}

func (t *chatTurn) report(ctx context.Context, e turn.Event) {
	t.callOrLog(ctx, ops.Report, ops.TurnArgs{Chat: t.from.Chat, Event: e})
}

func (t *chatTurn) decide(ctx context.Context, call relay.ToolCall) relay.Decision {
	if t.role != chat.Admin {
		return unanswered
	}
	if needsNoApproval(t.from.Chat, call.Tool, call.Input) {
		return relay.Allow(call)
	}
	call.InEditsMode = t.mode == editsMode
	decision, err := t.client.Call(ctx, ops.Approve, ops.TurnArgs{Chat: t.from.Chat, Folder: t.folder, Conversation: t.conversation, Call: call})
	if err != nil && ctx.Err() == nil {
		t.log.Warn("a permission request was not relayed", "tool", call.Tool, "err", err)
	}
	t.notePlan(call, decision)
	if decision.Behavior == "" {
		return unanswered
	}
	return decision
}

// needsNoApproval reports whether a call is to one of our tools that answer, read
// or ask an admin. access.json already decides what those may do.
func needsNoApproval(in chat.Address, tool string, input json.RawMessage) bool {
	name, ours := strings.CutPrefix(tool, toolName(ourServer, ""))
	op := ops.Named(name)
	if !ours || op == nil {
		return false
	}
	if op == ops.Ask.Op { // anywhere else, a guest could be the one who answers
		var args ops.AskArgs
		_ = json.Unmarshal(input, &args) // what does not fit names no chat
		return !in.IsGroup() && args.ChatID == string(in.JID)
	}
	if op == ops.Remind.Op { // work is put to its admin by the tool itself
		var args map[string]any
		_ = json.Unmarshal(input, &args) // what does not fit asks for no work
		return args["run"] == true
	}
	return op.NeedsNoPrompt()
}
