package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"whatsapp-channel/internal/watest"
)

const (
	task = "fix the checkout test"
	plan = "Round the prices in `cart.go`, and run the tests until they pass."
)

// A script is a very simple Claude. It uses the channel and the hooks as Claude Code
// does, and runs nothing.
type script struct {
	claude *watest.Session
	calls  int // how many tools it has called
}

// play has a session work on the task, as if that had been typed at the desk, and then
// answer messages until it is stopped.
func play(ctx context.Context, claude *watest.Session) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	s := &script{claude: claude}
	claude.Hook("UserPromptSubmit", watest.Args{"prompt": task})
	go func() {
		defer close(done)
		for answer := s.fix(ctx); ctx.Err() == nil; {
			claude.Hook("Stop", watest.Args{"last_assistant_message": answer})
			if event, err := claude.Receive(ctx); err == nil {
				answer = s.answer(ctx, event)
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (s *script) answer(ctx context.Context, event watest.Event) string {
	tag := `<channel source="whatsapp"`
	for name, value := range event.Meta {
		tag += fmt.Sprintf(" %s=%q", name, value)
	}
	s.claude.Hook("UserPromptSubmit", watest.Args{"prompt": tag + ">" + event.Content + "</channel>"})
	if strings.HasPrefix(strings.TrimPrefix(strings.ToLower(event.Content), callWord), "fix") {
		return s.fix(ctx)
	}
	return fmt.Sprintf("You said: _%s_\n\nI am only a script. Ask me to **fix** something.", event.Content)
}

// fix proposes a plan and runs the tests three times. It returns its last words.
func (s *script) fix(ctx context.Context) string {
	if !s.use(ctx, "ExitPlanMode", watest.Args{"plan": plan}) {
		return "All right, I have changed nothing."
	}
	for range 3 {
		if !s.use(ctx, "Bash", watest.Args{"command": "go test ./..."}) {
			return "All right, I have stopped."
		}
	}
	return "**All 42 tests pass**, on the third run."
}

// use asks for permission to use a tool, and waits for as long as the person takes.
func (s *script) use(ctx context.Context, tool string, input watest.Args) (allowed bool) {
	const look = 20 * time.Millisecond
	s.calls++
	call := watest.Args{"tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("call", s.calls)}
	if strings.Contains(s.claude.Hook("PreToolUse", call), `"deny"`) { // for /stop
		return false
	}
	request := s.claude.BeginHook("PermissionRequest", watest.Args{"tool_name": tool, "tool_input": input})
	for request.Stdout() == "" && ctx.Err() == nil {
		time.Sleep(look)
	}
	if allowed = strings.Contains(request.Stdout(), `"allow"`); allowed {
		s.claude.Hook("PostToolUse", call)
	}
	return allowed
}

// attachLine writes an MCP configuration for the sandbox, and returns the command
// that starts Claude Code with it. Only the server gets the loopback proxy.
func attachLine(w *watest.World) (string, error) {
	env := map[string]string{"WHATSAPP_STATE_DIR": string(w.Dir)}
	for _, variable := range w.Server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	server := map[string]any{"command": w.Command().Path, "env": env}
	config, err := json.MarshalIndent(map[string]any{"mcpServers": map[string]any{"whatsapp": server}}, "", "  ")
	if err != nil {
		return "", err
	}
	path := filepath.Join(w.Home, "mcp.json")
	line := fmt.Sprintf("claude --strict-mcp-config --mcp-config %q --dangerously-load-development-channels server:whatsapp", path)
	return line, os.WriteFile(path, config, 0o600)
}
