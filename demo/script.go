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

// codes are the ids of the script's permission requests, used in turn.
var codes = []string{"tbxkq", "mwpfa", "kdrzu"}

// play has a session answer as a very simple Claude would, until the demo ends.
// It asks permission for anything that begins with "run", and runs nothing.
func play(ctx context.Context, t watest.TB, claude *watest.Session) {
	ctx, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	t.Cleanup(func() { stop(); <-done })
	go func() {
		defer close(done)
		for {
			event, err := claude.Receive(ctx)
			if err != nil {
				return
			}
			answer := fmt.Sprintf("You said: _%s_\n\nI am only a script. Ask me to **run** something.", event.Content)
			if strings.HasPrefix(strings.TrimPrefix(strings.ToLower(event.Content), callWord), "run") {
				answer = "All right, I have not run them."
				if allowed(ctx, claude) {
					answer = "**All 42 tests pass.** Slowest: `TestCheckout`, 1.2 s."
				}
			}
			if ctx.Err() == nil {
				claude.Try("reply", watest.Args{"chat_id": event.Meta["chat_id"], "text": answer})
			}
		}
	}()
}

// allowed asks for permission and waits for as long as the person takes.
func allowed(ctx context.Context, claude *watest.Session) bool {
	const look = 20 * time.Millisecond
	before := len(claude.Verdicts())
	claude.Notify("notifications/claude/channel/permission_request", watest.Args{
		"request_id": codes[before%len(codes)], "tool_name": "Bash", "description": "Run all tests", "input_preview": `{"command":"go test ./..."}`,
	})
	for ctx.Err() == nil {
		if verdicts := claude.Verdicts(); len(verdicts) > before {
			return verdicts[before].Behavior == "allow"
		}
		time.Sleep(look)
	}
	return false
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
