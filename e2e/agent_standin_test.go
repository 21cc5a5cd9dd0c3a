package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// standIn is the least that passes for claude. It answers at once with the count
// of its turns and the thread that it resumed. A message with "block" in it waits
// for a line in the pipe ~/gate, and one with "hush" gets no words. One with "leave"
// leaves a task, which ends once ~/done exists; the turn about that asks to write a file.
const standIn = `
case $1 in --version) echo "${STAND_IN_VERSION:-2.1.300} (Claude Code)"; exit;; esac
for arg; do case $arg in --resume=*) resumed=${arg#*=};; --no-session-persistence) id=unsaved;; esac; done
while read -r line; do
	case $line in *'"subtype":"initialize"'*) continue;; esac
	case $line in *'"behavior":"allow"'*) echo '{"type":"result","result":"written"}'; continue;; esac
	case $line in *block*) echo > "$HOME/blocked"; read -r _ < "$HOME/gate";; esac
	n=$((n + 1))
	echo '{"type":"system","subtype":"init","session_id":"'${id:-first}'"}'
	echo '{"type":"user","uuid":'"${line##*\"uuid\":}"
	case $line in *hush*) echo '{"type":"result","result":""}'; continue;; esac
	case $line in *leave*)
		echo $$ > "$HOME/pid"
		echo '{"subtype":"background_tasks_changed","tasks":[{"task_id":"1","task_type":"local_bash"}]}'
		{
			until test -e "$HOME/done"; do sleep 0.05; done
			echo '{"subtype":"background_tasks_changed"}'
			echo '{"type":"system","subtype":"init","session_id":"first"}'
			echo '{"type":"control_request","request":{"subtype":"can_use_tool","tool_name":"Write","input":{"file_path":"'$PWD'/log"}}}'
			echo > "$HOME/done"
		} 2>&- &
	esac
	echo '{"type":"result","result":"turn '$n' of '${resumed:-new}'."}'
done`

func installStandIn(t *testing.T, w *watest.World) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in is a shell script")
	}
	script := filepath.Join(w.Home, "stand-in")
	if err := os.WriteFile(script, []byte(standIn), 0o600); err != nil {
		t.Fatal(err)
	}
	w.SetConfig(`{"agent": {"root": "` + w.Bin + `", "command": ["sh", "` + script + `"]}}`)
}

// makeGate returns what lets the stand-in go on from a message with "block" in it.
func makeGate(t *testing.T, w *watest.World) (unblock func()) {
	gate := filepath.Join(w.Home, "gate")
	if err := exec.Command("mkfifo", gate).Run(); err != nil {
		t.Fatal(err)
	}
	return func() {
		if err := os.WriteFile(gate, []byte("\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAgentRefusesWhatItCannotRun(t *testing.T) {
	w := start(t, watest.Unpaired())
	w.SetConfig(`{"agent": {"command": "~/nowhere"}}`)
	for name, want := range map[string]string{"gemini": "claude or codex", "codex": "cannot find codex"} {
		_, stderr, _ := w.Run("serve", "--agent", name)
		wantIn(t, stderr, want)
	}
	w.SetConfig(`{"agent": {"command": "/opt/bin/claude"}}`)
	_, stderr, _ := w.Run("serve", "--agent", "codex")
	wantIn(t, stderr, "runs claude, not codex")
	installStandIn(t, w)
	w.Setenv("STAND_IN_VERSION", "2.1.247")
	_, stderr, _ = w.Run("serve", "--agent", "claude")
	wantIn(t, stderr, "2.1.248 or later")
}

func TestAgentKeepsOrderAndChecksRightsLate(t *testing.T) {
	w := start(t)
	installStandIn(t, w)
	unblock := makeGate(t, w)
	w.Serve("--agent", "claude")
	w.Admin.Send("block")
	w.Admin.Send("/title late")
	w.Admin.Revoke(w.Admin.Send("deleted while it waits"))
	w.Admin.Send("last")
	w.Admin.Send("/status")
	w.Admin.WaitFor("busy for")
	w.Guest.Send("another chat")
	w.Guest.WaitFor("turn 1 of new.")

	w.SetAccess(`{"allowFrom": ["+` + watest.AdminNumber + `"], "admins": ["+` + watest.GuestNumber + `"]}`)
	unblock()
	// The title is not set, and the last message begins a guest's thread.
	wantIn(t, w.Admin.Next().Text, "waiting for an admin")
	wantIn(t, w.Guest.WaitFor("Draft").Text, "turn 1 of new.")
	wantIn(t, w.Admin.Next().Text, "turn 1 of new.")
	w.Admin.Send("and then")
	wantIn(t, w.Admin.Next().Text, "turn 2 of new.")
	w.WaitLog("command not run")
}

func TestAgentKeepsAWaitingCommandOverARestart(t *testing.T) {
	w := start(t)
	installStandIn(t, w)
	makeGate(t, w)
	serve := w.Serve("--agent", "claude")
	w.Admin.Send("block")
	w.Admin.Send("/root " + w.Temp)
	w.Admin.Send("clean up here")
	w.Admin.Send("/status")
	w.Admin.WaitFor("Agent: ")
	w.Eventually("the first turn", func() bool { return strings.Contains(w.MustRun("status"), " 2 not answered") })
	serve.Signal(syscall.SIGTERM)
	serve.Wait()
	w.WaitOffline()
	w.Serve("--agent", "claude")
	w.Admin.WaitFor("Folder: " + w.Temp)
	wantEqual(t, w.Admin.Next().Text, "turn 1 of new.")
	wantNotIn(t, w.MustRun("status"), "not answered")
}

func TestAgentSaysWhereAChatStands(t *testing.T) {
	w := start(t)
	installStandIn(t, w)
	w.Serve("--agent", "claude")
	order := func(text string) string {
		w.Admin.Send(text)
		return w.Admin.Next().Text
	}
	wantIn(t, order("/status"), "\nMessages: ")
	wantIn(t, order("hush"), "without an answer")
	wantEqual(t, order("/model other"), "Model: other")
	wantEqual(t, order("/model default"), "Model: the default")

	folder := filepath.Join(w.Home, `my\_old\work __tree__`)
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	wantIn(t, order("/root "+folder), "Folder: "+folder+"\n")
	if err := os.Remove(folder); err != nil {
		t.Fatal(err)
	}
	wantIn(t, order("hello"), folder+" is not a folder", "/root")

	// A guest's edit begins no turn, and is not left waiting for one.
	id := w.Guest.Send("helo")
	w.Guest.WaitFor("turn 1 of new.")
	w.Guest.Edit(id, "hello")
	w.Guest.Send("and then")
	wantEqual(t, w.Guest.Next().Text, "turn 2 of new.")
	wantNotIn(t, w.MustRun("status"), "not answered")
}

func TestAgentWaitsOutAPauseAndStartsAfreshWithAnotherAccount(t *testing.T) {
	w := start(t)
	installStandIn(t, w)
	unblock := makeGate(t, w)
	w.Serve("--agent", "claude")
	w.Admin.Send("block")
	w.Admin.Send("queued")
	w.Admin.Send("/status")
	w.Admin.WaitFor("Agent: ")
	w.SetAccess(strings.TrimSuffix(watest.DefaultAccess, "}") + `, "paused": true}`)
	unblock()
	w.WaitLog("the agent waits")
	w.Admin.Send("while paused")
	w.WaitAcked()
	w.SetAccess(watest.DefaultAccess)
	for _, want := range []string{"turn 1 of new.", "turn 2 of new.", "turn 3 of new."} {
		wantEqual(t, w.Admin.Next().Text, want)
	}

	w.MustRun("unlink")
	pair := w.Spawn("pair", "--no-open")
	scanWith(t, w, w.Stranger)
	finish(t, pair, 0)
	w.Admin.Send("a new start")
	wantEqual(t, w.Admin.Next().Text, "turn 1 of new.")
}

func TestHooksOfTheAgentsChildDoNothing(t *testing.T) {
	w := start(t, watest.Unpaired())
	hook := w.Command("hook")
	hook.Env = w.Env(holder.TurnEnv + "=1")
	hook.Stdin = strings.NewReader(`{"hook_event_name": "UserPromptSubmit", "session_id": "child", "prompt": "hello"}`)
	finish(t, w.Launch(hook), 0)
	wantGone(t, w.Dir.Join("conversations", "child.unheard"))
}

func TestAgentMeetsTheCap(t *testing.T) {
	w := start(t)
	installStandIn(t, w)
	w.Serve("--agent", "claude")
	for n := 1; n <= 60; n++ {
		w.Admin.Send("I am a bot")
		w.Admin.WaitFor("turn " + strconv.Itoa(n) + " of")
	}
	w.Admin.Send("I am a bot")
	wantIn(t, w.Admin.Next().Text, "reached the cap")
}

func TestAgentFollowsAChatToItsNumber(t *testing.T) {
	w := start(t, watest.Access(`{"allowFrom": ["*"], "admins": ["+`+watest.AdminNumber+`"]}`))
	installStandIn(t, w)
	serve := w.Serve("--agent", "claude")
	w.Stranger.Send("no number", waserver.HideNumber())
	w.Stranger.WaitFor("turn 1 of new.")
	w.Stranger.Send("with a number")
	w.Stranger.WaitFor("turn 2 of new.")
	serve.Signal(syscall.SIGTERM)
	serve.Wait()
	w.WaitOffline()
	w.Serve("--agent", "claude")
	w.Stranger.Send("again")
	w.Stranger.WaitFor("turn 1 of first.")
	if chats, _ := os.ReadDir(w.Dir.Join("agent", watest.OwnerNumber)); len(chats) != 1 || !strings.HasSuffix(chats[0].Name(), "@lid") {
		t.Errorf("the records are %v", chats)
	}
}
