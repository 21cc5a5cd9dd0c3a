package watest

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/gofrs/flock"
)

// releasedCommit is the oldest version whose state folders must open whole.
const releasedCommit = "bfb7738769abb45defb7d8af79eca0590645cac2"

var errNoHistory = errors.New("the released version is built from git history, and this copy has none")

// Released starts a World with the released version of the program, which pairs
// and runs everything until Upgrade. It is built from git history, because a
// checked-in state folder would hold keys that no new server knows. Without
// history the test is skipped, or fails if CI is true.
func Released(t TB) Option {
	t.Helper()
	binary, err := builtReleased()
	if errors.Is(err, errNoHistory) && os.Getenv("CI") != "true" {
		Skip(t, err.Error())
	}
	check(t, err)
	return Before(func(w *World) { w.binary = binary })
}

// Use has all later processes run this file.
func (w *World) Use(binary string) { w.binary = binary }

// Upgrade has all later processes run the present version. Those that are running stay.
func (w *World) Upgrade() {
	w.t.Helper()
	binary, err := Binary()
	check(w.t, err)
	w.binary = binary
}

var builtReleased = sync.OnceValues(func() (string, error) {
	dir, err := cacheDir(releasedCommit)
	if err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock")) // go test runs packages side by side
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	source := filepath.Join(dir, "source")
	if _, err := os.Stat(source); err != nil {
		if err := unpackReleased(source); err != nil {
			return "", err
		}
	}
	overlay, err := overlayWith(source, "")
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, module)
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	_, err = goCommand(source, "build", "-buildvcs=false", "-ldflags=-w", "-overlay", overlay, "-o", binary, ".")
	return binary, err
})

// unpackReleased makes a folder with the released source, whole or not at all.
func unpackReleased(folder string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	packed, err := exec.Command("git", "-C", root, "archive", "--format=zip", releasedCommit).Output()
	if err != nil {
		return fmt.Errorf("%w (git archive %.7s: %w). Use a full clone, or run: git fetch --unshallow", errNoHistory, releasedCommit, err)
	}
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return err
	}
	partial := folder + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.CopyFS(partial, files); err != nil {
		return err
	}
	return os.Rename(partial, folder)
}
