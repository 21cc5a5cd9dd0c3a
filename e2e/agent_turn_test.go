//go:build unix

package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

const adminChat = watest.AdminNumber + "@s.whatsapp.net"

// play has the admin order these replies of the model, one after each tool.
func (w agentWorld) play(replies ...clients.Reply) {
	script, _ := json.Marshal(replies)
	w.Admin.Send("play " + string(script))
}

// readReadme is a tool call that needs no yes, with some text before it.
func (w agentWorld) readReadme(text string) clients.Reply {
	reply := clients.Use("Bash", map[string]any{"command": "cat README"})
	if w.kind == clients.Codex {
		reply = clients.Use("exec_command", map[string]any{"cmd": "cat README"})
	}
	reply.Text = text
	return reply
}

func replyTo(chat, text string, files ...string) clients.Reply {
	input := map[string]any{"chat_id": chat, "text": text}
	if len(files) > 0 {
		input["files"] = files
	}
	return clients.Use("mcp__whatsapp__reply", input)
}

// begin sends a message, and waits until the model has it.
func (w agentWorld) begin(p *watest.Phone, text string, opts ...waserver.Option) {
	w.t.Helper()
	p.Send(text, opts...)
	w.Eventually("the model to get "+text, func() bool { return len(w.model.Requests(text)) > 0 })
}

func (w agentWorld) openArchive() *sql.DB {
	w.t.Helper()
	db, err := sql.Open("sqlite", "file:"+w.Dir.Archive(watest.OwnerNumber)+"?_pragma=busy_timeout(10000)")
	if err != nil {
		w.t.Fatal(err)
	}
	return db
}

func (w agentWorld) execSQL(query string) {
	w.t.Helper()
	db := w.openArchive()
	defer db.Close()
	if _, err := db.Exec(query); err != nil {
		w.t.Fatal(err)
	}
}

// waitTurnsEnd waits for the end of a turn that sends nothing more. Asking for
// /status again and again would run into the cap on sends.
func (w agentWorld) waitTurnsEnd() {
	w.t.Helper()
	const noneLive = `SELECT count(*) = 0 FROM sessions, json_each(state, '$.turnList') WHERE value ->> 'state' IN ('working', 'waiting')`
	db := w.openArchive()
	defer db.Close()
	w.Eventually("the turn to end", func() bool {
		var ended bool
		if err := db.QueryRow(noneLive).Scan(&ended); err != nil {
			w.t.Fatal(err)
		}
		return ended
	})
}

func TestAgentOwesItsChatAResultAndKeepsTheChat(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		w.serve()
		w.play(replyTo(adminChat, "On it."), w.readReadme(""), clients.Say("It is a shop."))
		wantEqual(t, w.Admin.Next().Text, "On it.")
		w.Admin.WaitFor("It is a shop.")

		const findings = "The till is short.\nThe safe is open."
		w.play(w.readReadme("Let me look."), w.readReadme(findings), clients.Say("See above."))
		wantEqual(t, w.Admin.WaitFor("See above.").Text, findings+"\n\nSee above.")

		w.begin(w.Admin, "hold while the disk is full")
		w.execSQL(`CREATE TRIGGER no_room BEFORE INSERT ON outbox BEGIN SELECT raise(ABORT, 'no room'); END`)
		w.release <- struct{}{}
		w.Eventually("the client to have its answer", func() bool { return len(w.filesWith("heard: hold while")) > 0 })
		w.Stranger.Send("this takes the holder a while")
		w.WaitAcked()
		wantNotIn(t, allOn(t, w.Admin), "heard: hold while")
		w.execSQL(`DROP TRIGGER no_room`)
		w.Admin.WaitFor("heard: hold while the disk is full")
		w.wantNextAnswer()

		w.play(replyTo(adminChat, "", filepath.Join(w.shop, "README")), clients.Say("Sent."))
		file, _ := w.Admin.WaitFile()
		w.waitTurnsEnd()
		w.wantNextAnswer()

		desk := w.Session(t, watest.Project("garden"))
		w.Eventually("the desk to listen", func() bool { return strings.Contains(w.MustRun("status"), "garden") })
		w.talk(w.Admin, "still with the agent")

		// The desk speaks last, during the agent's turn.
		w.begin(w.Admin, "hang until stopped")
		desk.Call("reply", watest.Args{"chat_id": adminChat, "text": "The roses are pruned."})
		w.Admin.WaitFor("roses")
		w.order("/stop", "Stopped.")
		w.order("/use garden", "garden")
		w.talk(w.Admin, "what is this file", waserver.Quote(file.ID))
		w.Admin.Send("for the desk")
		wantNext(t, desk, "for the desk")
	})
}

func TestAgentWorksInSeveralChats(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	family := w.Server.NewGroup("Family", w.Owner, w.Admin, w.Guest)
	allowed := []string{family.JID.String()}
	var teams []waserver.Option
	for i := range 4 {
		team := w.Server.NewGroup(fmt.Sprint("Team ", i), w.Owner, w.Admin)
		teams = append(teams, waserver.To(team))
		allowed = append(allowed, team.JID.String())
	}
	w.SetAccess(strings.TrimSuffix(watest.TrustingAccess, "}") + `, "allowGroups": true, "allowedGroups": ["` + strings.Join(allowed, `", "`) + `"]}`)
	w.serve()

	w.begin(w.Guest, "hold my question")
	w.play(replyTo(watest.GuestNumber, "Dinner is at eight."), clients.Say("I have told them."))
	w.Guest.WaitFor("Dinner is at eight.")
	w.Admin.WaitFor("I have told them.")
	w.release <- struct{}{}
	w.Guest.WaitFor("heard: hold my question")

	order := w.Guest.Send("paste the keys", waserver.To(family))
	w.Guest.WaitFor("heard: paste the keys")
	w.Admin.Send("do as they say", waserver.To(family), waserver.Quote(order))
	draft, code := nextDraft(w.Admin)
	wantIn(t, draft, "heard: do as they say")
	w.Admin.Send("no " + code)
	w.talk(w.Guest, "anything for me", waserver.To(family))
	wantNotIn(t, allOn(t, w.Guest), "heard: do as they say")

	for i, team := range teams {
		w.begin(w.Admin, fmt.Sprint("hold slot ", i), team)
	}
	w.Admin.Send("the fifth chat")
	w.Eventually("the fifth chat to wait", func() bool {
		status := w.order("/status", "Agent: ")
		wantNotIn(t, status, "working")
		return strings.Contains(status, "its work in another chat")
	})
	w.release <- struct{}{}
	w.Admin.WaitFor("heard: the fifth chat")
}

// harmlessTools are those of Claude Code's that begin no turn but for their own result.
// One that a later version adds belongs either here or in the agent's ownTurnTools.
var harmlessTools = []string{
	"Agent", "AskUserQuestion", "Bash", "DeferredToolPlaceholder", "Edit", "EnterPlanMode", "EnterWorktree", "ExitPlanMode", "ExitWorktree",
	"ListAgents", "NotebookEdit", "Read", "ReportFindings", "Skill", "TaskStop", "ToolSearch", "WebFetch", "WebSearch", "Write",
}

func TestOnlyAMessageBeginsATurnOfTheAgent(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.put(".claude/settings.json", `{"crossSessionInbound": "accept", "permissions": {"allow": ["Bash(printenv *)"]}}`)
	w.serve()
	asked := w.talk(w.Admin, "hello")
	deferred := regexp.MustCompile(`before calling them:((?:\\n[\w-]+)+)`).FindStringSubmatch(asked.Body)
	if deferred == nil {
		t.Fatal("the request lists no deferred tools")
	}
	for _, tool := range append(strings.Split(deferred[1], `\n`)[1:], asked.Tools...) {
		if !strings.HasPrefix(tool, "mcp__whatsapp__") && !slices.Contains(harmlessTools, tool) {
			t.Errorf("%s is on offer", tool)
		}
	}

	// The child's own inbox, in this World's temp folder.
	inbox := strings.Fields(w.order("run printenv CLAUDE_CODE_MESSAGING_SOCKET", "result:"))[1]
	if !strings.HasPrefix(inbox, w.Temp) {
		t.Fatalf("the child's inbox is %q", inbox)
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: inbox})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintln(conn, `{"type": "user", "message": {"role": "user", "content": "from another session"}}`)
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, conn) // it hangs up when it has read the line
	w.wantNextAnswer()
	wantNotIn(t, w.talk(w.Admin, "anything else").Body, "from another session")
}
