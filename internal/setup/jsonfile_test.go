package setup

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"whatsapp-channel/internal/config"
)

func TestEditKeepsALinkItsModeAndAByteOrderMark(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it has neither modes nor, for most users, links")
	}
	target, link := filepath.Join(t.TempDir(), "dotfile"), filepath.Join(t.TempDir(), "settings.json")
	must(t, os.WriteFile(target, []byte("\ufeff{\"a\": 1}\n\n"), 0o600), os.Chmod(target, 0o640), os.Symlink(target, link))
	change := editJSON(&Change{File: link}, func(file *config.Document) error {
		file.Set("a", 2)
		return nil
	})
	must(t, os.WriteFile(target, []byte("\ufeff{\"a\": 1, \"later\": true}\n\n"), 0), change.Apply(t.Context()))
	text, _ := os.ReadFile(target)
	if info, _ := os.Stat(target); string(text) != "\ufeff{\"a\": 2, \"later\": true}\n\n" || info.Mode().Perm() != 0o640 {
		t.Errorf("the file is %q, with mode %v", text, info.Mode())
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}
