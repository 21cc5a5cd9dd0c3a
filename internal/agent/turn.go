package agent

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/ops"
)

const (
	stoppedText = "⏹️ Stopped."
	// longestTrouble is enough for an API's error or the end of a crash report.
	longestTrouble = 700
)

// answer takes a message's turn, from marking it seen to its last words.
func (l *lane) answer(ctx context.Context, from hub.Origin, e hub.Event) {
	working, release := l.occupy(ctx, chat.Role(e.Meta["role"]))
	defer func() {
		if release(); errors.Is(context.Cause(working), errStopped) {
			l.say(ctx, from, stoppedText)
		}
	}()
	args := ops.TurnArgs{Chat: from.Chat.JID, Seq: e.Seq}
	current, err := insist(ctx, l.Agent, ops.BeginTurn, args)
	if err != nil || len(current) == 0 {
		return
	}
	t := &turn{lane: l, from: from, role: chat.Role(current[0].Meta["role"])}
	args.Ending.Answer, err = t.run(working, current[0])
	switch {
	case err == nil && strings.TrimSpace(args.Ending.Answer) == "" && t.role == chat.Admin && !from.Chat.IsGroup():
		args.Ending.Answer = "The agent has finished, without an answer." // which is not sent if it has replied
	case err == nil || ctx.Err() != nil:
	case errors.Is(context.Cause(working), errStopped):
		args.Ending = hub.Ending{Stopped: true}
	default:
		l.log.Warn("the agent's turn failed", "chat", from.Chat, "err", err)
		args.Ending = hub.Ending{Trouble: "The agent could not answer. Try again later."}
		if t.role == chat.Admin { // the cause may name files and accounts
			args.Ending.Trouble = "The agent failed: " + describe(err) + "\nYour message is not run again unless you send it again."
		}
	}
	l.tell(ctx, ops.EndTurn, args)
}

// passOver marks an edit seen, or the hub would keep a guest's for an answer. It
// gets none: a turn reads its message as it stands when it begins.
func (l *lane) passOver(ctx context.Context, from hub.Origin, e hub.Event) {
	args := ops.TurnArgs{Chat: from.Chat.JID, Seq: e.Seq}
	if current, _ := insist(ctx, l.Agent, ops.BeginTurn, args); len(current) > 0 {
		l.tell(ctx, ops.EndTurn, args)
	}
}

func describe(err error) string { return plain(markup.Line(err.Error(), longestTrouble)) }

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

// A turn is the work on one message. It supervises the child for the chat.
type turn struct {
	*lane
	from         hub.Origin
	role         chat.Role
	record       *record
	folder       string
	meta         map[string]string
	guest        claudecode.Guest // whose words came with the message, if anyone's
	conversation claudecode.Conversation
}

func (t *turn) run(ctx context.Context, e hub.Event) (answer string, err error) {
	if t.role != chat.Admin {
		if !t.backend.servesGuests() {
			return "This agent answers only its admins.", nil
		}
		maps.DeleteFunc(e.Meta, func(key, _ string) bool { return strings.HasPrefix(key, "image_path") || key == "note" }) // they name files
	}
	if t.record, err = t.load(t.from); err != nil {
		return "", err
	}
	t.folder, t.meta, t.guest = t.folderOf(t.record), e.Meta, e.Guest
	defer func() { t.conversation.EndTurn(t.backend.dir) }()
	answer, err = t.prompt(ctx, e.JSON())
	if errors.Is(err, errThreadGone) {
		t.say(ctx, t.from, "The earlier thread is no longer stored, so this begins a new one.")
		t.record.thread(t.role).ID = ""
		return t.prompt(ctx, e.JSON())
	}
	return answer, err
}

func (t *turn) prompt(ctx context.Context, text string) (answer string, err error) {
	if thread := t.record.thread(t.role); thread.ID == "" {
		recalled, err := t.record.memory(t.role).recall(thread.Summary)
		if err != nil {
			return "", err
		}
		text = recalled + text
	}
	err = t.withChild(ctx, t.record, t.role, func(c child) (err error) {
		answer, err = c.run(ctx, text, t)
		return err
	})
	return answer, err
}

// began saves a thread's id before anything is done in it. Most turns change
// nothing, and so write nothing.
func (t *turn) began(id string) error {
	if t.role == chat.Admin {
		t.conversation = claudecode.Conversation(id)
		if err := t.conversation.NoteGuest(t.backend.dir, t.guest); err != nil {
			return err
		}
	}
	thread := t.record.thread(t.role)
	if thread.ID == id && !thread.Active.IsZero() {
		return nil
	}
	if thread.ID == "" {
		thread.Backend, thread.Began, thread.Summary = t.backend.Name, time.Now(), ""
		if t.role == chat.Admin {
			thread.Root = t.folder
		}
	}
	if thread.ID != id {
		t.record.Transcripts = append(t.record.Transcripts, transcript{id, t.backend.Name, homeOf(t.backend.Name)})
	}
	thread.ID, thread.Active = id, time.Now()
	return t.record.save()
}

func (t *turn) photos() (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(t.meta)) {
		if strings.HasPrefix(key, "image_path") {
			paths = append(paths, t.meta[key])
		}
	}
	return paths
}

func (t *turn) uses(ctx context.Context, tool string, input json.RawMessage) {
	t.tell(ctx, ops.Progress, ops.TurnArgs{Chat: t.from.Chat.JID, Tool: tool, Input: input})
}

func (t *turn) approves(ctx context.Context, tool string, input json.RawMessage) bool {
	if t.role != chat.Admin {
		return false
	}
	if needsNoApproval(t.from.Chat, tool, input) {
		return true
	}
	yes, err := holder.Call(ctx, t.client, ops.Approve, ops.TurnArgs{Chat: t.from.Chat.JID, Folder: t.folder, Tool: tool, Input: input, Conversation: t.conversation})
	if err != nil && ctx.Err() == nil {
		t.log.Warn("a permission request was not relayed", "tool", tool, "err", err)
	}
	return bool(yes)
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
	return op.NeedsNoPrompt()
}

// answers asks in the direct chat of the admin who began the turn. In a group,
// a guest could answer, and the model would take it for the admin's word.
func (t *turn) answers(ctx context.Context, q question) (string, bool) {
	if t.role != chat.Admin || q.IsSecret { // a chat is no place for a password
		return "", false
	}
	args := ops.TurnArgs{Chat: t.from.Sender.JID, Question: q.Question}
	for _, option := range q.Options {
		args.Options = append(args.Options, option.Label)
	}
	answer, err := holder.Call(ctx, t.client, ops.Consult, args)
	if err != nil && ctx.Err() == nil {
		t.log.Warn("a question was not relayed", "chat", args.Chat, "err", err)
	}
	return answer.Text, answer.Answered
}
