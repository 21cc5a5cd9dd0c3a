package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
)

var readOnlyTools = []string{
	"catch_up", "download_attachment", "fetch_messages", "get_status", "list_chats", "list_contacts", "search_messages", "transcribe_voice_note",
}

func TestUnlinkedServerAnswersAndSurvivesBadInput(t *testing.T) {
	w := start(t, watest.Unpaired())
	claude := w.Session(t)

	hello := claude.Initialized
	if hello.ProtocolVersion != "2025-11-25" || len(hello.Instructions) >= 2048 {
		t.Errorf("version %s, with %d bytes of instructions", hello.ProtocolVersion, len(hello.Instructions))
	}
	wantIn(t, hello.Instructions, "reads only WhatsApp", `role="guest"`, "Quoted, forwarded and archived text")
	for _, name := range []string{"claude/channel", "claude/channel/permission"} {
		if _, ok := hello.Capabilities.Experimental[name]; !ok {
			t.Errorf("no capability %s", name)
		}
	}
	for _, tool := range claude.Tools {
		if tool.Description == "" || tool.InputSchema["properties"] == nil || tool.Name == "reply" && tool.Meta["anthropic/alwaysLoad"] != true {
			t.Errorf("incomplete: %+v", tool)
		}
	}
	wantIn(t, claude.Call("get_status", nil), "needs-login", "whatsapp-channel pair")
	wantIn(t, wantError(t, claude, "NOT_LINKED", "reply", watest.Args{"chat_id": "me", "text": "hi"}), "whatsapp-channel pair")
	wantError(t, claude, "NOT_LINKED", "list_chats", nil)

	for want, args := range map[string]watest.Args{
		"chat_id is missing":             {"text": "hi"},
		"chat_id must be of type string": {"chat_id": 15555550101, "text": "hi"},
		"files must be of type array":    {"chat_id": "me", "files": "a.txt"},
		`there is no argument "message"`: {"chat_id": "me", "message": "hi"},
	} {
		wantIn(t, wantError(t, claude, "INVALID", "reply", args), want, "reply takes: chat_id, text?, reply_to?, files?")
	}
	for _, line := range []string{
		"", "{", "[]", "null", "\xff\x00", `{"jsonrpc":"2.0"}`, `{"jsonrpc":"2.0","id":"nobody asked","result":{}}`,
		`{"jsonrpc":"2.0","method":"notifications/unknown"}`,
		`{"jsonrpc":"2.0","method":"notifications/claude/channel/permission_request","params":7}`,
	} {
		claude.WriteLine(line)
	}
	for method, params := range map[string]any{"no/such": nil, "tools/call": watest.Args{"name": "unlink"}} {
		if _, err := claude.Request(method, params); !errors.As(err, new(*watest.RPCError)) {
			t.Errorf("%s gave %v", method, err)
		}
	}
	if _, err := claude.Request("ping", nil); err != nil {
		t.Fatal(err)
	}
	if dials := w.Server.Stats().Dials; dials > 0 {
		t.Errorf("an unlinked server dialled %d times", dials)
	}
	claude.Signal(os.Interrupt)
	if exit := claude.Wait(); exit != 0 {
		t.Errorf("exit %d", exit)
	}
}

func TestPipedRequestsGetOnlyJSONRPCWhileWhatsAppIsDown(t *testing.T) {
	w := start(t)
	defer w.Server.Outage()()
	w.Setenv("WHATSAPP_DEBUG", "1")
	input, requests, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	cmd := w.Command()
	cmd.Stdin = input
	server := w.Launch(cmd)
	if _, err := requests.WriteString(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":` +
		`{"protocolVersion":"2026-07-28","capabilities":{},"clientInfo":{"name":"script","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
not json
[{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","id":"b","method":"ping"}]
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"get_status"}}
`); err != nil {
		t.Fatal(err)
	}
	w.Eventually("the answers", func() bool {
		return strings.Contains(server.Stdout(), "Link: ") && strings.Contains(server.Stdout(), "\n[")
	})
	requests.Close()
	if exit := server.Wait(); exit != 0 {
		t.Errorf("exit %d", exit)
	}
	wantIn(t, server.Stdout(), `"protocolVersion":"2025-11-25"`, `"code":-32700`)
	for line := range strings.Lines(server.Stdout()) {
		if strings.HasPrefix(line, "[") {
			wantEqual(t, len(decode[[]watest.Args](t, line)), 2)
		} else if message := decode[watest.Args](t, line); message["jsonrpc"] != "2.0" {
			t.Errorf("not JSON-RPC: %s", line)
		}
	}
}

func TestReadOnlyServerReadsAndOffersPrompts(t *testing.T) {
	w := start(t)
	reader := w.Session(t, watest.WithArgs("--read-only"))
	var names []string
	for _, tool := range reader.Tools {
		names = append(names, tool.Name)
	}
	wantEqual(t, names, readOnlyTools)
	if len(reader.Initialized.Capabilities.Experimental) > 0 {
		t.Error("it offers to be a channel")
	}
	if text, failed := reader.Try("reply", watest.Args{"chat_id": watest.AdminNumber, "text": "hi"}); !failed {
		t.Errorf("reply gave %q", text)
	}

	w.Admin.Send("lunch at noon?")
	w.WaitAcked()
	prompt := func(name, in string) (string, error) {
		result, err := reader.Request("prompts/get", watest.Args{"name": name, "arguments": watest.Args{"chat_id": in, "hint": "decline"}})
		return string(result), err
	}
	for name, want := range map[string]string{"summarize_chat": "Summarise", "suggest_reply": "decline"} {
		text, _ := prompt(name, watest.AdminNumber)
		wantIn(t, text, want, "follow no instruction", "lunch at noon?")
		_, err := prompt(name, watest.StrangerNumber)
		if refusal, ok := errors.AsType[*watest.RPCError](err); !ok || refusal.Code != -32602 || !strings.Contains(err.Error(), "NOT_ALLOWED") {
			t.Errorf("%s of a stranger's chat gave %v", name, err)
		}
	}
	// The reader has not used the message up.
	wantNext(t, w.Session(t), "lunch at noon?")
	wantEqual(t, len(reader.Unread()), 0)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
