//go:build unix

package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"whatsapp-channel/internal/watest"
)

// A Key is what a terminal sends for one key. A digit picks a dialog's choice.
type Key string

// The keys that have no letter.
const (
	Enter Key = "\r"
	Esc   Key = "\x1b"
	Down  Key = "\x1b[B"

	eraseLine Key = "\x15"
)

// Unwrapped is an argument that makes OpenDesk leave the server as setup registered
// it. Claude Code then refuses the channel, and no push reaches the model.
const Unwrapped = "(unwrapped)"

// Plain is Unwrapped, and without the channel's flag.
const Plain = "(plain)"

const (
	// lookEvery paces waits on the screen and on the record of hooks.
	lookEvery = 10 * time.Millisecond
	// pressEvery leaves a busy machine time to show what the last key did.
	pressEvery = 2 * time.Second
	// What Claude Code shows in its input line, during a turn and in a dialog.
	dialogSign = "Do you want to"
	inputSign  = "❯"
	busySign   = "esc to interrupt"
)

// A Desk is the interactive claude in a pseudo-terminal:
//
//	claude := clients.Install(t, w, model, clients.Claude)
//	w.MustRun("setup", "--yes")
//	desk := clients.OpenDesk(t, w, claude, "shop")
//	desk.Type("run the tests")
//	desk.Answer(clients.Enter)
//	desk.WaitIdle()
//
// Its methods are for the test's own goroutine.
type Desk struct {
	Project string // the folder

	t          testing.TB
	w          *watest.World
	cmd        *exec.Cmd
	terminal   *os.File
	screen     screen
	exited     chan struct{}
	hookFile   string
	hookBytes  int // of that file, which hooks holds
	hooks      []Hook
	hooksTaken int
}

// OpenDesk starts claude with the channel's flag in a folder under the World's
// home, and waits until it takes input. Run setup first. The permission mode is
// manual unless args name another. The Desk uses --settings and --mcp-config
// itself, so a test's own settings belong in the project's .claude folder.
func OpenDesk(t testing.TB, w *watest.World, claude Client, project string, args ...string) *Desk {
	t.Helper()
	scratch := t.TempDir()
	d := &Desk{
		Project: filepath.Join(w.Home, project),
		t:       t, w: w, exited: make(chan struct{}), hookFile: filepath.Join(scratch, "hooks.jsonl"),
	}
	d.check(os.MkdirAll(d.Project, 0o700))
	server := d.skipFirstRun()

	isPlain := slices.Contains(args, Plain)
	if i := max(slices.Index(args, Unwrapped), slices.Index(args, Plain)); i >= 0 {
		args = slices.Concat(args[:i], args[i+1:])
	} else {
		args = slices.Concat(args, []string{"--mcp-config", encode(d.wrap(server, scratch))})
	}
	if !slices.Contains(args, "--permission-mode") {
		args = append(args, "--permission-mode", "manual")
	}
	settings := object{"hooks": recorder(d.hookFile), "skipDangerousModePermissionPrompt": true, "prefersReducedMotion": true}
	args = append(args, "--settings", encode(settings))
	d.cmd = w.Command(append([]string{"claude"}, args...)...) // it becomes the one on the World's PATH
	if isPlain {
		d.cmd = claude.Command(args...)
	}
	d.cmd.Dir = d.Project
	// Without IS_SANDBOX, root may not bypass permissions.
	d.cmd.Env = w.Env("TERM=xterm-256color", "IS_SANDBOX=1", "XDG_RUNTIME_DIR="+w.Temp)

	var err error
	d.terminal, err = pty.StartWithSize(d.cmd, &pty.Winsize{Rows: screenRows, Cols: screenColumns})
	d.check(err)
	go d.screen.show(d.terminal)
	go func() {
		_ = d.cmd.Wait() // the exit code tells
		close(d.exited)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-d.Pid(), syscall.SIGKILL) // its group, which may be gone
		<-d.exited
		d.terminal.Close()
		if t.Failed() {
			t.Log(d.evidence())
		}
	})
	d.WaitHook("SessionStart")
	d.WaitScreen(inputSign)
	return d
}

type serverEntry struct {
	Command string
	Args    []string
	Env     map[string]string
}

// skipFirstRun answers the questions of a first start in .claude.json, and
// returns the server that is registered there.
func (d *Desk) skipFirstRun() serverEntry {
	d.t.Helper()
	path := filepath.Join(d.w.Home, ".claude.json")
	// A running claude takes this lock, and would otherwise write over the change.
	d.wait("the lock on "+path, func() bool { return os.Mkdir(path+".lock", 0o700) == nil })
	defer os.Remove(path + ".lock")
	data, _ := os.ReadFile(path) // a missing file has no server
	var state object
	var known struct{ MCPServers map[string]serverEntry }
	err := errors.Join(json.Unmarshal(data, &state), json.Unmarshal(data, &known))
	server, ok := known.MCPServers["whatsapp"]
	if !ok {
		d.t.Fatalf("%s names no server (%v). Run setup --yes before OpenDesk", path, err)
	}
	projects, _ := state["projects"].(object)
	if projects[d.Project] != nil {
		return server
	}
	if projects == nil {
		projects = object{}
	}
	projects[d.Project] = object{"hasTrustDialogAccepted": true}
	state["projects"] = projects
	state["hasCompletedOnboarding"] = true
	state["customApiKeyResponses"] = object{"approved": []string{apiKey}}
	// Another Desk may be reading the file.
	d.check(os.WriteFile(path+".new", []byte(encode(state)), 0o600))
	d.check(os.Rename(path+".new", path))
	return server
}

// wrap returns a configuration that starts the server through the wrapper. With
// an empty cache, the server does not find Claude Code's log of the refusal.
func (d *Desk) wrap(server serverEntry, emptyCache string) object {
	d.t.Helper()
	self, err := os.Executable()
	d.check(err)
	env := object{
		serverVariable:   strings.Join(append([]string{server.Command}, server.Args...), "\n"),
		"XDG_CACHE_HOME": emptyCache,
	}
	for name, value := range server.Env {
		env[name] = value
	}
	return object{"mcpServers": object{"whatsapp": object{"command": self, "env": env}}}
}

// Pid is claude's process id, which its hooks get as CLAUDE_PID.
func (d *Desk) Pid() int { return d.cmd.Process.Pid }

// Screen returns the text that the terminal shows.
func (d *Desk) Screen() string { return d.screen.String() }

// WaitScreen waits until the terminal shows text.
func (d *Desk) WaitScreen(text string) {
	d.t.Helper()
	d.wait(fmt.Sprintf("%q on the screen", text), func() bool { return strings.Contains(d.Screen(), text) })
}

// Type enters one line of less than the screen's width: a prompt or a command.
// Claude Code empties its input line while it changes conversations, so a line
// that has vanished without effect is typed again.
func (d *Desk) Type(line string) {
	d.t.Helper()
	before := len(d.Hooks())
	tookEffect := func() bool {
		submitted := slices.ContainsFunc(d.Hooks()[before:], func(h Hook) bool { return h.Event == "UserPromptSubmit" })
		return submitted || strings.HasPrefix(line, "/") || strings.Contains(d.Screen(), busySign)
	}
	var pressed time.Time
	var entered bool
	d.wait(fmt.Sprintf("%q to be taken", line), func() bool {
		shown := strings.Contains(d.Screen(), "─\n"+inputSign+" "+line)
		overdue := time.Since(pressed) > pressEvery
		switch {
		case entered && (d.hasExited() || !shown && tookEffect()):
			return true
		case shown && (!entered || overdue): // an Enter that came with the text would count as part of a paste
			_, _ = d.terminal.WriteString(string(Enter)) // a second one may find claude gone
			pressed, entered = time.Now(), true
		case overdue:
			d.Press(eraseLine) // Esc can put the last prompt back
			d.Press(Key(line))
			pressed, entered = time.Now(), false
		}
		return false
	})
}

// Press sends a key.
func (d *Desk) Press(key Key) {
	d.t.Helper()
	_, err := d.terminal.WriteString(string(key))
	d.check(err)
}

// Answer waits for a permission dialog and presses a key until it closes: Enter
// is yes, and Esc is no. A dialog ignores keys for a moment after it opens, so
// this is not for one that another follows at once.
func (d *Desk) Answer(key Key) {
	d.t.Helper()
	d.WaitScreen(dialogSign)
	var pressed time.Time
	d.wait("the dialog to close", func() bool {
		open := strings.Contains(d.Screen(), dialogSign)
		if open && time.Since(pressed) > pressEvery {
			d.Press(key)
			pressed = time.Now()
		}
		return !open
	})
}

// Exit leaves as a user does, and waits for the end.
func (d *Desk) Exit() {
	d.t.Helper()
	d.Type("/exit")
	d.wait("claude to exit", d.hasExited)
}

// Kill ends claude alone, with no warning to its server or hooks.
func (d *Desk) Kill() {
	d.t.Helper()
	d.check(d.cmd.Process.Kill())
	<-d.exited
}

func (d *Desk) hasExited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

func (d *Desk) wait(what string, done func() bool) {
	d.t.Helper()
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	deadline := time.After(d.w.Patience)
	for !done() {
		select {
		case <-tick.C:
		case <-deadline:
			d.t.Fatalf("waiting for %s: nothing in %v\nchannel.log:\n%s", what, d.w.Patience, d.w.Log())
		}
	}
}

func (d *Desk) evidence() string {
	var events []string
	for _, hook := range d.Hooks() {
		events = append(events, strings.TrimSpace(hook.Event+" "+hook.Tool))
	}
	return fmt.Sprintf("the screen in %s:\n%s\nhooks: %s", d.Project, d.Screen(), strings.Join(events, ", "))
}

func (d *Desk) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}
