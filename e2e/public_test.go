//go:build unix

package e2e

import (
	"bytes"
	"encoding/base64"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestARemoteClientReadsUntilItIsDisconnected(t *testing.T) {
	w := start(t)
	_, static := serveHTTP(t, w) // it holds the link, so the code is made in another process
	w.Admin.Send("/connect")
	w.Admin.WaitFor("Remote access is off")
	p := servePublic(t, w)

	// Strangers ring no phone, write nothing, and do not spoil the owner's code.
	code := p.code("/connect")
	grants, _ := os.ReadFile(w.Dir.Join("grants.json"))
	_, page := p.register("Claude")
	for range 12 {
		wantIn(t, p.consent(page, "BBB2-BBB2"), "That code is wrong")
	}
	status, _ := httpClient{t, p.url + "/mcp", map[string]string{"Authorization": "Bearer " + static}}.post("tools/list", nil)
	wantEqual(t, status, 401)
	wantText(t, w.Dir.Join("grants.json"), string(grants))
	wantNotIn(t, w.Log(), "refused")
	w.Admin.Send("/disconnect")
	wantIn(t, w.Admin.Next().Text, "No app is connected")

	w.Admin.Send("is " + code + " the one?")
	w.WaitAcked()
	reader := p.signIn("Claude", code)
	w.Admin.WaitFor("claude (claude.ai). It may read. To end that, send /disconnect claude")
	wantIn(t, w.MustRun("access", "show"), "claude (claude.ai): may read")
	archived := reader.call("fetch_messages", watest.Args{"chat_id": watest.AdminNumber})
	wantIn(t, archived, "is [code] the one?")
	wantNotIn(t, archived+w.Log()+string(grants), code)

	for _, tool := range []string{"reply", "draft_message", "save_template", "mark_read", "manage_access", "wait_for_messages"} {
		wantIn(t, reader.call(tool, watest.Args{}), "unknown tool")
	}
	for header, value := range map[string]string{"Host": "example.com", "Origin": "https://example.com"} {
		wrong := httpClient{t, reader.url, maps.Clone(reader.headers)}
		wrong.headers[header] = value
		status, _ := wrong.post("tools/list", nil)
		wantEqual(t, status, 403)
	}

	// A session for each call uses nothing up.
	for range 510 {
		_, answer := reader.post("initialize", watest.Args{"protocolVersion": "2025-11-25", "capabilities": watest.Args{}, "clientInfo": watest.Args{"name": "x", "version": "1"}})
		wantIn(t, answer, "send nothing")
	}
	wantEqual(t, reader.headers["Mcp-Session-Id"], "")
	w.Session(t, watest.Project("xproject")).Call("get_status", nil)
	wantNotIn(t, reader.call("get_status", nil), "xproject", "isError")

	photo := picture(t)
	for want, file := range map[string]waserver.File{
		`"type":"image","mimeType":"image/`:                {Kind: waserver.Photo, Data: photo},
		`"text":"the minutes"`:                             {Kind: waserver.Document, Name: "a.txt", Data: []byte("the minutes")},
		base64.StdEncoding.EncodeToString([]byte{0, 1, 2}): {Kind: waserver.Document, Name: "a.bin", Data: []byte{0, 1, 2}},
		"over the 3 MiB":                                   {Kind: waserver.Document, Name: "big.bin", Data: bytes.Repeat([]byte{0}, 3<<20+1)},
	} {
		id := w.Admin.SendFile(file)
		w.WaitAcked()
		got := reader.call("download_attachment", watest.Args{"chat_id": watest.AdminNumber, "message_id": id})
		wantIn(t, got, want)
		wantNotIn(t, got, "inbox")
	}

	w.Admin.Send("/disconnect")
	w.Admin.WaitFor("claude (claude.ai): may read")
	w.Admin.Send("/disconnect Claude")
	w.Admin.WaitFor("Disconnected: claude.")
	status, _ = reader.post("tools/list", nil)
	wantEqual(t, status, http.StatusUnauthorized)
	wantFailure(t, w, "INVALID", "serve", "--http", ":0", "--public-url", "http://example.com")
	wantFailure(t, w, "INVALID", "serve", "--public-url", "https://example.com")
}

func TestARemoteClientThatWritesObeysTheRules(t *testing.T) {
	w := start(t)
	p := servePublic(t, w)
	writer := p.signIn("ChatGPT", p.code("/connect write"))
	w.Admin.WaitFor("It may read and send.")

	_, listed := writer.post("tools/list", nil)
	wantNotIn(t, listed, `"files"`, `"run"`, `"wait_for_messages"`, `"ask"`, `"manage_access"`)
	type hints struct{ ReadOnlyHint, DestructiveHint bool }
	for _, tool := range decode[struct {
		Result struct {
			Tools []struct {
				Name        string
				Annotations hints
			}
		}
	}](t, listed).Result.Tools {
		if want, ok := map[string]hints{"reply": {}, "edit_message": {false, true}, "list_chats": {true, false}}[tool.Name]; ok {
			wantEqual(t, tool.Annotations, want)
		}
	}
	wantEqual(t, strings.Count(listed, "destructiveHint"), strings.Count(listed, "inputSchema"))

	w.Admin.Send("for the desk")
	w.WaitAcked()
	wantIn(t, writer.call("reply", watest.Args{"chat_id": watest.AdminNumber, "text": "from afar"}), "sent (id")
	w.Admin.WaitFor("from afar")
	secret := filepath.Join(w.Home, "notes.txt")
	if err := os.WriteFile(secret, []byte("private"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tool := range []string{"reply", "draft_message"} {
		wantIn(t, writer.call(tool, watest.Args{"chat_id": watest.AdminNumber, "files": []string{secret}}), "cannot use files")
	}
	wantIn(t, writer.call("create_reminder", watest.Args{"text": "work", "due_at": "2099-01-01", "run": true}), "cannot use run")
	wantIn(t, writer.call("reply", watest.Args{"chat_id": watest.StrangerNumber, "text": "hi"}), "NOT_ALLOWED")
	answer := make(chan string, 1)
	go func() {
		answer <- writer.call("reply", watest.Args{"chat_id": watest.GuestNumber, "text": "for a guest"})
	}()
	prompt := w.Admin.WaitFor("chatgpt (remote) wants to send this")
	w.Guest.WantNothing()
	w.Admin.Send("yes " + codeIn(t, prompt.Text))
	w.Guest.WaitFor("for a guest")
	wantIn(t, <-answer, "sent (id")

	// The grant outlasts a restart, and has left the queue alone.
	p.serve.Kill()
	p.start("--read-only")
	wantIn(t, writer.call("reply", watest.Args{"chat_id": watest.AdminNumber, "text": "again"}), "unknown tool")
	wantIn(t, writer.call("search_messages", watest.Args{"query": "afar"}), "from")
	local, token := serveHTTP(t, w)
	wantIn(t, dialHTTP(t, local, token).call("wait_for_messages", watest.Args{"timeout_s": 10}), "for the desk")

	w.SetAccess(`{"allowFrom": ["+` + watest.GuestNumber + `"], "admins": ["+` + watest.GuestNumber + `"]}`)
	w.Eventually("the grant of a former admin is refused", func() bool {
		status, answer := writer.post("tools/call", watest.Args{"name": "list_chats"})
		return status == http.StatusUnauthorized || strings.Contains(answer, "no longer an admin")
	})
}
