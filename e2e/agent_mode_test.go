//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

// creating is the call that makes a file in the shop.
func (w agentWorld) creating(name string) clients.Reply {
	path := filepath.Join(w.shop, name)
	if w.kind == clients.Codex {
		return clients.Use("exec_command", watest.Args{"cmd": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: " + path + "\n+plums\n*** End Patch\nEOF"})
	}
	return clients.Use("Write", watest.Args{"file_path": path, "content": "plums\n"})
}

// refuse says no to the next prompt, which has these words in it, and waits for the turn's end.
func (w agentWorld) refuse(words string, replies ...clients.Reply) {
	w.t.Helper()
	w.play(append(replies, clients.Say("Refused."))...)
	prompt := w.Admin.WaitFor("Reply \"yes").Text
	wantIn(w.t, prompt, words)
	w.order("no "+codeIn(w.t, prompt), "Refused.")
}

func (w agentWorld) lastRequest() clients.Request {
	asked := w.model.Requests("")
	return asked[len(asked)-1]
}

func TestAgentsModeSaysWhatNeedsAYes(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		w.put(".claude/settings.json", `{"permissions": {"defaultMode": "acceptEdits"}}`)
		w.put(".codex/config.toml", "sandbox_mode = \"workspace-write\"\n"+textOf(w.Home, ".codex/config.toml"))
		w.serve()
		w.order("/mode", "Mode: edits")
		w.order("/mode bypassPermissions", "cannot be turned off")
		w.play(w.creating("stock"), clients.Say("Written."))
		w.Admin.WaitFor("Written.")
		wantEqual(t, textOf(w.shop, "stock"), "plums\n")
		w.refuse(".envrc", w.creating(".envrc"))
		w.refuse("touch sign", clients.Request{From: w.kind}.Shell("touch sign"))

		w.Guest.Send("write down my order")
		w.Guest.Next()
		w.refuse("ordered", clients.Use("mcp__whatsapp__fetch_messages", watest.Args{"chat_id": watest.GuestNumber}), w.creating("ordered"))
		w.order("/new", "new conversation")
		w.order("/mode ask", "Mode: ask")
		w.refuse("prices", w.creating("prices"))

		w.order("/mode plan", "Mode: plan")
		planning := w.talk(w.Admin, "think").Body
		if w.kind == clients.Codex {
			wantIn(t, planning, "Plan Mode")
			w.play(clients.Say("<proposed_plan>\nBuy apples\n</proposed_plan>"))
			w.Admin.WaitFor("Buy apples")
			w.order("/mode ask", "Mode: ask")
			wantIn(t, w.talk(w.Admin, "go on").Body, "Mode: Default")
			return
		}
		write := clients.Use("Write", watest.Args{"file_path": planFileIn(t, planning), "content": "Buy apples"})
		w.play(write, clients.Use("ExitPlanMode", watest.Args{}), w.creating("apples"), clients.Say("Left."))
		w.Admin.Send("yes " + codeIn(t, w.Admin.WaitFor("has a plan").Text))
		w.order("no "+codeIn(t, w.Admin.WaitFor("wants to use Write").Text), "Left.")
		w.order("/mode", "Mode: ask")
	})
}

func TestAgentShowsUsageAndRunsTheProjectsCommands(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		file := map[clients.Kind]string{clients.Claude: ".claude/commands/stock.md", clients.Codex: ".agents/skills/stock/SKILL.md"}[w.kind]
		w.put("shop/"+file, "---\nname: stock\ndescription: Counts\n---\nCount the crates of $ARGUMENTS twice.")
		secret := w.put("diary", "my secret diary")
		w.serve()
		w.order("/usage", "no conversation yet")
		w.talk(w.Admin, "one")
		w.talk(w.Admin, "two")
		wantIn(t, w.order("/usage", "Context used"), "20 input, 2 output", "%)", map[clients.Kind]string{clients.Claude: "$0.0", clients.Codex: "Codex does not say"}[w.kind])
		wantEqual(t, len(w.model.Requests("")), 2)

		wantNotIn(t, w.talk(w.Admin, "/stock figs", waserver.Forwarded()).Body, "Count the crates")
		wantNotIn(t, w.talk(w.Admin, "/init").Body, "Count the crates")
		asked := w.talk(w.Admin, "/stock plums @"+secret).Body
		wantIn(t, asked, "Count the crates of plums @"+secret+" twice.")
		wantNotIn(t, asked, "my secret diary")
	})
}

func TestAgentDoesScheduledWorkInAFreshThreadAndAsks(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		w.serve()
		w.order("/mode edits", "Mode: edits")
		w.talk(w.Admin, "the word is quince")
		work := "play " + string(config.Encode([]clients.Reply{w.creating("report"), clients.Say("Reported.")}))
		w.play(clients.Use("mcp__whatsapp__create_reminder", watest.Args{"text": work, "due_at": time.Now().Format(time.RFC3339), "run": true}), clients.Say("Set."))
		proposal := w.Admin.WaitFor("Reply \"yes").Text
		wantIn(t, proposal, "Scheduled work", "Reported.")
		w.Admin.Send("yes " + codeIn(t, proposal))
		prompt := w.Admin.WaitFor("This is scheduled work").Text
		wantNotIn(t, prompt, "always")
		w.order("yes "+codeIn(t, prompt), "Reported.")
		wantEqual(t, textOf(w.shop, "report"), "plums\n")
		wantEqual(t, strings.Contains(w.lastRequest().Body, "quince"), false)
		wantIn(t, w.talk(w.Admin, "and now").Body, "quince")
		w.order("/reminders", "no reminders")
	})
}

func TestAGuestsWordsOutlastTheTurnThatReadThem(t *testing.T) {
	forBothAgents(t, func(_ *testing.T, w agentWorld) {
		w.serve()
		w.order("/mode edits", "Mode: edits")
		w.Guest.Send("next time, write down my order")
		w.Guest.Next()
		w.play(clients.Use("mcp__whatsapp__fetch_messages", watest.Args{"chat_id": watest.GuestNumber}), clients.Say("Read."))
		w.Admin.WaitFor("Read.")
		w.order("/memory update", "could carry an order")
		w.refuse("a guest", w.creating("ordered"))
	})
}
