package setup

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestServiceWithLaunchd(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for launchctl is a shell script")
	}
	m, bin, ctx := machine(t, "darwin"), t.TempDir(), t.Context()
	must(t, os.WriteFile(filepath.Join(bin, "claude"), nil, 0o700), os.WriteFile(filepath.Join(bin, "launchctl"), []byte(`#!/bin/sh
cd "${0%/*}"
case $1 in
print) [ -s loaded ] && printf '\tstate = running\n\tpid = 7\n'; exit ;;
bootstrap) [ ! -s loaded ] && [ -f "$3" ] && echo yes > loaded || exit 5 ;;
bootout) : > loaded ;;
esac
printf '%s ' "$1" >> calls`), 0o700))
	t.Setenv("PATH", bin+":.")
	s, err := m.Supervisor()
	must(t, err, m.InstallService(ctx, s, "/a&b", "--agent", "claude"))

	var plist struct {
		Words []string `xml:"dict>array>string"`
		Env   []string `xml:"dict>dict>string"`
	}
	text, err := os.ReadFile(s.File())
	must(t, err, xml.Unmarshal(text, &plist))
	if !slices.Equal(plist.Words, []string{m.Program, "serve", "--agent", "claude"}) || plist.Env[0] != bin || m.serviceAgent() != "claude" {
		t.Errorf("the definition is\n%s", text)
	}
	if state, running := s.State(ctx); !running {
		t.Errorf("it is %s", state)
	}
	must(t, s.Start(ctx), s.Restart(ctx), s.Stop(ctx), s.Stop(ctx))
	if _, running := s.State(ctx); running {
		t.Error("it still runs")
	}
	must(t, m.RemoveService().Apply(ctx))
	if calls, _ := os.ReadFile(filepath.Join(bin, "calls")); string(calls) != "bootstrap kickstart bootout bootstrap bootout " || exists(s.File()) {
		t.Errorf("the calls were %q", calls)
	}
}

func TestSystemdExpandsNothing(t *testing.T) {
	unit := systemd{}.define(job{words: []string{`/it's/w`, `$HOME "%h" \`}})
	if want := `ExecStart="/bin/sh" "-c" "exec \"$$0\" \"$$@\"" "/it's/w" "$$HOME \"%%h\" \\"` + "\n"; !strings.Contains(unit, want) {
		t.Errorf("no %s in\n%s", want, unit)
	}
}

func TestWindowsIsToldWhatToDoInstead(t *testing.T) {
	if _, err := machine(t, "windows").Service(); err == nil || !strings.Contains(err.Error(), "Task Scheduler") {
		t.Errorf("the answer is %v", err)
	}
}
