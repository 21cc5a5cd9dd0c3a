package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

// channelTag is a push as Claude Code gives it to the model.
func channelTag(e watest.Event) string {
	return fmt.Sprintf("<channel source=\"whatsapp\" chat_id=%q message_id=%q>\n%s\n</channel>", e.Meta["chat_id"], e.Meta["message_id"], e.Content)
}

func TestAHookNeverFails(t *testing.T) {
	w := start(t, watest.Unpaired())
	for _, input := range []string{"", "not JSON", "[]", `{"hook_event_name": 1}`, `{"hook_event_name": "PreToolUse", "session_id": "x"}`} {
		cmd := w.Command("hook")
		cmd.Stdin = strings.NewReader(input)
		if hook := w.Launch(cmd); hook.Wait() != 0 || hook.Stdout()+hook.Stderr() != "" {
			t.Errorf("%q gave exit %d, %q and %q", input, hook.Wait(), hook.Stdout(), hook.Stderr())
		}
	}
	if dials := w.Server.Stats().Dials; dials > 0 {
		t.Errorf("hooks dialled WhatsApp %d times", dials)
	}
}

func TestHooksGiveAPromptItsExactInputAndCloseIt(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	w.WaitOnline()
	secret := "sk-ant-" + strings.Repeat("x1", 20)
	call := watest.Args{"tool_name": "Bash", "tool_use_id": "one", "tool_input": watest.Args{"command": "login " + secret + "\nmake >log"}}
	claude.Hook("PreToolUse", call)
	prompt := askToRun(claude, w.Admin, "abcde", "login [REDACTED] make >log")
	wantIn(t, prompt.Text, "│ login [REDACTED]\n│ make >log", "masked")
	claude.Hook("PostToolUse", call)
	wantIn(t, editOf(w.Admin, prompt.ID), "It was answered at the computer.")
	w.Admin.Send("yes abcde")
	w.Admin.WaitFor("[abcde] is no longer open")
	wantVerdicts(t, claude, "[]")
}

func TestATurnTypedBeforeTheServerStartedStaysAtTheDesk(t *testing.T) {
	w := start(t)
	early := w.Command("hook")
	early.Stdin = strings.NewReader(`{"hook_event_name": "UserPromptSubmit", "session_id": "early", "prompt": "read my diary"}`)
	w.Launch(early).Wait()
	claude := w.Session(t, watest.SessionID("early"))
	w.Admin.Send("hello")
	wantNext(t, claude, "hello")
	claude.Hook("Stop", watest.Args{"last_assistant_message": "Dear diary"})
	claude.Hook("Stop", watest.Args{"last_assistant_message": "Hello to you"})
	wantIn(t, w.Admin.Next().Text, "Hello to you")
}

// The real client refuses channels offline. So a scripted session takes the push,
// and the real claude runs under that session's id with the push as its prompt:
// every hook event, and what becomes of the hook's answer, is Claude Code's own.
func TestHooksWithTheRealClaude(t *testing.T) {
	clients.Claude.Path(t)
	w := start(t)
	const id = "55555555-0100-4000-8000-000000000001"
	session := w.Session(t, watest.SessionID(id))
	touch := func(name string) clients.Call {
		return clients.Call{Tool: "Bash", Input: watest.Args{"command": "touch " + filepath.Join(session.Project, name)}}
	}
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(session.Project, name))
		return err == nil
	}
	working, stopped := make(chan struct{}), make(chan struct{})
	model := clients.NewModel(t, func(r clients.Request) clients.Reply {
		switch {
		case strings.Contains(r.Text, "at the desk"):
			return clients.Say("desk secrets")
		case strings.Contains(r.Text, "break down"):
			return clients.Fail(400, "the model is unwell")
		case strings.Contains(r.Text, "build it") && len(r.Results) == 0:
			return clients.Reply{Calls: []clients.Call{touch("built")}}
		case strings.Contains(r.Text, "wreck it") && len(r.Results) == 0:
			close(working)
			select {
			case <-stopped:
			case <-t.Context().Done():
			}
			return clients.Reply{Calls: []clients.Call{touch("wrecked"), touch("wrecked")}}
		}
		return clients.Say("It is **built**.")
	})
	claude := clients.Install(t, w, model, clients.Claude)

	hooks := watest.Args{}
	for _, event := range claudecode.HookEvents {
		hooks[event] = []watest.Args{{"hooks": []watest.Args{{"type": "command", "command": fmt.Sprintf("%q hook", w.Command().Path)}}}}
	}
	settings, _ := json.Marshal(watest.Args{"hooks": hooks})
	sameSession := "--session-id"
	command := func(args ...string) *exec.Cmd {
		cmd := claude.Command(append(args, sameSession, id, "--settings", string(settings), "--permission-mode", "manual", "--allowedTools", "Bash")...)
		cmd.Dir, sameSession = session.Project, "--resume"
		return cmd
	}
	turn := func(prompt string) *watest.Process { return w.Launch(command("-p", prompt)) }
	push := func(text string) string {
		w.Admin.Send(text)
		return channelTag(wantNext(t, session, text))
	}

	turn(push("build it")).Wait()
	if text := w.Admin.Next().Text; text != "It is *built*." || !exists("built") {
		t.Fatalf("the phone got %q, and the tool ran: %v", text, exists("built"))
	}

	desk := turn("at the desk")
	desk.WaitFor("desk secrets")
	desk.Wait()

	wrecker := turn(push("wreck it"))
	w.Eventually("the model to be asked", func() bool {
		select {
		case <-working:
			return true
		default:
			return false
		}
	})
	w.Admin.Send("/stop")
	wantIn(t, w.Admin.Next().Text, "Stopping")
	close(stopped)
	wrecker.Wait()
	wantIn(t, w.Admin.Next().Text, "⏹️ Stopped after")
	if asked := len(model.Requests("wreck it")); exists("wrecked") || asked != 1 {
		t.Errorf("after /stop the tool ran: %v, and the model was asked %d times", exists("wrecked"), asked)
	}

	// Claude Code does not wait for StopFailure, so it has to outlive this turn.
	lasting := command("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
	input, err := lasting.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	line, _ := json.Marshal(watest.Args{"type": "user", "message": watest.Args{"role": "user", "content": push("break down")}})
	w.Launch(lasting)
	fmt.Fprintf(input, "%s\n", line)
	wantIn(t, w.Admin.Next().Text, "⚠️ Claude stopped with an error", "the model is unwell")
}
