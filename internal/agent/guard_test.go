package agent

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"whatsapp-channel/internal/config"
)

func TestNoFurtherFieldHidesAReadOfTheStateFolder(t *testing.T) {
	g := guard{dir: config.Dir(t.TempDir()), root: t.TempDir()}
	if err := os.WriteFile(g.dir.Keys(), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	paths := strings.NewReplacer("KEYS", strconv.Quote(g.dir.Keys()), "NOTES", strconv.Quote(filepath.Join(g.root, "notes.txt")))
	for _, c := range []struct {
		input string
		asks  bool
	}{
		{`"file_path": NOTES`, false},
		{`"file_path": KEYS`, true},
		{`"file_path": KEYS, "FILE_PATH": NOTES`, true},
		{`"Path": KEYS`, true},
		{`"command": ["cat", KEYS]`, true},
		{`"file_path": NOTES, "content": "half an emoji: \ud83d"`, false},
		{`"file_path": KEYS, "command": "ls"`, true},
		{`"notebook_path": KEYS, "file_path": NOTES`, true},
	} {
		answer := g.decide([]byte(`{"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {` + paths.Replace(c.input) + `}}`))
		if asks := len(answer) > 0; asks != c.asks {
			t.Errorf("for %v it asks: %v", c.input, asks)
		}
	}
}
