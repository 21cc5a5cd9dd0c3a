//go:build unix

package e2e

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/creack/pty"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

// A console is a command whose input is a terminal.
type console struct {
	*watest.Process
	t    *testing.T
	keys *os.File
}

func atConsole(t *testing.T, w *watest.World, cmd *exec.Cmd) console {
	t.Helper()
	keys, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { keys.Close(); tty.Close() })
	go io.Copy(io.Discard, keys) //nolint:errcheck // the echo, which ends with the terminal
	cmd.Stdin = tty
	return console{w.Launch(cmd), t, keys}
}

// answer waits for a question and types a line.
func (c console) answer(question, line string) {
	c.t.Helper()
	c.WaitFor(question)
	if _, err := c.keys.WriteString(line + "\n"); err != nil {
		c.t.Fatal(err)
	}
}

// installReal puts a real client on the PATH, with a model that only says "ok".
func installReal(t *testing.T, w *watest.World, kind clients.Kind) clients.Client {
	t.Helper()
	return clients.Install(t, w, clients.NewModel(t, func(clients.Request) clients.Reply { return clients.Say("ok") }), kind)
}

// plant writes a file under the home folder, and returns its path.
func plant(t *testing.T, w *watest.World, name, text string) string {
	t.Helper()
	path := filepath.Join(w.Home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// plantScript puts a shell script on the PATH in another program's place.
func plantScript(t *testing.T, w *watest.World, name, script string) {
	t.Helper()
	if err := watest.WriteProgram(filepath.Join(w.Bin, name), "#!/bin/sh\n"+script+"\n"); err != nil {
		t.Fatal(err)
	}
}

// textOf returns a file's text, which is empty if there is no file.
func textOf(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return string(text)
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got := textOf(path); got != want {
		t.Errorf("%s holds\n%s\nwant\n%s", path, got, want)
	}
}

func parsed[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}
