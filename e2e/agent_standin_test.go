package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// standIn is the least that passes for claude. It answers at once with the count
// of its turns and the thread that it resumed. A message with "block" in it waits
// for a line in the pipe ~/gate.
const standIn = `
case $1 in --version) echo "${STAND_IN_VERSION:-2.1.300} (Claude Code)"; exit;; esac
for arg; do case $arg in --resume=*) resumed=${arg#*=};; esac; done
while read -r line; do
	case $line in *block*) read -r _ < "$HOME/gate";; esac
	n=$((n + 1))
	echo '{"type":"system","subtype":"init","session_id":"first"}'
	echo '{"type":"user","uuid":'"${line##*\"uuid\":}"
	echo '{"type":"result","result":"turn '$n' of '${resumed:-new}'."}'
done`

func installStandIn(t testing.TB, w *watest.World) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in is a shell script")
	}
	script := filepath.Join(w.Home, "stand-in")
	if err := os.WriteFile(script, []byte(standIn), 0o600); err != nil {
		t.Fatal(err)
	}
	w.SetConfig(`{"agent": {"command": ["sh", "` + script + `"]}}`)
}

func TestAgentRefusesWhatItCannotRun(t *testing.T) {
	w := start(t, watest.Unpaired())
	w.SetConfig(`{"agent": {"command": "~/nowhere"}}`)
	for name, want := range map[string]string{"gemini": "claude or codex", "codex": "cannot find codex"} {
		_, stderr, _ := w.Run("serve", "--agent", name)
		wantIn(t, stderr, want)
	}
	installStandIn(t, w)
	w.Setenv("STAND_IN_VERSION", "2.1.247")
	_, stderr, _ := w.Run("serve", "--agent", "claude")
	wantIn(t, stderr, "2.1.248 or later")
}

func TestAgentKeepsOrderAndChecksRightsLate(t *testing.T) {
	w := start(t)
	installStandIn(t, w)
	gate := filepath.Join(w.Home, "gate")
	if err := exec.Command("mkfifo", gate).Run(); err != nil {
		t.Fatal(err)
	}
	w.Serve("--agent", "claude")
	w.Admin.Send("block")
	w.Admin.Send("/title late")
	w.Admin.Revoke(w.Admin.Send("deleted while it waits"))
	w.Admin.Send("last")
	w.Admin.Send("/status")
	w.Admin.WaitFor("working for")
	w.Guest.Send("another chat")
	w.Guest.WaitFor("turn 1 of new.")

	w.SetAccess(`{"allowFrom": ["+` + watest.AdminNumber + `"], "admins": ["+` + watest.GuestNumber + `"]}`)
	if err := os.WriteFile(gate, []byte("\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	// The title is not set, and the last message begins a guest's thread.
	for range 2 {
		wantIn(t, w.Admin.Next().Text, "turn 1 of new.")
	}
	w.Admin.Send("and then")
	wantIn(t, w.Admin.Next().Text, "turn 2 of new.")
	w.WaitLog("command not run")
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

// BenchmarkAgentWarmTurn times a message from the phone to its answer on the phone,
// with a child that takes no time. That is our share of a turn, plus the loopback
// server's and the phone's. It moves on to a new chat before the outbox's cap.
func BenchmarkAgentWarmTurn(b *testing.B) {
	const turnsPerChat = 50
	w := watest.Start(b, watest.NoAccess())
	installStandIn(b, w)
	var phone *watest.Phone
	var times []time.Duration
	turn := func() {
		phone.Send("ping")
		phone.WaitFor("turn")
	}
	cmd := w.Command("serve", "--agent", "claude")
	serve := w.Launch(cmd)
	w.WaitOnline()
	for b.Loop() {
		if len(times)%turnsPerChat == 0 {
			b.StopTimer()
			if phone != nil {
				phone.Send("/reset") // it closes the child, and so frees its place
				phone.WaitFor("dropped")
			}
			number := strconv.Itoa(15555551000 + len(times)/turnsPerChat)
			phone = w.NewPhone(number, "Ben Bench")
			w.SetAccess(`{"allowFrom": ["+` + number + `"]}`)
			turn()
			b.StartTimer()
		}
		began := time.Now()
		turn()
		times = append(times, time.Since(began))
	}
	serve.Kill()
	slices.Sort(times)
	// Unlike the others, this figure holds on a busy machine. It includes start-up.
	b.ReportMetric((cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds()*1000/float64(len(times)), "cpu-ms/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}
