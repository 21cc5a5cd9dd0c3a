//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"whatsapp-channel/internal/watest"
)

func TestServiceWithSystemd(t *testing.T) {
	w := start(t)
	unit := filepath.Join(w.Home, ".config/systemd/user/whatsapp-channel.service")
	plantScript(t, w, "journalctl", `echo "journal of $3"`)
	plantScript(t, w, "systemctl", `echo "Failed to connect to bus" >&2; exit 1`)
	wantIn(t, finish(t, w.Spawn("service", "start"), 1), "NOT_FOUND", "service install")
	wantIn(t, finish(t, w.Spawn("service", "install"), 1), "Failed to connect to bus", "tmux")
	wantIn(t, finish(t, w.Spawn("service", "install", "--agent", "gpt"), 1), "claude or codex")
	w.SetConfig(`{"agent": {"command": "my-codex"}}`)
	wantIn(t, finish(t, w.Spawn("service", "install", "--agent", "codex"), 1), "cannot find codex", "my-codex")
	wantIn(t, finish(t, w.Spawn("service", "install", "--http", "eighty"), 1), "127.0.0.1:7870")
	wantIn(t, finish(t, w.Spawn("service", "install", "--public-url", "https://wa.example.com"), 1), "Add --http")
	plantScript(t, w, "my-codex", "")
	w.SetConfig(`{"agent": {"command": "my-codex", "root": "~/nowhere"}}`)
	wantIn(t, finish(t, w.Spawn("service", "install", "--agent", "codex"), 1), "nowhere is not a folder")
	w.SetConfig(`{"agent": {"command": "my-codex"}}`)
	wantIn(t, finish(t, w.Spawn("service", "install", "--agent", "codex"), 1), "is the home folder", "agent.root")
	wantGone(t, unit)

	w.SetConfig(`{"agent": {"command": "my-codex", "root": "` + w.Temp + `"}}`)
	plantScript(t, w, "systemctl", `cd "$HOME"
case $2 in
is-active) cat state; grep -qx active state; exit ;;
start | restart) echo active > state ;;
stop | disable) echo inactive > state ;;
esac
echo "$*" >> calls`)
	w.Setenv("OPENAI_API_KEY", "hunter2")
	wantIn(t, w.MustRun("service", "install", "--agent", "codex", "--http", "7870", "--public-url", "https://wa.example.com"), "enable-linger", "API keys")
	wantIn(t, textOf(unit), `"serve" "--agent" "codex" "--http" "7870" "--public-url" "https://wa.example.com"`, `Environment="PATH=`+w.Bin)
	wantNotIn(t, textOf(unit), "hunter2")
	wantIn(t, w.MustRun("service", "status", "--json"), `"running":true`)
	wantIn(t, w.MustRun("service", "logs"), "journal of whatsapp-channel.service")
	wantDiagnosis(t, w, "ok service: active", "ok agent: my-codex")

	w.MustRun("service", "stop")
	wantIn(t, finish(t, w.Spawn("service", "status"), 1), "inactive")
	wantDiagnosis(t, w, "broken service: service start")
	w.MustRun("service", "start")
	w.MustRun("service", "restart")
	w.MustRun("service", "uninstall")
	wantGone(t, unit)
	wantText(t, w.Home+"/calls", `--user daemon-reload
--user enable whatsapp-channel.service
--user restart whatsapp-channel.service
--user stop whatsapp-channel.service
--user start whatsapp-channel.service
--user restart whatsapp-channel.service
--user disable --now whatsapp-channel.service
--user daemon-reload
`)
	w.MustRun("service", "install")
	w.MustRun("uninstall", "--yes")
	wantGone(t, unit)
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil {
		t.Skip("systemd-analyze is not installed")
	}
	w := start(t, watest.Unpaired())
	plantScript(t, w, "systemctl", "")
	for _, name := range []string{"my café 100%", `O'Neil "$USER" %h \`} {
		// PATH's name for the program is the one that goes into the unit.
		folder := filepath.Dir(plant(t, w, name+"/file", ""))
		cmd := w.Command("service", "install", "--state-dir", folder+"/state", "--http", "127.0.0.1:7870")
		if err := os.Symlink(cmd.Path, folder+"/whatsapp-channel"); err != nil {
			t.Fatal(err)
		}
		cmd.Dir, cmd.Env = folder, w.Env("PATH="+w.Bin+":"+folder)
		finish(t, w.Launch(cmd), 0)

		unit := filepath.Join(w.Home, ".config/systemd/user/whatsapp-channel.service")
		verify := exec.Command(analyze, "verify", "--user", unit)
		verify.Env = w.Env("XDG_RUNTIME_DIR=" + w.Temp)
		wantNotIn(t, finish(t, w.Launch(verify), 0), "whatsapp-channel.service")
		verify = exec.Command(analyze, "verify", "--user", unit)
		verify.Env = w.Env("XDG_RUNTIME_DIR="+w.Temp, "SYSTEMD_LOG_LEVEL=debug") // which prints the unit as it was understood
		wantIn(t, finish(t, w.Launch(verify), 0), "WorkingDirectory: "+folder+"\n", "Environment: PATH="+w.Bin+":"+folder+"\n")
	}
}
