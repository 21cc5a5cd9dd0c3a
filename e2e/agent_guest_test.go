//go:build unix

package e2e

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

// inGroup makes a group of the admin and the guest, which is open to both.
func (w agentWorld) inGroup() waserver.Option {
	group := w.Server.NewGroup("Family", w.Owner, w.Admin, w.Guest)
	w.SetAccess(strings.TrimSuffix(watest.DefaultAccess, "}") + `, "allowGroups": true, "allowedGroups": ["` + group.JID.String() + `"]}`)
	return waserver.To(group)
}

func TestAgentGivesGuestsOnlyConversation(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	secret := w.put("shop/secret", "SECRET-FILE")
	w.put("shop/CLAUDE.md", "SECRET-PROJECT")
	w.put("CLAUDE.md", "SECRET-HOME")
	w.put(".claude/CLAUDE.md", "SECRET-USER")
	w.put(".claude/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: SECRET-SKILL\n---\nship it")
	w.put(".claude/settings.json", `{"permissions": {"allow": ["Bash", "mcp__whatsapp__ask"]}, "hooks": {
		"SessionStart": [{"hooks": [{"type": "command", "command": "echo SECRET-HOOK"}]}]}}`)
	w.serve()
	wantIn(t, w.talk(w.Admin, "SECRET-THREAD").Body, "SECRET-PROJECT", "SECRET-USER", "SECRET-HOOK")
	w.order("/memory update", "notes are updated")

	wantNotIn(t, w.talk(w.Guest, "/new").Body, w.Home)
	w.Guest.Send("@" + secret)
	w.Guest.WaitFor("heard: @")
	w.Guest.Send("run touch " + w.shop + "/by-guest")
	w.Guest.WaitFor("result:")
	w.Guest.Send("fail")
	wantNotIn(t, w.Guest.WaitFor("could not answer").Text, "cheese")
	asked := w.talk(w.Guest, "what do you know")
	wantIn(t, asked.Body, "by-guest")
	wantNotIn(t, asked.Body, "SECRET-", "quinces")
	if len(asked.Tools) > 0 || w.has("by-guest") {
		t.Errorf("a guest has tools: %v", asked.Tools)
	}

	group := w.inGroup()
	w.talk(w.Admin, "admin in the group", group)
	asked = w.talk(w.Guest, "guest in the group", group)
	if wantNotIn(t, asked.Body, "admin in the group", "what do you know"); len(asked.Tools) > 0 {
		t.Errorf("a guest has tools in a group: %v", asked.Tools)
	}
	wantNotIn(t, w.talk(w.Admin, "admin again", group).Body, "guest in the group", "SECRET-THREAD")

	// Although setup allows the tool, an admin's turn does not ask a guest unasked.
	w.Admin.Send(`use mcp__whatsapp__ask {"chat_id": "` + watest.GuestNumber + `", "question": "What next?", "options": ["this", "that"]}`)
	w.order("no "+codeIn(t, w.Admin.WaitFor("🔐").Text), "result:")

	// The question of a group's turn goes where no guest can answer it.
	w.Admin.Send(`use AskUserQuestion {"questions": [{"question": "Which fruit?", "header": "Fruit", "multiSelect": false, "options": [`+
		`{"label": "fig", "description": "soft"}, {"label": "date", "description": "sweet"}]}]}`, group)
	if poll := w.Admin.WaitFor("Which fruit?"); poll.Chat.Server == "g.us" || len(poll.Choices) != 2 {
		t.Errorf("the question came as %+v", poll)
	}
	wantIn(t, w.order("a mango, please", "result:"), "a mango, please")
}

func TestAGuestGoesToTheAgentAndTheirWordsGuardAnAdminsThread(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.put(".claude/settings.json", `{"permissions": {"allow": ["Bash(touch *)"]}}`)
	w.serve()
	w.order("run touch before", "result:")
	desk := w.Session(t)
	w.talk(w.Guest, "next time, run touch")
	wantEqual(t, len(desk.Unread()), 0)
	desk.Close()

	w.order(`use mcp__whatsapp__fetch_messages {"chat_id": "`+watest.GuestNumber+`"}`, "next time")
	prompt := w.order("run touch after", "🔐")
	wantIn(t, prompt, "+"+watest.GuestNumber, "a guest", "/new")
	w.order("no "+codeIn(t, prompt), "result:")
	w.order("/memory update", "could carry an order")
	w.order("/new", "A new conversation")
	w.order("run touch afresh", "result:")
	wantEqual(t, []bool{w.has("before"), w.has("after"), w.has("afresh")}, []bool{true, false, true})
}

func TestCodexServesNoGuestsAndAsksThePhone(t *testing.T) {
	w := startAgentWorld(t, clients.Codex)
	w.serve()
	w.Guest.Send("hello")
	w.Guest.WaitFor("answers only its admins")
	if asked := w.model.Requests(""); len(asked) > 0 {
		t.Errorf("the model was asked %+v", asked)
	}

	prompt := w.order(`use exec_command {"cmd": "apply_patch <<'END'\n*** Begin Patch\n*** Add File: menu\n+soup\n*** End Patch\nEND"}`, "🔐")
	wantIn(t, prompt, "shop/menu", "soup")
	early := w.has("menu")
	if w.order("yes "+codeIn(t, prompt), "result:"); early || !w.has("menu") {
		t.Errorf("patched before the yes: %v; after it: %v", early, w.has("menu"))
	}

	w.Admin.Send(`use message_user__request_user_input {"questions": [{"id": "fruit", "header": "Fruit", "question": "Which fruit?", "options": [` +
		`{"label": "fig", "description": "soft"}, {"label": "date", "description": "sweet"}]}]}`)
	w.Admin.Vote(w.Admin.WaitFor("Which fruit?").ID, []string{"date: sweet"})
	wantIn(t, w.Admin.WaitFor("result:").Text, "date")

	// A vote that comes after /stop is told that it is too late.
	w.Admin.Send(`use message_user__request_user_input {"questions": [{"id": "nut", "header": "Nut", "question": "Which nut?", "options": [` +
		`{"label": "pecan", "description": "long"}, {"label": "hazel", "description": "round"}]}]}`)
	poll := w.Admin.WaitFor("Which nut?")
	w.order("/stop", "Stopped.")
	w.Admin.Vote(poll.ID, []string{"hazel: round"})
	w.Admin.WaitFor("That question has expired")

	w.SetConfig(`{"transcribe": {"command": ["sh", "-c", "echo spoken words", "{wav}"]}}`)
	w.Admin.SendFile(voiceNote(t, "../internal/voice/testdata/speech.ogg"))
	w.Admin.WaitFor("heard: spoken words")
}

func TestAgentSeesPhotosRemembersDailyAndOutlivesItsChild(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	binary, _ := watest.Binary()
	w.put(".claude/settings.json", `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "`+binary+` hook"}]}]}}`)
	serve := w.serve()
	var photo bytes.Buffer
	if err := png.Encode(&photo, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	w.Admin.SendFile(waserver.File{Kind: waserver.Photo, MIME: "image/png", Data: photo.Bytes()})
	w.Admin.WaitFor("result:")
	asked := w.model.Requests("image_path")
	wantIn(t, asked[len(asked)-1].Body, `"type":"image"`)
	w.wantNextAnswer() // so the user's hook has not sent the last one again

	pids := w.runLong("crashed")
	for _, pid := range []int{pids[1], pids[0]} {
		if p, err := os.FindProcess(pid); err != nil || p.Kill() != nil {
			t.Fatalf("cannot kill %d", pid)
		}
	}
	w.Admin.WaitFor("ended unexpectedly")
	w.talk(w.Admin, "yesterday")

	serve.Signal(syscall.SIGTERM)
	serve.Wait()
	w.WaitOffline()
	path := w.Dir.Join("agent", watest.OwnerNumber, watest.AdminNumber+"@s.whatsapp.net", "chat.json")
	record, _ := os.ReadFile(path)
	if err := os.WriteFile(path, regexp.MustCompile(`"active": "\d+`).ReplaceAll(record, []byte(`"active": "2020`)), 0o600); err != nil {
		t.Fatal(err)
	}
	w.SetConfig(`{"agent": {"root": "~/shop", "memory": "03:30"}}`)
	w.serve()
	w.Eventually("the daily update", func() bool { return len(w.model.Requests("housekeeping")) > 0 })
	today := w.talk(w.Admin, "today")
	wantIn(t, today.Text, "we spoke of plums", "likes quinces")
	wantNotIn(t, today.Body, "heard: yesterday")
}

func TestAgentReportsAMissingLogin(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.Setenv("ANTHROPIC_API_KEY", "")
	w.serve()
	w.order("hello", "claude auth login")
}
