//go:build unix

package e2e

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

// startWithClaude makes a World in which setup has installed the server, the
// hooks and the allow rules for the real claude, whose model is this script.
func startWithClaude(t *testing.T, script func(clients.Request) clients.Reply) (*watest.World, clients.Client) {
	t.Helper()
	clients.Claude.Path(t)
	w := start(t)
	claude := clients.Install(t, w, clients.NewModel(t, script), clients.Claude)
	w.MustRun("setup", "--yes")
	return w, claude
}

func TestDeskAnswersAPhone(t *testing.T) {
	w, claude := startWithClaude(t, func(r clients.Request) clients.Reply {
		if strings.Contains(r.Text, "are the tests green?") && len(r.Results) == 0 {
			return clients.Use("mcp__whatsapp__reply", watest.Args{"chat_id": "+" + watest.AdminNumber, "text": "All green"})
		}
		return clients.Say("Nothing more to do.")
	})
	desk := clients.OpenDesk(t, w, claude, "shop")

	id := w.Admin.Send("are the tests green?")
	w.Admin.WaitFor("All green")
	desk.WaitHook("UserPromptSubmit", `<channel source=\"whatsapp\"`, id)
	wantEqual(t, desk.WaitIdle().Event, "Stop")
	desk.WaitScreen("Nothing more to do.")

	desk.Type("thank you")
	desk.WaitHook("UserPromptSubmit", "thank you")
	desk.WaitIdle()
	desk.Exit()
	desk.WaitHook("SessionEnd")
}
