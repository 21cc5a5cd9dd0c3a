package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whatsapp-channel/internal/claudecode"
)

func machine(t *testing.T, system string) Machine {
	t.Helper()
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	m := Machine{OS: system, Home: t.TempDir(), Program: "/opt/it's <new>/" + programName}
	m.Dir = m.DefaultDir()
	must(t, os.MkdirAll(filepath.Dir(m.settingsFile()), 0o700))
	return m
}

func TestAMovedProgramReplacesOnlyItsOwnHooks(t *testing.T) {
	m := machine(t, "linux")
	const theirs = `{"type":"command","command":"echo whatsapp-channel hook"}`
	must(t, os.WriteFile(m.settingsFile(), []byte(`{"hooks":{"Stop":[{"hooks":[`+theirs+`,{"command":"'/o ld/whatsapp-channel' --state-dir /x hook"}]}]}}`), 0o600))
	must(t, m.InstallHooks().Apply(t.Context()))
	text, _ := os.ReadFile(m.settingsFile())
	if got := string(text); strings.Count(got, "<new>") != len(claudecode.HookEvents) || strings.Contains(got, "o ld") || !strings.Contains(got, theirs) {
		t.Errorf("the settings are %s", text)
	}
	if m.InstallHooks() != nil {
		t.Error("a second run has something to do")
	}
}

func TestSettingsOfAnotherShapeAreLeftAlone(t *testing.T) {
	m := machine(t, "linux")
	for _, text := range []string{`[]`, `{"hooks": []}`, `{"hooks": {"Stop": {}}}`, `{"hooks": {"Stop": [1]}}`, `{"a": 1, "a": 2}`, "\xff\xfe{\x00}\x00"} {
		must(t, os.WriteFile(m.settingsFile(), []byte(text), 0o600))
		err := m.InstallHooks().Apply(t.Context())
		if now, _ := os.ReadFile(m.settingsFile()); err == nil || string(now) != text {
			t.Errorf("%q became %q, with %v", text, now, err)
		}
	}
}

func TestAnotherServersToolsAreNotAllowed(t *testing.T) {
	m := machine(t, "linux")
	must(t, os.WriteFile(m.claudeFile(), []byte(`{"mcpServers": {"whatsapp": {"command": "node"}}}`), 0o600))
	if err := m.AllowTools().Apply(t.Context()); err == nil || exists(m.settingsFile()) {
		t.Errorf("the change gave %v", err)
	}
}

func TestUninstallKeepsCommentsInTheSettings(t *testing.T) {
	m := machine(t, "linux")
	const before, after = "{\n  // mine\n  \"model\": \"opus\",\n", "}\n"
	const ours = `  "hooks": {"Stop": [{"hooks": [{"command": "whatsapp-channel", "args": ["hook"]}]}]},` + "\n"
	must(t, os.WriteFile(m.settingsFile(), []byte(before+ours+after), 0o600))
	must(t, m.clearSettings().Apply(t.Context()))
	if text, _ := os.ReadFile(m.settingsFile()); string(text) != before+after {
		t.Errorf("the settings are %s", text)
	}
}
