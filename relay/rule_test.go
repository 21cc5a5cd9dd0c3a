package relay

import (
	"os"
	"path/filepath"
	"testing"

	"whatsapp-channel/internal/config"
)

func TestARuleIsNarrowOrThereIsNone(t *testing.T) {
	project := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(project, "link")); err != nil {
		t.Skip(err)
	}
	rule := func(tool string, fields ...any) string {
		input := map[string]any{}
		for i := 0; i < len(fields); i += 2 {
			input[fields[i].(string)] = fields[i+1]
		}
		return ToolCall{Tool: tool, Input: config.Encode(input)}.Rule(project).Key
	}
	file := func(tool, name string) string {
		return rule(tool, "file_path", project+string(filepath.Separator)+name)
	}

	// The calls in one row share a rule, and no two rows do.
	seen := map[string]bool{"": true}
	for i, row := range [][]string{
		{rule("Bash", "command", "make"), rule("Bash", "command", "make", "description", "Build", "timeout", 5)},
		{rule("Bash", "command", "make install")},
		{rule("Bash", "command", "make", "dangerouslyDisableSandbox", true)},
		{rule("Shell", "command", "make", "cwd", "/a")},
		{rule("Shell", "command", "make", "cwd", "/b")},
		{file("Edit", "a.go"), file("Write", "a.go")},
		{file("Edit", "b.go")},
		{rule("WebFetch", "url", "https://a.test/x"), rule("WebFetch", "url", "https://a.test/y")},
		{rule("WebFetch", "url", "https://a.test.b.test/")},
	} {
		if seen[row[0]] || row[0] != row[len(row)-1] {
			t.Errorf("row %d has the rules %q", i, row)
		}
		seen[row[0]] = true
	}
	for i, key := range []string{
		file("Write", ".claude/settings.json"), file("Write", ".git/hooks/pre-commit"), file("Write", "../a.go"), file("Write", "link/a.go"),
		rule("Write", "file_path", "a.go"), rule("WebFetch", "url", "https://a.test@b.test/"), rule("mcp__mail__send", "to", "x"),
		rule(PlanTool, "plan", "x"), ToolCall{Tool: "Bash", Preview: `{"command":"make"}`}.Rule(project).Key,
	} {
		if key != "" {
			t.Errorf("call %d is offered a rule", i)
		}
	}
}

func TestNoNewFileInTheStateFolderIsAPlainEdit(t *testing.T) {
	project := t.TempDir()
	state := config.Dir(filepath.Join(project, "state"))
	if err := state.Create(); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"state/config.json": false, "state/agent/new/MEMORY.md": false, "new/file": true} {
		call := ToolCall{Tool: "Write", Input: config.Encode(map[string]string{"file_path": filepath.Join(project, name)})}
		if got := call.OnlyEdits(project, state); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
