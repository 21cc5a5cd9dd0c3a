package e2e

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAReleaseIsRefusedIfItsSourceHoldsTheKey(t *testing.T) {
	key, tree := rand.Text(), t.TempDir()
	if err := os.CopyFS(filepath.Join(tree, "scripts"), os.DirFS("../scripts")); err != nil {
		t.Fatal(err)
	}
	release := exec.CommandContext(t.Context(), "sh", "-c", `git init -q && echo "$RELEASE_KEY" >my.key && sh scripts/release.sh v1.0.0`)
	release.Dir, release.Env = tree, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "RELEASE_KEY=" + key}
	said, _ := release.CombinedOutput()
	wantIn(t, string(said), "the private key is in my.key")
	wantNotIn(t, string(said), key)
	wantEqual(t, release.ProcessState.ExitCode(), 1)
}
