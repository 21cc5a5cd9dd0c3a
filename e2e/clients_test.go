package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

func TestRealClaudeRepliesToAPhone(t *testing.T) {
	const reply = "mcp__whatsapp__reply"
	clients.Claude.Path(t)
	w := start(t)
	model := clients.NewModel(t, func(r clients.Request) clients.Reply {
		if len(r.Results) == 0 {
			return clients.Use(reply, watest.Args{"chat_id": "+" + watest.AdminNumber, "text": "**Hello** from Claude Code"})
		}
		return clients.Say("the tool said: " + r.Results[0])
	})
	servers, _ := json.Marshal(watest.Args{"mcpServers": watest.Args{"whatsapp": watest.Args{"command": w.Command().Path}}})
	claude := w.Launch(clients.Install(t, w, model, clients.Claude).Command(
		"-p", "greet the admin", "--strict-mcp-config", "--mcp-config", string(servers), "--allowedTools", reply))

	got := w.Admin.WaitFor("*Hello* from Claude Code")
	wantEqual(t, claude.Wait(), 0)
	wantIn(t, claude.Stdout(), "sent (id: "+got.ID+")")
	first := model.Requests("greet the admin")[0]
	wantIn(t, strings.Join(first.Tools, " "), reply)
	wantIn(t, first.Body, "The sender reads only WhatsApp")

	// Claude Code's own log of the connection names the version that it settled on.
	var log string
	_ = filepath.WalkDir(w.Home, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(filepath.Dir(path)) == "mcp-logs-whatsapp" {
			text, _ := os.ReadFile(path)
			log += string(text)
		}
		return nil
	})
	wantIn(t, log, `negotiatedProtocolVersion\":\"2025-11-25`)
}

// sdkScript connects over HTTP if it is given a URL, and otherwise over stdio.
const sdkScript = `
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [target, token, chat_id] = process.argv.slice(1);
const client = new Client({ name: "sdk", version: "1" });
await client.connect(target.startsWith("http:")
  ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: "Bearer " + token } } })
  : new StdioClientTransport({ command: target, env: process.env }));
const call = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;
console.log(JSON.stringify({
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  prompts: (await client.listPrompts()).prompts.map((prompt) => prompt.name),
  waited: await call("wait_for_messages", { timeout_s: 15 }),
  replied: await call("reply", { chat_id, text: "answered through " + target }),
  found: await call("search_messages", { query: "question" }),
  refused: (await client.callTool({ name: "reply", arguments: { chat_id: "+15555550199", text: "hi" } })).isError,
}));
await client.close();
`

func TestTypeScriptClientOverBothTransports(t *testing.T) {
	node, dir := clients.SDK(t)
	w := start(t)
	url, token := serveHTTP(t, w)
	var tools []string
	for _, op := range ops.Tools() {
		tools = append(tools, op.Name)
	}
	slices.Sort(tools)
	for _, target := range []string{w.Command().Path, url} {
		id := w.Admin.Send("a question")
		cmd := exec.CommandContext(t.Context(), node, "--input-type=module", "--eval", sdkScript, target, token, watest.AdminNumber)
		cmd.Dir, cmd.Env = dir, w.Env()
		script := w.Launch(cmd)
		if exit := script.Wait(); exit != 0 {
			t.Fatalf("%s: exit %d\n%s", target, exit, script.Stderr())
		}
		got := decode[struct {
			Tools, Prompts         []string
			Waited, Replied, Found string
			Refused                bool
		}](t, script.Stdout())
		wantEqual(t, got.Tools, tools)
		wantEqual(t, got.Prompts, []string{"suggest_reply", "summarize_chat"})
		wantIn(t, got.Waited, id)
		wantIn(t, got.Found, id)
		wantIn(t, got.Replied, w.Admin.WaitFor("answered through "+target).ID)
		wantEqual(t, got.Refused, true)
	}
}
