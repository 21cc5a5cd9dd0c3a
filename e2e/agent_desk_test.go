//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

// sayAtDesk opens the interactive client in a project, says one thing and leaves it open.
// It returns what the model was given.
func (w agentWorld) sayAtDesk(project, words string, args ...string) clients.Request {
	w.t.Helper()
	if w.kind == clients.Claude {
		desk := clients.OpenDesk(w.t, w.World, clients.Install(w.t, w.World, w.model, w.kind), project, append(args, clients.Plain)...)
		desk.Type(words)
	} else {
		w.openCodex(exec.Command(filepath.Join(w.Bin, "codex"), append(args, "--no-daemon", words)...), project) // a daemon would outlive the test
	}
	w.Eventually("the desk's turn to be saved", func() bool {
		_, after, _ := strings.Cut(textOf(w.deskTranscript(words)), words)
		return strings.Contains(after, "heard: ")
	})
	var longest clients.Request // a client also asks for a title
	for _, r := range w.model.Requests(words) {
		if len(r.Body) > len(longest.Body) {
			longest = r
		}
	}
	return longest
}

func (w agentWorld) openCodex(cmd *exec.Cmd, project string) {
	w.t.Helper()
	cmd.Dir, cmd.Env = filepath.Join(w.Home, project), w.Env("TERM=xterm-256color")
	if settings := textOf(w.Home, ".codex", "config.toml"); !strings.Contains(settings, cmd.Dir) {
		w.put(".codex/config.toml", fmt.Sprintf("%s\n[projects.%q]\ntrust_level = \"trusted\"\n", settings, cmd.Dir))
	}
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
	if err != nil {
		w.t.Fatal(err)
	}
	screen := make(chan []byte)
	go func() {
		var all []byte
		for chunk := make([]byte, 1<<16); ; {
			n, err := terminal.Read(chunk)
			if err != nil {
				screen <- all
				return
			}
			all = append(all, chunk[:n]...)
			if bytes.Contains(chunk[:n], []byte("\x1b[6n")) { // it asks where the cursor is
				_, _ = terminal.WriteString("\x1b[1;1R")
			}
		}
	}()
	w.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		terminal.Close()
		if shown := <-screen; w.t.Failed() {
			w.t.Logf("codex showed: %s", regexp.MustCompile(`(\x1b\[[0-9;?]*\w|[^!-~])+`).ReplaceAll(shown, []byte(" ")))
		}
	})
}

// deskTranscript returns a transcript with these words in it, or "".
func (w agentWorld) deskTranscript(words string) string {
	for _, pattern := range []string{".claude/projects/*/*.jsonl", ".codex/sessions/*/*/*/*.jsonl"} {
		paths, _ := filepath.Glob(filepath.Join(w.Home, pattern))
		for _, path := range paths {
			if strings.Contains(textOf(path), words) {
				return path
			}
		}
	}
	return ""
}

func TestADayBetweenTheDeskAndThePhone(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		garden := filepath.Dir(w.put("garden/README", "a garden"))
		if err := exec.Command("git", "init", "-q", w.shop).Run(); err != nil {
			t.Fatal(err)
		}
		if w.kind == clients.Claude {
			w.MustRun("setup", "--yes")
		}
		w.serve()
		w.order("/resume desk", "no conversation from the computer")
		w.sayAtDesk("garden", "plant the quinces")
		w.sayAtDesk("shop", "price the plums")
		original := w.deskTranscript("price the plums")

		wantNotIn(t, w.order("/resume desk", "Continuing from the computer: “price the plums”"), "quinces")
		w.order("/compact", "last used at the computer")
		wantIn(t, w.talk(w.Admin, "on the bus").Body, "price the plums", "write for a phone")
		wantNotIn(t, textOf(original), "on the bus")
		prompt := w.order("run echo step$((1+1)) | tee prices", "🔐")
		w.sendQueued("in euros, please")
		w.Admin.Send("yes " + codeIn(t, prompt))
		wantIn(t, w.stepAfter("step2"), "in euros, please")
		w.waitTurnsEnd()
		w.Eventually("the agent to be idle", func() bool { return strings.Contains(w.order("/status", "Agent: "), ", idle") })
		wantIn(t, w.order("/diff", "Uncommitted changes"), "prices")
		w.Admin.WaitFile()

		wantIn(t, w.order("/projects", "latest first"), "/root 1: shop", "/root 2: garden")
		w.order("/root 2", "Folder: "+garden)
		wantNotIn(t, w.talk(w.Admin, "water the roses").Body, "plums", "quinces")
		wantNotIn(t, w.order("/resume desk 7", "/resume desk 1: “plant the quinces”"), "roses", "/resume desk 2")
		w.order("/root Shop", "Back in its conversation")
		back := w.talk(w.Admin, "back in the shop").Body
		wantIn(t, back, "price the plums", "on the bus")
		wantNotIn(t, back, "roses")

		line := regexp.MustCompile(`cd '(.*)' && ` + string(w.kind) + ` (.*)`).FindStringSubmatch(w.order("/desk", "At the computer"))
		if line == nil || line[1] != w.shop {
			t.Fatalf("the command is %q", line)
		}
		wantIn(t, w.sayAtDesk("shop", "home again", strings.Fields(line[2])...).Body, "price the plums", "on the bus", "in euros", "back in the shop")
		handed := w.deskTranscript("home again")
		wantIn(t, w.talk(w.Admin, "from the sofa").Body, "price the plums", "on the bus", "home again")
		wantNotIn(t, textOf(handed), "from the sofa")

		w.order("/reset", "discarded")
		w.MustRun("access", "remove", watest.AdminNumber, "--erase")
		wantIn(t, textOf(original), "price the plums")
		wantIn(t, textOf(handed), "home again")
		if left := w.deskTranscript("from the sofa") + w.deskTranscript("water the roses"); left != "" {
			t.Errorf("%s is not erased", left)
		}
	})
}

func TestQuotingTheDeskTakesItUpWithItsGuard(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.MustRun("setup", "--yes")
	w.serve()
	w.talk(w.Guest, "a guest's thread")
	w.sayAtDesk(".", "in the home folder")
	desk := clients.OpenDesk(t, w.World, clients.Install(t, w.World, w.model, w.kind), "garden", clients.Plain)
	w.Eventually("the desk to attach", func() bool { return strings.Contains(w.order("/status", "WhatsApp: "), "garden") })
	desk.Type(`{"content":"hold the quinces"}`)
	w.Eventually("the desk's turn", func() bool { return len(w.model.Requests("hold the quinces")) > 0 })
	w.order("/away", "or send /back")
	close(w.release)
	line := w.Admin.WaitFor("garden has finished")
	w.Eventually("the transcript", func() bool { return w.deskTranscript("heard: hold the quinces") != "" })
	id := strings.TrimSuffix(filepath.Base(w.deskTranscript("hold the quinces")), ".jsonl")
	if err := claudecode.Conversation(id).NoteGuest(w.Dir, claudecode.Guest{Name: "Bob"}); err != nil {
		t.Fatal(err)
	}

	w.Admin.Send("and pears", waserver.Quote(line.ID))
	wantIn(t, w.Admin.WaitFor("Continuing from the computer").Text, desk.Project, "Words from Bob")
	w.Admin.WaitFor("heard: and pears")
	wantIn(t, w.talk(w.Admin, "and figs", waserver.Quote(line.ID)).Body, "hold the quinces", "and pears")
	w.order("no "+codeIn(t, w.order("run ls", "🔐")), "result:")

	projects := w.order("/projects", "latest first")
	wantIn(t, projects, "/root 1: garden", "/root 2: shop")
	wantNotIn(t, projects, "/root 3")
}

func TestSetupOffersTheAgent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs systemd's folder")
	}
	w := startAgentWorld(t, clients.Claude)
	w.SetConfig("\ufeff" + `{"agent": {"model": "haiku", /* it is quick */},}`)
	plantScript(t, w.World, "systemctl", "echo active")
	plantScript(t, w.World, "loginctl", "true")
	wantIn(t, w.MustRun("setup", "--yes", "--client", "cursor"), "service install --agent claude")
	wantIn(t, finish(t, w.Spawn("service", "status"), 1), "not installed")

	setup := atConsole(t, w.World, w.Command("setup"))
	for _, change := range []string{"Add the MCP server", "Add a hook", "without asking"} {
		setup.answer(change, "y")
	}
	setup.answer("always-on agent", "y")
	setup.answer("folder does it begin in", "~")
	setup.answer("home folder", "~/shop")
	wantIn(t, finish(t, setup.Process, 0), "The agent runs in "+w.shop)
	wantIn(t, textOf(w.Dir.Config()), "haiku", "it is quick", w.shop)
	unit := parsed[struct{ File string }](t, w.MustRun("service", "status", "--json"))
	wantIn(t, textOf(unit.File), "--agent", "claude")
	wantIn(t, w.MustRun("service", "install", "--agent", "claude"), "The agent begins in "+w.shop, "agent.root")
}
