//go:build unix

package e2e

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

// sendQueued sends messages as the admin, and waits until the agent has them.
func (w agentWorld) sendQueued(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		w.Admin.Send(text)
	}
	w.order("/status", "Agent: ")
}

// wantOnce checks that the thread has each text exactly once.
func (w agentWorld) wantOnce(texts ...string) {
	w.t.Helper()
	body := w.talk(w.Admin, "what was said after "+strings.ToUpper(texts[0])).Body
	for _, text := range texts {
		if n := strings.Count(body, `\"content\":\"`+text); n != 1 {
			w.t.Errorf("the thread has %q %d times", text, n)
		}
	}
}

// stepAfter returns the body of the first request that has a command's output.
func (w agentWorld) stepAfter(output string) (body string) {
	w.t.Helper()
	w.Eventually("the model to get "+output, func() bool {
		for _, r := range w.model.Requests("") {
			if body = r.Body; strings.Contains(body, output) {
				return true
			}
		}
		return false
	})
	return body
}

func TestAMessageJoinsTheAgentsTurn(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		w.serve()
		prompt := w.order("run touch one; echo step$((1+1))", "🔐")
		w.sendQueued("make it blue", "/title later", "after the command")
		w.Admin.Send("yes " + codeIn(t, prompt))
		step := w.stepAfter("step2")
		wantIn(t, step, "make it blue")
		wantNotIn(t, step, "after the command")
		w.Admin.WaitFor("now called later")
		w.Admin.WaitFor("heard: after the command")

		// The turn has no further step.
		w.begin(w.Admin, "hold the last words")
		w.Admin.Send("just too late")
		w.release <- struct{}{}
		w.Admin.WaitFor("heard: just too late")

		w.begin(w.Admin, "hang until stopped")
		w.sendQueued("still wanted")
		w.order("/stop", "Stopped.")
		w.Admin.WaitFor("heard: still wanted")
		w.wantOnce("make it blue", "just too late", "still wanted")

		before := len(w.model.Requests(""))
		w.Admin.SendFile(waserver.File{Kind: waserver.Document, Name: "one.txt", MIME: "text/plain", Data: []byte("1")})
		w.Admin.SendFile(waserver.File{Kind: waserver.Document, Name: "two.txt", MIME: "text/plain", Data: []byte("2")})
		wantIn(t, w.talk(w.Admin, "compare them").Text, "one.txt", "two.txt")
		wantEqual(t, len(w.model.Requests(""))-before, 1)
	})
}

func TestAGuestJoinsNoTurnAndAQuoteOfOneSetsTheGuard(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.put(".claude/settings.json", `{"permissions": {"allow": ["Bash(touch free)"]}}`)
	family := w.Server.NewGroup("Family", w.Owner, w.Admin, w.Guest)
	w.SetAccess(`{"allowFrom": ["+` + watest.AdminNumber + `", "+` + watest.GuestNumber + `"], "admins": ["+` + watest.AdminNumber +
		`"], "allowGroups": true, "allowedGroups": ["` + family.JID.String() + `"]}`)
	w.serve()
	in := waserver.To(family)
	w.Admin.Send("run touch one; echo step$((1+1))", in)
	prompt := w.Admin.WaitFor("🔐").Text
	quoted := w.Guest.Send("words to quote", in)
	w.Guest.Send("words of a guest", in)
	w.WaitAcked()
	w.Admin.Send("see this", in, waserver.Quote(quoted))
	w.Admin.Send("/status", in)
	w.Admin.WaitFor("3 messages waiting")
	w.Admin.Send("yes " + codeIn(t, prompt))
	step := w.stepAfter("step2")
	wantIn(t, step, "see this", "words to quote")
	wantNotIn(t, step, "words of a guest")
	w.Guest.WaitFor("heard: words of a guest")
	w.Admin.Send("run touch free", in)
	wantIn(t, w.Admin.WaitFor("│ touch free").Text, "🔐", "guest")
}
