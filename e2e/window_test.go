//go:build unix

package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/creack/pty"

	"whatsapp-channel/internal/watest"
)

// inWindow runs a command in a terminal of 80 by 24. The console's output is what
// that terminal is sent.
func inWindow(t *testing.T, w *watest.World, cmd *exec.Cmd) console {
	t.Helper()
	keys, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait(); keys.Close() })
	reader := exec.Command("cat")
	reader.Stdin = keys
	return console{w.Launch(reader), t, keys}
}

var ownWords = regexp.MustCompile(`(?i)\b(holder|holds|held|parked|listening|push|pushed|pushes|lane|queued)\b`)

// wantReadable waits for a window's command to end, and returns what it has shown.
// Only a path or a command, which must not be broken, may be wider than the window.
func wantReadable(t *testing.T, w *watest.World, window console) string {
	t.Helper()
	window.Wait()
	shown := strings.ReplaceAll(window.Stdout(), "\r", "")
	for line := range strings.SplitSeq(shown, "\n") {
		isWhole := strings.Contains(line, filepath.Dir(w.Home)) || strings.Contains(line, w.Command().Path) || strings.Contains(line, "█")
		if utf8.RuneCountInString(line) > 80 && !isWhole || ownWords.MatchString(line) {
			t.Errorf("too wide, or in words of our own: %q", line)
		}
	}
	return shown
}

func TestAFirstRunInASmallWindow(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess())
	plantScript(t, w, "claude", "echo '2.1.300 (Claude Code)'")
	setup := inWindow(t, w, w.Command("setup", "--no-open"))
	setup.answer("Choose [1]:", "")
	setup.answer("Enter for", "")
	setup.answer("[y/N]", "")
	setup.WaitFor("--phone NUMBER")
	wantIn(t, setup.Stdout(), "does not fit", w.Dir.QR())
	wantNotIn(t, setup.Stdout(), "█")
	if err := pty.Setsize(setup.keys, &pty.Winsize{Cols: 80, Rows: 45}); err != nil {
		t.Fatal(err)
	}
	setup.WaitFor("█")
	scanWith(t, w, w.Owner)
	for range 3 {
		setup.answer("Make this change?", "")
	}
	setup.answer("always-on agent", "")
	shown := wantReadable(t, w, setup)
	wantIn(t, shown, "PATH", "voice notes", "--agent claude")
	_, next, _ := strings.Cut(shown, "\nNext:\n")
	wantIn(t, next, "1. In a project", `2. On WhatsApp, write "@claude hello"`, "3. If nothing comes")
	wantNotIn(t, next, "4. ")

	for command, want := range map[string]string{"status": "Nothing is running", "doctor": "nothing is running", "access": "Admins (", "--help": "run setup"} {
		wantIn(t, wantReadable(t, w, inWindow(t, w, w.Command(command))), want)
	}
	w.Session(t, watest.Project("shop")).Call("get_status", nil)
	w.Session(t, watest.Project("blog"), watest.NoFlag()).Call("get_status", nil)
	for _, command := range []string{"status", "doctor"} {
		wantIn(t, wantReadable(t, w, inWindow(t, w, w.Command(command))), "shop gets your messages")
	}
}

func TestUninstallNamesNoProgramThatItHasDeleted(t *testing.T) {
	w := start(t)
	built, installed := plant(t, w, "Downloads/whatsapp-channel", ""), filepath.Join(w.Home, ".local", "bin", "whatsapp-channel")
	if out, err := exec.Command("install", w.Command().Path, built).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	run := func(path string, exit int, args ...string) string {
		cmd := w.Command(args...)
		cmd.Path = path
		return finish(t, w.Launch(cmd), exit)
	}
	wantIn(t, run(built, 0, "setup", "--yes", "--client", "cursor"), "put "+filepath.Dir(installed)+" at the start of your PATH")

	serve := w.Serve()
	wantIn(t, run(installed, 1, "uninstall", "--yes", "--delete-data"), "run this again")
	serve.Kill()
	said := run(installed, 0, "uninstall", "--yes")
	wantGone(t, installed)
	wantIn(t, said, "are kept", "Linked devices")
	wantNotIn(t, said, "--delete-data")
}
