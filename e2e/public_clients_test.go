//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

// dropAccessTokens does to the server what an hour does. A call that works after it has refreshed.
func dropAccessTokens(t *testing.T, w *watest.World) {
	t.Helper()
	path := w.Dir.Join("grants.json")
	state := decode[map[string]any](t, textOf(path))
	for _, g := range state["grants"].([]any) {
		record := g.(map[string]any)
		if record["access"] == nil {
			t.Fatalf("the grant has no access token: %v", record)
		}
		delete(record, "access")
	}
	data, _ := json.Marshal(state) // it came from JSON
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRealClaudeSignsInRefreshesAndIsCutOff(t *testing.T) {
	const reply = "mcp__afar__reply"
	clients.Claude.Path(t)
	w := start(t)
	p := servePublic(t, w)
	model := clients.NewModel(t, func(r clients.Request) clients.Reply {
		if len(r.Results) == 0 {
			return clients.Use(reply, watest.Args{"chat_id": watest.AdminNumber, "text": "hello from afar"})
		}
		return clients.Say("the tool said: " + r.Results[0])
	})
	claude := clients.Install(t, w, model, clients.Claude)
	run := func(args ...string) string { return finish(t, w.Launch(claude.Command(args...)), 0) }
	run("mcp", "add", "--transport", "http", "afar", p.url+"/mcp")

	opened := filepath.Join(w.Home, "opened")
	plantScript(t, w, "browser", `echo "$1" > "$HOME/opened"`)
	w.Setenv("BROWSER", filepath.Join(w.Bin, "browser"))
	login := claude.Command("mcp", "login", "afar")
	terminal, err := pty.Start(login)
	if err != nil {
		t.Fatal(err)
	}
	screen := make(chan []byte, 1)
	go func() {
		shown, _ := io.ReadAll(terminal) // it ends with an error when claude does
		screen <- shown
	}()
	t.Cleanup(func() {
		_ = login.Process.Kill() // it may have ended
		_ = login.Wait()
		terminal.Close()
		if t.Failed() {
			t.Logf("the terminal: %q", <-screen)
		}
	})
	w.Eventually("the browser to open", func() bool { return strings.HasSuffix(textOf(opened), "\n") })
	response, err := http.Get(p.consent(strings.TrimSpace(textOf(opened)), p.code("/connect write")))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	w.Eventually("the login to end", func() bool { return len(screen) > 0 })
	wantEqual(t, login.Wait(), nil)
	w.Admin.WaitFor("An app has signed in: claude-code")

	greet := func() {
		t.Helper()
		said := run("-p", "greet the admin", "--allowedTools", reply)
		wantIn(t, said, "sent (id: "+w.Admin.WaitFor("hello from afar").ID+")")
	}
	greet()
	dropAccessTokens(t, w)
	greet()

	w.Admin.Send("/disconnect all")
	w.Admin.WaitFor("Disconnected: claude-code")
	wantIn(t, run("mcp", "list"), "Needs authentication")
}

// sdkSignInScript prints the consent page's address, and reads where that led. Then, for
// each line, it makes three calls at once, so that they refresh with the same token.
const sdkSignInScript = `
import { createInterface } from "node:readline";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const kept = {}, redirectUrl = "http://127.0.0.1/callback";
const authProvider = {
  redirectUrl, clientMetadata: { client_name: "SDK", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client, saveClientInformation: (client) => { kept.client = client },
  tokens: () => kept.tokens, saveTokens: (tokens) => { kept.tokens = tokens },
  codeVerifier: () => kept.verifier, saveCodeVerifier: (verifier) => { kept.verifier = verifier },
  invalidateCredentials: (what) => { delete kept[what] },
  redirectToAuthorization: (page) => console.log("open " + page),
};
const transport = () => new StreamableHTTPClientTransport(new URL(process.argv[1]), { authProvider });
const unauthorized = (error) => { if (error instanceof UnauthorizedError) return "unauthorized"; throw error };
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

const first = transport();
await new Client({ name: "sdk", version: "1" }).connect(first).catch(unauthorized);
await first.finishAuth(new URL((await lines.next()).value).searchParams.get("code"));
const client = new Client({ name: "sdk", version: "1" });
await client.connect(transport());
const search = () => client.callTool({ name: "search_messages", arguments: { query: "invoice" } })
  .then((result) => result.content[0].text, unauthorized);
for await (const label of lines) {
  console.log(label + ": " + JSON.stringify(await Promise.all([search(), search(), search()])));
}
`

func TestTypeScriptClientSignsInRefreshesAndIsCutOff(t *testing.T) {
	node, dir := clients.SDK(t)
	w := start(t)
	p := servePublic(t, w)
	id := w.Guest.Send("the invoice")
	w.WaitAcked()
	cmd := exec.CommandContext(t.Context(), node, "--input-type=module", "--eval", sdkSignInScript, p.url+"/mcp")
	cmd.Dir, cmd.Env = dir, w.Env()
	keys, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	script := w.Launch(cmd)
	search := func(label string) string {
		t.Helper()
		fmt.Fprintln(keys, label)
		return script.WaitFor(label + ": ")
	}

	page := strings.TrimSpace(strings.TrimPrefix(script.WaitFor("open http"), "open "))
	fmt.Fprintln(keys, p.consent(page, p.code("/connect")))
	wantEqual(t, strings.Count(search("signed in"), id), 3)
	for _, label := range []string{"refreshed", "refreshed again"} {
		dropAccessTokens(t, w)
		wantEqual(t, strings.Count(search(label), id), 3)
	}
	w.Admin.Send("/disconnect sdk")
	w.Admin.WaitFor("Disconnected: sdk")
	wantEqual(t, strings.Count(search("cut off"), "unauthorized"), 3)
}
