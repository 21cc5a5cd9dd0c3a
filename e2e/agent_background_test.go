//go:build unix

package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/proc"
	"whatsapp-channel/internal/watest"
)

// startWithATask starts the stand-in in edits mode, and has it leave a task running.
func startWithATask(t *testing.T) (w agentWorld, unblock func()) {
	w = agentWorld{World: start(t), t: t}
	installStandIn(t, w.World)
	unblock = makeGate(t, w.World)
	w.Serve("--agent", "claude")
	w.order("/mode edits", "Mode: edits")
	w.order("leave a build running", "turn 1 of new.")
	return w, unblock
}

// beginScheduledWork returns once the agent is at work on it, and blocked.
func (w agentWorld) beginScheduledWork() {
	w.t.Helper()
	script := w.Session(w.t, watest.Headless(), watest.NoFlag())
	script.Go("create_reminder", watest.Args{"text": "block", "due_at": time.Now().Format(time.RFC3339), "run": true})
	w.Admin.Send("yes " + codeIn(w.t, w.Admin.WaitFor("Scheduled work").Text))
	w.Eventually("the scheduled work", func() bool { return textOf(w.Home, "blocked") != "" })
}

func TestATasksResultGetsTheChatsModeEvenAfterScheduledWork(t *testing.T) {
	w, unblock := startWithATask(t)
	w.beginScheduledWork()
	unblock()
	w.Admin.WaitFor("turn 1 of new.")
	w.put("done", "")
	wantEqual(t, w.Admin.Next().Text, "written")
}

func TestStopDuringScheduledWorkAlsoEndsTheChatsTasks(t *testing.T) {
	w, _ := startWithATask(t)
	w.beginScheduledWork()
	w.order("/stop", "Stopped.")
	w.Admin.Send("/stop")
	wantEqual(t, w.Admin.Next().Text, "Nothing is running.")
}

func TestTheChatHearsOfTasksThatWentWithTheirChild(t *testing.T) {
	w, unblock := startWithATask(t)
	w.beginScheduledWork()
	w.sendQueued("how is the build?")
	pid, _ := strconv.Atoi(strings.TrimSpace(textOf(w.Home, "pid")))
	child, err := os.FindProcess(pid)
	if err != nil || pid <= 0 || child.Kill() != nil {
		t.Fatalf("cannot end the stand-in, process %d: %v", pid, err)
	}
	w.Eventually("the child to end", func() bool { return !proc.Alive(pid) })
	unblock()
	w.Admin.WaitFor("turn 1 of new.")
	wantIn(t, w.Admin.Next().Text, "What ran in the background has been stopped")
	wantEqual(t, w.Admin.Next().Text, "turn 1 of first.")
}

func TestAResultThatCameDuringOtherWorkGoesBeforeACommand(t *testing.T) {
	w, unblock := startWithATask(t)
	w.beginScheduledWork()
	w.put("done", "")
	w.Eventually("the task to end", func() bool { return textOf(w.Home, "done") != "" })
	w.sendQueued("/new")
	unblock()
	w.Admin.WaitFor("turn 1 of new.")
	wantEqual(t, w.Admin.Next().Text, "written")
	wantIn(t, w.Admin.Next().Text, "A new conversation begins")
}
