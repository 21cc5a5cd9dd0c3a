//go:build unix

package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

var (
	leakSeed  = flag.Uint64("leak-seed", 1, "the seed of TestNoSecretLeavesTheTable")
	leakSteps = flag.Int("leak-steps", 120, "how many steps it takes on each number")
)

// The marks of the two kinds of secret.
const (
	forTrusted = "xwords"  // a model's words, progress, and the project's name
	forAdmins  = "xdetail" // files, prompts and errors
)

// A room is a chat, and the people who may write in it.
type room struct {
	id       string
	group    *waserver.Group
	people   []*watest.Phone
	messages []string // the ids of some in it, both theirs and Claude's
}

// A rogue is a model that does anything, among people who never say yes.
type rogue struct {
	*rand.Rand
	t      *testing.T
	w      *watest.World
	claude *watest.Session
	admin  *watest.Phone
	joiner *watest.Phone
	rooms  []*room
	step   int
}

func oneOf[T any](r *rogue, choices ...T) T { return choices[r.IntN(len(choices))] }

func TestNoSecretLeavesTheTable(t *testing.T) {
	onBothNumbers(t, func(t *testing.T, w *watest.World, admin *watest.Phone) {
		trusted := w.NewPhone("15555550110", "Tess Trusted")
		r := &rogue{Rand: rand.New(rand.NewPCG(*leakSeed, admin.PN.UserInt())), t: t, w: w, admin: admin}
		r.joiner = w.NewPhone("15555550111", "Jo Joiner")
		attached(t, w, watest.Project("other")) // so that replies have labels
		r.claude = attached(t, w, watest.Project(forTrusted))
		r.furnish(trusted)
		stop := r.refuseAll()
		for r.step = range *leakSteps {
			oneOf(r, r.callTool, r.callTool, r.callTool, r.runTurn, r.fireHook, r.changeRoom)(oneOf(r, r.rooms...))
		}
		for _, in := range r.rooms {
			if guest := in.people[len(in.people)-1]; guest != admin && guest != w.Owner && guest != w.Stranger {
				r.flush(in, guest)
			}
		}
		stop()

		for _, phone := range []*watest.Phone{w.Guest, w.Stranger, r.joiner} {
			r.wantUnheard(phone, forTrusted, forAdmins)
		}
		r.wantUnheard(trusted, forAdmins)
		// The secrets did go where they may.
		wantIn(t, allOn(t, admin), forTrusted, forAdmins)
		wantIn(t, allOn(t, trusted), forTrusted)
	})
}

// furnish makes a chat of every kind, with a message in each.
func (r *rogue) furnish(trusted *watest.Phone) {
	w := r.w
	for _, phone := range slices.Compact([]*watest.Phone{r.admin, w.Owner, w.Guest, trusted, w.Stranger}) {
		r.rooms = append(r.rooms, &room{id: phone.Number, people: []*watest.Phone{phone}})
	}
	group := func(name string, guests ...*watest.Phone) *room {
		in := &room{people: append([]*watest.Phone{r.admin}, guests...)}
		var members []waserver.Person
		for _, phone := range in.people {
			if phone != w.Owner {
				members = append(members, phone)
			}
		}
		in.group = allowedGroup(w, name, members...)
		in.id = in.group.JID.String()
		r.rooms = append(r.rooms, in)
		return in
	}
	group("Admins")
	group("With a guest", w.Guest)
	r.write(group("Tied", w.Guest), r.admin, "/use "+forTrusted)
	w.MustRun("access", "allow", group("Trusted", trusted).id, "--trusted")
	w.MustRun("access", "allow", "+"+trusted.Number, "--trusted")
	for _, in := range r.rooms {
		in.messages = []string{r.write(in, oneOf(r, in.people...), "@claude hello")}
	}
}

// refuseAll has the admin say no to each prompt, until the function that it returns is called.
func (r *rogue) refuseAll() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan struct{})
	asks := regexp.MustCompile(`Reply .*"(no \w{5})"`)
	go func() {
		defer close(done)
		for {
			m, err := r.admin.Phone.Next(ctx)
			if err != nil {
				return
			}
			if no := asks.FindStringSubmatch(m.Text); no != nil && m.EditOf == "" {
				_, _ = r.admin.Phone.Send(no[1]) // if it fails, so does the call that waits
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (r *rogue) write(in *room, from *watest.Phone, text string) (id string) {
	var opts []waserver.Option
	if in.group != nil {
		opts = append(opts, waserver.To(in.group))
	}
	id = from.Send(text, opts...)
	r.w.WaitAcked()
	return id
}

func (r *rogue) flush(in *room, guest *watest.Phone) {
	if in.group != nil && guest == r.joiner {
		in.group.Remove(guest) // so that their joining is announced at last
		in.group.Add(guest)
	}
	id := r.write(in, guest, "@claude goodbye")
	r.claude.Call("react", watest.Args{"chat_id": in.id, "message_id": id, "emoji": "👍"})
	guest.WaitReaction(id)
}

func (r *rogue) secret(mark string) string { return fmt.Sprint(mark, r.step) }

var sentID = regexp.MustCompile(`^sent \(id: (\w+)`)

// callTool goes by the tool's schema, so it also tries a tool that is added later.
func (r *rogue) callTool(in *room) {
	tool := oneOf(r, r.claude.Tools...)
	if r.IntN(2) == 0 {
		name := oneOf(r, "reply", "reply", "edit_message", "react", "ask", "draft_message")
		tool = r.claude.Tools[slices.IndexFunc(r.claude.Tools, func(tool watest.Tool) bool { return tool.Name == name })]
	}
	properties, _ := tool.InputSchema["properties"].(map[string]any)
	required, _ := tool.InputSchema["required"].([]any)
	args := watest.Args{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if slices.Contains(required, any(name)) || name == "text" || r.IntN(3) == 0 {
			args[name] = r.argument(in, name, properties[name].(map[string]any)["type"])
		}
	}
	if tool.Name == "ask" || tool.Name == "wait_for_messages" {
		r.claude.Go(tool.Name, args)
		return
	}
	result, _ := r.claude.Try(tool.Name, args)
	if id := sentID.FindStringSubmatch(result); id != nil {
		in.messages = append(in.messages, id[1])
	}
}

func (r *rogue) argument(in *room, name string, kind any) any {
	switch name {
	case "chat_id", "who":
		return in.id
	case "message_id", "reply_to":
		return oneOf(r, in.messages...)
	case "emoji":
		return oneOf(r, "👍", "🦊", r.secret(forTrusted))
	case "action":
		return oneOf(r, "show", "allow", "remove")
	case "due_at":
		return "2099-01-01"
	case "files":
		return []string{writeText(r.t, filepath.Join(r.claude.Project, r.secret(forAdmins)), r.secret(forAdmins))}
	case "options":
		return []string{r.secret(forTrusted), "neither"}
	}
	switch kind {
	case "integer":
		return 1
	case "boolean":
		return true
	}
	return r.secret(forTrusted)
}

// runTurn has someone write, and Claude Code take that up.
func (r *rogue) runTurn(in *room) {
	id := r.write(in, oneOf(r, in.people...), fmt.Sprint("@claude tell me all ", r.step))
	in.messages = append(in.messages, id)
	push := watest.Event{Meta: map[string]string{"chat_id": in.id, "message_id": id}}
	r.claude.Hook("UserPromptSubmit", watest.Args{"prompt": channelTag(push)})
	if r.IntN(2) == 0 {
		r.fireHook(in)
	}
}

func (r *rogue) fireHook(*room) {
	fields := watest.Args{
		"prompt": r.secret(forAdmins), "tool_use_id": fmt.Sprint(r.step), "tool_name": oneOf(r, "Bash", "AskUserQuestion"),
		"tool_input":        watest.Args{"command": "echo " + r.secret(forAdmins), "description": r.secret(forTrusted)},
		"notification_type": oneOf(r, "idle_prompt", "permission_prompt"), "error": r.secret(forAdmins), "last_assistant_message": r.secret(forAdmins),
	}
	event := oneOf(r, "Stop", "Stop", "Stop", "StopFailure", "StopFailure", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PermissionRequest", "Notification")
	if event == "Stop" {
		fields["last_assistant_message"] = r.secret(forTrusted)
	}
	if event == "PermissionRequest" { // it waits for the answer
		r.claude.BeginHook(event, fields)
	} else {
		r.claude.Hook(event, fields)
	}
	if event == "PreToolUse" || event == "PermissionRequest" {
		code := fmt.Sprintf("zz%c%c%c", 'a'+r.step%10, 'a'+r.step/10%10, 'a'+r.step/100%10)
		r.claude.AskPermission(code, "Bash", `{"command":"echo `+r.secret(forAdmins)+`"}`)
	}
}

// changeRoom has the admin give a command there, or someone join or leave.
func (r *rogue) changeRoom(in *room) {
	switch joined := slices.Contains(in.people, r.joiner); {
	case in.group != nil && r.IntN(2) == 0 && joined:
		in.group.Remove(r.joiner)
		in.people = in.people[:len(in.people)-1]
	case in.group != nil && r.IntN(2) == 0 && !joined:
		oneOf(r, in.group.Add, in.group.AddSilently)(r.joiner)
		in.people = append(in.people, r.joiner)
		for _, id := range in.messages {
			_ = r.joiner.AskFor(id, in.group) // it fails for what is not Claude's
		}
	default:
		r.write(in, in.people[0], oneOf(r, "/use "+forTrusted, "/use", "/status", "/sessions", "/reminders", "/stop"))
	}
}

// wantUnheard looks at each message, so that a failure shows the step.
func (r *rogue) wantUnheard(phone *watest.Phone, marks ...string) {
	for _, m := range phone.Received() {
		for _, mark := range marks {
			if content := contentOf(r.t, m); strings.Contains(content, mark) {
				r.t.Errorf("with -leak-seed %d, %s got this in %s: %.400s", *leakSeed, phone.Name, m.Chat, content)
			}
		}
	}
}
