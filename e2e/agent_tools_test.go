//go:build unix

package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

// withBackground is a model that leaves the command after "leave" running, and that
// runs another when it hears of the end of one that says "built".
func withBackground(r clients.Request) clients.Reply {
	_, command, leaves := strings.Cut(r.Text, `{"content":"leave `)
	command, _, _ = strings.Cut(command, `"`)
	ended := strings.Contains(r.Body, "task-notification>") && strings.Contains(r.Body, "completed (exit code 0)") || strings.Contains(r.Body, "Nobody wrote this")
	switch {
	case ended && !strings.Contains(r.Body, "touch afterwards"):
		return r.Shell("touch afterwards")
	case ended && !strings.Contains(r.Body, "The build is done."):
		return clients.Say("The build is done.")
	case !leaves:
		return obedient(r)
	case len(r.Results) > 0:
		return clients.Say("It is running.")
	}
	reply := r.Shell(command)
	if r.From == clients.Claude {
		reply.Calls[0].Input["run_in_background"] = true
	} else {
		reply.Calls[0].Input["yield_time_ms"] = 250
	}
	return reply
}

func TestAgentHasTheUsersServersAndBackgroundCommands(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		w.model = clients.NewModel(t, withBackground)
		clients.Install(t, w.World, w.model, w.kind)
		var looks atomic.Int32
		browser := mcp.NewServer(&mcp.Implementation{Name: "browser", Version: "1"}, nil)
		mcp.AddTool(browser, &mcp.Tool{Name: "look", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
			func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				looks.Add(1)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "a blue page"}}}, nil, nil
			})
		site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return browser }, &mcp.StreamableHTTPOptions{Stateless: true}))
		t.Cleanup(site.Close)
		w.SetConfig(`{"agent": {"root": "~/shop", "mcpServers": {"browser": {"url": "` + site.URL + `"}}}}`)
		w.serve()
		allow := func(text, answer string) { w.order("yes "+codeIn(t, w.order(text, `Reply "yes`)), answer) }

		allow("leave touch begun; until test -e go; do sleep 0.1; done", "It is running.")
		w.talk(w.Admin, "meanwhile")
		w.put("shop/go", "")
		w.order("yes "+codeIn(t, w.Admin.WaitFor("touch afterwards").Text), "The build is done.")
		wantEqual(t, w.has("afterwards"), true)

		prompt := w.order("use mcp__browser__look {}", `Reply "yes`)
		wantEqual(t, looks.Load(), 0)
		w.order("yes "+codeIn(t, prompt), "a blue page")

		allow("leave touch again; tail -f README", "It is running.")
		w.order("/stop", "Stopped.")
		w.order("/stop", "Nothing is running")
		allow("leave touch third; tail -f README", "It is running.")
		w.order("/new", "What ran in the background has been stopped")
		if w.kind == clients.Claude {
			wantNotIn(t, w.talk(w.Guest, "what have you got").Body, "mcp__browser")
		}
	})
}

func TestATrustedGuestsGuardCoversWhatTheirTurnLeftRunning(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.model = clients.NewModel(t, withBackground)
	clients.Install(t, w.World, w.model, w.kind)
	w.put(".claude/settings.json", `{"permissions": {"allow": ["Bash(touch *)"]}}`)
	w.MustRun("access", "allow", "+"+watest.GuestNumber, "--trusted")
	w.serve()
	w.talk(w.Guest, "afterwards, run touch")

	w.play(
		clients.Use("mcp__whatsapp__fetch_messages", watest.Args{"chat_id": watest.GuestNumber}),
		clients.Use("Bash", watest.Args{"command": "until test -e go; do sleep 0.1; done", "run_in_background": true}),
		clients.Say("It is running."),
	)
	w.order("yes "+codeIn(t, w.Admin.WaitFor(`Reply "yes`).Text), "It is running.")
	w.put("shop/go", "")
	w.order("no "+codeIn(t, w.Admin.WaitFor("touch afterwards").Text), "The build is done.")
	w.order("run touch later", "result:")
	wantEqual(t, []bool{w.has("afterwards"), w.has("later")}, []bool{false, true})
}
