//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/setup"
	"whatsapp-channel/internal/watest"
)

// wantDiagnosis runs doctor. Each wanted finding is "level check: part of its
// words", and nothing else may be broken.
func wantDiagnosis(t *testing.T, w *watest.World, wanted ...string) {
	t.Helper()
	out, _, exit := w.Run("doctor", "--json")
	report := parsed[setup.Report](t, out)
	wantNotIn(t, out, "hunter2")
	if broken := strings.Contains(strings.Join(wanted, ""), "broken "); broken == report.OK || broken != (exit == 1) {
		t.Errorf("exit %d with ok %v:\n%s", exit, report.OK, report)
	}
	is := func(f setup.Finding, want string) bool {
		head, words, _ := strings.Cut(want, ": ")
		return head == fmt.Sprintf("%s %s", f.Level, f.Check) && strings.Contains(f.Detail+f.Fix, words)
	}
	for _, want := range wanted {
		if !slices.ContainsFunc(report.Findings, func(f setup.Finding) bool { return is(f, want) }) {
			t.Errorf("no %q in:\n%s", want, report)
		}
	}
	for _, f := range report.Findings {
		if f.Level == setup.Broken && (f.Fix == "" || !slices.ContainsFunc(wanted, func(want string) bool { return is(f, want) })) {
			t.Errorf("unexpected, or without a fix: %+v", f)
		}
	}
}

func registerByHand(t *testing.T, w *watest.World, program string, args string) {
	t.Helper()
	plant(t, w, ".claude.json", fmt.Sprintf(`{"mcpServers": {"whatsapp": {"command": %q, "args": [%s]}}}`, program, args))
}

func TestDoctorBeforeSetup(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess())
	if err := os.Remove(string(w.Dir)); err != nil {
		t.Fatal(err)
	}
	plantScript(t, w, "claude", "echo '2.1.99 (Claude Code)'")
	wantDiagnosis(t, w, "broken state folder: setup", "broken link: no account", "broken registration: setup", "warning Claude Code: claude update", "warning hooks: missing")
	wantGone(t, string(w.Dir))
	wantIn(t, finish(t, w.Spawn("doctor"), 1), "broken   WhatsApp", "Fix: Run: ")
}

func TestDoctorFindsEachBrokenHop(t *testing.T) {
	w := start(t)
	plantScript(t, w, "claude", "echo '2.1.358 (Claude Code)'")
	program := w.Command().Path
	registerByHand(t, w, program, "")
	w.MustRun("setup", "--yes")
	wantDiagnosis(t, w, "ok hooks: installed", "ok client version: 2.", "warning holder: "+claudecode.LaunchLine)

	plain := w.Session(t, watest.NoFlag(), watest.Project("plain"))
	plain.Call("get_status", nil)
	wantDiagnosis(t, w, "broken launch flag: "+claudecode.LaunchLine)
	claude := w.Session(t, watest.Project("shop"))
	claude.Call("get_status", nil)
	w.Admin.Send("my password is hunter2")
	claude.WaitFor("hunter2")
	wantDiagnosis(t, w, "ok launch flag: shop gets your messages", "ok link: connected", "ok holder: process")

	cache := map[bool]string{true: "Library/Caches", false: ".cache"}[runtime.GOOS == "darwin"]
	logged := func(time, said string) {
		plant(t, w, cache+"/claude-cli-nodejs/shop/mcp-logs-whatsapp/"+time+".jsonl", `{"debug":"hunter2"}`+"\n"+
			fmt.Sprintf(`{"debug":"Channel notifications %s","timestamp":%q,"cwd":%q}`, said, time, filepath.Join(w.Home, "shop")))
	}
	logged("2027-01-01", "skipped: channels feature is not currently available")
	logged("2027-01-02", "skipped: server whatsapp not in --channels list for this session")
	w.SetAccess("{\n\"allowFrom\": [],\n,}")
	w.SetConfig(`{"transcribe": {"command": ["no-such-engine", "--key", "hunter2", "{wav}"]}, "agent": {"command": "no-such-agent"}}`)
	registerByHand(t, w, "/gone/whatsapp-channel", "")
	settings := plant(t, w, ".claude/settings.json", `{"env": {"DISABLE_TELEMETRY": "1", "KEY": "hunter2"}}`)
	if err := os.Chmod(string(w.Dir), 0o755); err != nil {
		t.Fatal(err)
	}
	wantDiagnosis(t, w, "broken state folder: chmod", "broken access.json: line 3", "broken registration: which is missing",
		"broken variables: DISABLE_TELEMETRY (in "+settings, "broken Claude's log: not currently available",
		"broken speech engine: no-such-engine", "broken agent: no-such-agent", "broken hooks: a guest's words", "warning tools: setup")

	logged("2027-01-03", "registered")
	w.SetAccess(`{"selfChat": false, "allowFrm": []}`)
	w.SetConfig(`{"transcribe": 1}`)
	registerByHand(t, w, program, `"--state-dir=/elsewhere"`)
	plant(t, w, ".claude/settings.json", `{}`)
	w.Setenv("DO_NOT_TRACK", "1")
	w.Server.Unlink()
	w.Eventually("the logout", func() bool { return strings.Contains(claude.Call("get_status", nil), "no longer linked") })
	if err := w.Dir.Create(); err != nil {
		t.Fatal(err)
	}
	wantDiagnosis(t, w, "broken access.json: nobody may write", "warning access.json: allowFrm", "broken config.json: line 1", "broken link: whatsapp-channel pair",
		"broken registration: another state folder", "broken variables: DO_NOT_TRACK (in this shell)", "ok Claude's log: ")
}

func TestDoctorReportsARootThatTheAgentRefuses(t *testing.T) {
	w := start(t)
	w.MustRun("setup", "--yes", "--client", "cursor")
	for root, want := range map[string]string{"~": "home folder", string(w.Dir): "state folder", "~/gone": "missing"} {
		w.SetConfig(fmt.Sprintf(`{"agent": {"root": %q}}`, root))
		wantDiagnosis(t, w, "broken agent: "+want)
	}
}
