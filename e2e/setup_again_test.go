//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/watest"
)

func TestLeaveToReadDoesNotPassToTheNextNumberUnasked(t *testing.T) {
	const rights = `{"selfChat": false, "admins": ["+` + watest.AdminNumber + `"], "readChats": "all"}`
	for _, command := range [][]string{{"setup", "--number", "own", "--client", "cursor"}, {"pair"}} {
		t.Run(command[0], func(t *testing.T) {
			w := start(t, watest.Access(rights))
			w.MustRun("unlink")
			script := w.Spawn(append(command, "--no-open")...)
			wantEqual(t, w.Admin.Scan(t.Context(), w.QR()) != nil, true)
			wantIn(t, finish(t, script, 1), "nothing was linked", "--read-chats=false")
			wantEqual(t, linkStatus(t, w).Linked || w.Server.Stats().Linked, false)

			again := atConsole(t, w, w.Command(append(command, "--no-open")...))
			again.answer("May Claude read", map[string]string{"setup": "", "pair": "n"}[command[0]])
			again.WaitFor("█")
			wantNotIn(t, textOf(w.Dir.Access()), `"all"`)
		})
	}
}

func TestAScriptLinksTheSameNumberAgainWithItsLeaveToRead(t *testing.T) {
	w := start(t, watest.Access(`{"readChats": "all"}`))
	w.MustRun("unlink")
	pair := w.Spawn("pair", "--no-open")
	scanWith(t, w, w.Owner)
	finish(t, pair, 0)
}

func TestErasingReachesAnEarlierAccountsArchive(t *testing.T) {
	w := start(t, watest.Access(`{"readChats": "all", "allowFrom": ["+`+watest.GuestNumber+`"], "admins": []}`))
	serve := w.Serve()
	w.Guest.Send("my quince recipe")
	w.Stranger.Send("my medlar recipe")
	w.WaitAcked()
	stopServing(w, serve)
	w.MustRun("unlink")
	setup := w.Spawn("setup", "--no-open", "--yes", "--client", "cursor", "--read-chats", "--number", "own")
	scanWith(t, w, w.Admin)
	finish(t, setup, 0)
	plant(t, w, ".claude/channels/whatsapp/archive-"+watest.OwnerNumber+".damaged.db", "no database")

	earlier := w.Dir.Archive(watest.OwnerNumber)
	for who, word := range map[string]string{watest.GuestNumber: "quince", watest.StrangerNumber: "medlar"} {
		wantEqual(t, strings.Contains(textOf(earlier), word), true)
		wantIn(t, w.MustRun("access", "remove", "+"+who, "--erase"), "erased")
		wantEqual(t, strings.Contains(textOf(earlier)+textOf(earlier+"-wal"), word), false)
	}
}

func TestNoDataIsDeletedUnderASuspendedHolder(t *testing.T) {
	w := start(t)
	serve := w.Serve()
	serve.Signal(syscall.SIGSTOP)
	wantIn(t, finish(t, w.Spawn("uninstall", "--delete-data"), 1), "no data was deleted")
	serve.Signal(syscall.SIGCONT)
	claude := w.Session(t)
	w.Admin.Send("still here")
	wantNext(t, claude, "still here")
}

func TestPrintingAnEntryReplacesNoInstalledProgram(t *testing.T) {
	w := start(t)
	installed := plant(t, w, ".local/bin/whatsapp-channel", "the user's own")
	cmd := w.Command("setup", "--client", "cursor", "--print")
	program := textOf(cmd.Path)
	cmd.Path = filepath.Join(w.Temp, "whatsapp-channel")
	if err := watest.WriteProgram(cmd.Path, program); err != nil {
		t.Fatal(err)
	}
	wantIn(t, finish(t, w.Launch(cmd), 0), installed)
	wantText(t, installed, "the user's own")
}

func TestAMissingClaudeIsNoMistakeInTheCommand(t *testing.T) {
	w := start(t)
	w.Setenv("PATH", w.Bin)
	said := finish(t, w.Spawn("claude"), 1)
	wantIn(t, said, "npm install -g @anthropic-ai/claude-code\n")
	wantNotIn(t, said, "--help")
}

func TestUninstallNamesTheStateFolderOfAProjectsEntry(t *testing.T) {
	w := start(t)
	other := filepath.Dir(plant(t, w, "other state/access.json", "{}"))
	project := plant(t, w, ".mcp.json", `{"mcpServers": {"whatsapp": {"command": "whatsapp-channel", "args": ["--state-dir", "`+other+`"]}}}`)
	wantIn(t, w.MustRun("uninstall", "--yes"), "--state-dir "+other)
	wantNotIn(t, textOf(project), "whatsapp")
}
