//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

const usersSettings = `{
    "model": "opus",
    "permissions": {
        "allow": ["Bash(ls:*)"]
    },
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "make && say done"}]}
        ]
    }
}
`

func TestSetupFromNothingAndBack(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess())
	realClaude := installReal(t, w, clients.Claude)
	settings := plant(t, w, ".claude/settings.json", usersSettings)
	plantScript(t, w, "whisper-cli", "echo hello")
	model := plant(t, w, "whisper.cpp/models/ggml-base.bin", "")

	setup := atConsole(t, w, w.Command("setup", "--no-open"))
	setup.WaitFor("banned")
	setup.answer("may not ring", "2")
	setup.answer("Your own number", "")
	setup.answer("nobody could write", "5555550101") // which would be someone in Brazil
	setup.answer("country code", "+1 555 555 0101")
	setup.answer("Who else may write", "+1 555 555 0102")
	setup.answer("May Claude read", "")
	setup.answer(model, "")
	scanWith(t, w, w.Owner)
	setup.answer("Add the MCP server", "")
	setup.WaitFor("Add a hook")
	wantText(t, settings, usersSettings)
	setup.answer("Make this change?", "y")
	setup.answer("without asking", "y")
	setup.answer("always-on agent", "")
	wantIn(t, finish(t, setup.Process, 0), "The phone of +"+watest.AdminNumber+" has the greeting", claudecode.LaunchLine, "awake", "write to +"+watest.OwnerNumber)
	w.Admin.WaitFor("linked to your computer")
	w.Guest.WantNothing()
	wantIn(t, textOf(w.Dir.Config()), "whisper-cli", model, "{wav}")
	installed := textOf(settings)
	wantIn(t, installed, `"mcp__whatsapp__reply"`, `"mcp__whatsapp__draft_message"`, `"PreToolUse"`, `{"type": "command", "command": "make && say done"}`)
	wantNotIn(t, installed, "create_reminder", "save_template", "mark_read")
	wantIn(t, finish(t, w.Launch(realClaude.Command("mcp", "list")), 0), "whatsapp: ", "✔ Connected")

	claude := w.Session(t)
	w.Owner.Send("a note to self")
	w.Guest.Send("from the guest")
	wantMeta(t, wantNext(t, claude, "from the guest"), map[string]string{"role": "guest"})
	w.Admin.Send("from the admin")
	wantMeta(t, wantNext(t, claude, "from the admin"), map[string]string{"role": "admin"})

	rights := textOf(w.Dir.Access())
	wantNotIn(t, finish(t, atConsole(t, w, w.Command("setup")).Process, 0), "?", "greeting", "Done")
	wantText(t, settings, installed)
	wantText(t, w.Dir.Access(), rights)

	wantIn(t, finish(t, w.Spawn("uninstall"), 1), "--yes")
	wantText(t, settings, installed)
	wantIn(t, w.MustRun("uninstall", "--yes"), "are kept")
	wantText(t, settings, usersSettings)
	wantNotIn(t, textOf(w.Home, ".claude.json"), "whatsapp")

	wantIn(t, finish(t, w.Spawn("uninstall", "--delete-data"), 1), "no data was deleted")
	claude.Close()
	last := atConsole(t, w, w.Command("uninstall"))
	last.answer("cannot be undone", "y")
	wantNotIn(t, finish(t, last.Process, 0), "stays")
	wantGone(t, string(w.Dir))
	if w.Server.Stats().Linked {
		t.Error("the phone still lists the device")
	}
}

func TestSetupWithoutATerminal(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess())
	plantScript(t, w, "claude", `touch "$HOME/claude-ran"`)
	for want, args := range map[string][]string{
		"--admin NUMBER": {"--number", "second", "--allow", "+" + watest.GuestNumber, "--yes"},
		"country code":   {"--admin", "5555550101", "--yes"},
		"own or second":  {"--number", "mine"},
		"INVALID":        {"--allow", "*"},
		"claude-desktop": {"--client", "emacs"},
		"not on PATH":    {"--whisper-model", "x.bin"},
	} {
		wantIn(t, finish(t, w.Spawn(append([]string{"setup"}, args...)...), 1), want)
		wantGone(t, w.Dir.Access())
	}

	setup := w.Spawn("setup", "--no-open", "--allow", "+"+watest.GuestNumber)
	scanWith(t, w, w.Owner)
	wantIn(t, finish(t, setup, 1), "may not ring", "(only write to Claude):      +"+watest.GuestNumber, "add --yes")
	wantGone(t, w.Home, "claude-ran")
	wantGone(t, w.Home, ".claude", "settings.json")
	w.Owner.WaitFor("linked to your computer")
	claude := w.Session(t)
	w.Guest.Send("@claude hello")
	wantMeta(t, wantNext(t, claude, "@claude hello"), map[string]string{"role": "guest"})
	w.Owner.Send("@claude and me")
	wantMeta(t, wantNext(t, claude, "@claude and me"), map[string]string{"role": "admin"})

	const commented, cut = "{\n  // mine\n  \"model\": \"opus\"\n}\n", `{"mcpServers": {`
	settings, state := plant(t, w, ".claude/settings.json", commented), plant(t, w, ".claude.json", cut)
	wantIn(t, finish(t, w.Spawn("setup", "--yes"), 1), "has a comment", "claude mcp add-json", `"PreToolUse": [`, "mcp__whatsapp__reply")
	wantText(t, settings, commented)
	wantText(t, state, cut)
	wantGone(t, w.Home, "claude-ran")
}

func TestHooksInSettingsThatClaudeIgnoresAreNotCalledInstalled(t *testing.T) {
	w := start(t)
	claude := installReal(t, w, clients.Claude)
	w.MustRun("setup", "--yes")
	runsHooks := func(settings string) bool {
		ran := filepath.Join(t.TempDir(), "ran")
		plant(t, w, ".claude/settings.json", strings.Replace(settings, `"Stop": [`,
			`"Stop": [{"hooks": [{"type": "command", "command": "touch `+filepath.ToSlash(ran)+`"}]},`, 1))
		finish(t, w.Launch(claude.Command("-p", "hello")), 0)
		_, err := os.Stat(ran)
		return err == nil
	}
	installed := strings.TrimSpace(textOf(w.Home, ".claude", "settings.json"))
	wantEqual(t, runsHooks(installed), true)
	for _, text := range []string{"// mine\n" + installed, strings.TrimSuffix(installed, "}") + ",}"} {
		wantEqual(t, runsHooks(text), false)
		settings := plant(t, w, ".claude/settings.json", text)
		wantIn(t, finish(t, w.Spawn("setup", "--yes"), 1), "Claude Code ignores the hooks in this file")
		// The test bed sets a variable that keeps claude off the network.
		wantDiagnosis(t, w, "broken hooks: Claude Code ignores the hooks in this file", "broken variables: NONESSENTIAL_TRAFFIC")
		wantText(t, settings, text)
	}
}

func TestSetupWithTheWrongAdmin(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess())
	second := []string{"setup", "--no-open", "--yes", "--client", "cursor", "--number", "second", "--admin"}
	setup := w.Spawn(append(second, "+15555550199")...)
	scanWith(t, w, w.Owner)
	wantIn(t, finish(t, setup, 1), "+15555550199 is not on WhatsApp")

	w.MustRun("access", "remove", "+15555550199")
	wantIn(t, finish(t, w.Spawn("setup", "--yes", "--client", "cursor"), 1), "there is no admin")
	wantIn(t, w.MustRun(append(second, "+"+watest.OwnerNumber)...), "not a second one")
	w.Owner.WaitFor("linked to your computer")
}

// The program runs from where `go run` would put it, for a user whose folders
// have names that a shell would misread.
func TestSetupReplacesANodeServer(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess())
	realClaude := installReal(t, w, clients.Claude)
	w.Home = filepath.Join(w.Home, `O'Neil "$USER" & co`)
	const rights = `{"allowFrom": ["` + watest.AdminNumber + `"], "allowGroups": false}`
	w.Dir = config.Dir(filepath.Dir(plant(t, w, "old state/access.json", rights)))
	keys := plant(t, w, "old state/auth/creds.json", "{}")
	w.Setenv("WHATSAPP_STATE_DIR", "")
	plant(t, w, ".claude.json", `{"mcpServers": {"whatsapp": {"command": "node", "args": ["server.cjs"], "env": {"WHATSAPP_STATE_DIR": "~/old state", "KEY": "hunter2"}}}}`)
	project := plant(t, w, ".mcp.json", `{"mcpServers": {"db": {"command": "db"}, "whatsapp": {"command": "node"}}}`)

	cmd := w.Command("setup", "--no-open", "--yes")
	built := filepath.Join(w.Temp, "go-build1", "whatsapp-channel")
	if out, err := exec.Command("sh", "-c", `mkdir "${2%/*}" && cp "$1" "$2"`, "", cmd.Path, built).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	cmd.Path = built
	setup := w.Launch(cmd)
	scanWith(t, w, w.Owner)
	said := finish(t, setup, 0)
	wantIn(t, said, "stricter", "Replace the MCP server", "approve):  +"+watest.AdminNumber)
	wantNotIn(t, said, "hunter2")
	if err := os.Remove(built); err != nil {
		t.Fatal(err)
	}
	wantText(t, w.Dir.Access(), rights)
	wantText(t, project, `{"mcpServers": {"db": {"command": "db"}}}`)
	wantIn(t, textOf(w.Dir.Join("replaced-entries.jsonl")), "server.cjs", "hunter2")
	wantIn(t, finish(t, w.Launch(realClaude.Command("mcp", "list")), 0), ".local/bin/whatsapp-channel --state-dir "+string(w.Dir)+" - ✔ Connected")

	// The hook, run as Claude Code runs it, reaches the session in that folder.
	session := w.Session(t, watest.WithArgs("--state-dir", string(w.Dir)), watest.SessionID("s1"))
	session.Call("get_status", nil)
	settings := parsed[struct {
		Hooks map[string][]struct {
			Hooks []struct {
				Command string
				Args    []string
			}
		}
	}](t, textOf(w.Home, ".claude", "settings.json"))
	entry := settings.Hooks["Stop"][0].Hooks[0]
	hook := exec.Command(entry.Command, entry.Args...)
	hook.Env, hook.Stdin = w.Env(), strings.NewReader(`{"hook_event_name": "Stop", "session_id": "s1"}`)
	finish(t, w.Launch(hook), 0)
	wantIn(t, w.MustRun("status", "--json", "--state-dir", string(w.Dir)), `"hooked":true`)

	session.Close()
	plant(t, w, ".mcp.json", `{"mcpServers": {"db": {"command": "db"}, "whatsapp": {"command": "whatsapp-channel", "args": ["--state-dir", "~/old state"]}}}`)
	w.MustRun("uninstall", "--yes", "--delete-data", "--state-dir", string(w.Dir))
	wantGone(t, w.Home, ".local", "bin", "whatsapp-channel")
	wantNotIn(t, textOf(w.Home, ".claude", "settings.json"), "whatsapp")
	wantText(t, project, `{"mcpServers": {"db": {"command": "db"}}}`)
	wantText(t, keys, "{}")
	wantIn(t, textOf(w.Dir.Join("replaced-entries.jsonl")), "server.cjs", "hunter2")
}

func TestSetupForOtherClients(t *testing.T) {
	w := start(t)
	codex := installReal(t, w, clients.Codex)
	const others, toml = "{\r\n\t// mine\r\n\t\"mcpServers\": {\r\n\t\t\"db\": {\"command\": \"db\"}\r\n\t}\r\n}", "# mine\n"
	cursor := plant(t, w, ".cursor/mcp.json", others)
	codexFile := plant(t, w, ".codex/config.toml", toml+textOf(w.Home, ".codex", "config.toml"))
	before := textOf(codexFile)

	printed := parsed[map[string]map[string]struct{ Command string }](t, w.MustRun("setup", "--client", "vscode", "--print"))
	program := printed["servers"]["whatsapp"].Command
	if !filepath.IsAbs(program) {
		t.Fatalf("it printed %v", printed)
	}
	wantIn(t, w.MustRun("setup", "--client", "codex", "--print", "--state-dir", "a b"), "[mcp_servers.whatsapp]", `["--state-dir","`+w.Home+`/a b"]`)

	all := []string{"setup", "--yes", "--client", "claude-desktop,cursor,vscode,codex,antigravity"}
	if said := w.MustRun(all...); strings.Count(said, "Done.") != 5 {
		t.Errorf("not five changes:\n%s", said)
	}
	wantNotIn(t, w.MustRun(all...), "Done.")
	wantIn(t, textOf(w.Home, ".gemini/config/mcp_config.json"), program)
	wantIn(t, textOf(cursor), "\t\t\"db\": {\"command\": \"db\"},\r\n\t\t\"whatsapp\": {\r\n\t\t\t\"command\"")
	wantIn(t, finish(t, w.Launch(codex.Command("mcp", "get", "whatsapp")), 0), program)
	wantGone(t, w.Home, ".claude", "settings.json")
	wantIn(t, w.MustRun("doctor"), "cursor starts", "codex starts")

	if said := w.MustRun("uninstall", "--yes"); strings.Count(said, "Done.") != 5 {
		t.Errorf("not five removals:\n%s", said)
	}
	wantText(t, cursor, others)
	wantText(t, codexFile, before)

	project := plant(t, w, "project/config.json", "{}")
	wantIn(t, w.MustRun("uninstall", "--delete-data", "--state-dir", "project"), "There is no data")
	wantText(t, project, "{}")
	notes := plant(t, w, ".claude/channels/whatsapp/notes.txt", "mine")
	wantIn(t, w.MustRun("uninstall", "--delete-data"), "not this program's: notes.txt\n")
	wantText(t, notes, "mine")
}

// An upgrade from an archive moves the program, since the folder has the version in its name.
func TestSetupKeepsWhatTheUserAddedToAnEntry(t *testing.T) {
	w := start(t)
	installReal(t, w, clients.Claude)
	installReal(t, w, clients.Codex)
	const entry = `{"mcpServers": {"whatsapp": {"command": "/old/whatsapp-channel", "args": ["--read-only", "--state-dir=/old/state"],
		"env": {"WHATSAPP_STATE_DIR": "/old/state", "KEY": "hunter2"}, "timeout": 90000}}}`
	files := []string{plant(t, w, ".claude.json", entry), plant(t, w, ".cursor/mcp.json", entry)}
	toml := textOf(w.Home, ".codex", "config.toml") + `
[mcp_servers.whatsapp]
command = "/old/whatsapp-channel"
args = ["--read-only"]
disabled_tools = ["search_messages"]
`
	codexFile := plant(t, w, ".codex/config.toml", toml)

	said := finish(t, w.Spawn("setup", "--yes", "--client", "claude-code,cursor,codex"), 1)
	wantNotIn(t, said, "hunter2")
	for _, file := range files {
		wantIn(t, textOf(file), w.Command().Path, "--read-only", "hunter2", "90000")
		wantNotIn(t, textOf(file), "/old/")
	}
	wantIn(t, said, `command = "`+w.Command().Path, `args = ["--read-only"]`)
	wantText(t, codexFile, toml)
}
