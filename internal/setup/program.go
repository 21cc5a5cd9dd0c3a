package setup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/upgrade"
)

// copyNote is in the state folder while there is a copy of the program that
// Settle made, as opposed to one that the user put in the same place.
const copyNote = "program-copy"

func (m Machine) copyPath() string {
	if m.OS == "windows" {
		return filepath.Join(m.Home, ".local", "bin", programName+".exe")
	}
	return filepath.Join(m.Home, ".local", "bin", programName)
}

// lastingPath prefers the name on PATH, since a package manager's link outlives
// the version that it points to.
func (m Machine) lastingPath() string {
	if found, err := exec.LookPath(programName); err == nil && sameFile(found, m.running) {
		return found
	}
	if m.fleeting() {
		return m.copyPath()
	}
	return m.running
}

// fleeting reports whether the running file is one that `go run` built, or lies
// in a folder that gets cleared.
func (m Machine) fleeting() bool {
	cache, _ := os.UserCacheDir() // without one, Go has no cache there either
	cleared := []string{os.TempDir(), filepath.Join(m.Home, "Downloads"), os.Getenv("GOTMPDIR"), cmp.Or(os.Getenv("GOCACHE"), filepath.Join(cache, "go-build"))}
	for folder := filepath.Dir(m.running); folder != filepath.Dir(folder) && !sameFile(folder, m.Home); folder = filepath.Dir(folder) {
		for _, other := range cleared {
			if sameFile(folder, other) || strings.HasPrefix(filepath.Base(folder), "go-build") {
				return true
			}
		}
	}
	return false
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// IsInstalled reports whether some version of the program is at m.Program.
func (m Machine) IsInstalled() bool { return exists(m.Program) }

// Settle makes sure that this program is at m.Program, and reports whether it
// had to copy it there. It replaces no later version, whose archive this one may not open.
func (m Machine) Settle(ctx context.Context) (copied bool, err error) {
	if sameFile(m.Program, m.running) {
		return false, nil
	}
	replaces := m.IsInstalled()
	if installed, _ := upgrade.VersionOf(ctx, m.Program); upgrade.IsNewer(installed, upgrade.Version) { // what does not start has none
		return false, fmt.Errorf("the one there is newer (%s). Run that instead", installed)
	}
	program, err := os.ReadFile(m.running)
	if err != nil {
		return false, err
	}
	if err := cmp.Or(m.Dir.Create(), os.MkdirAll(filepath.Dir(m.Program), 0o755)); err != nil {
		return false, err
	}
	if err := config.WriteFile(m.Program, program); err != nil {
		return false, err
	}
	if err := os.Chmod(m.Program, 0o755); err != nil || replaces {
		return true, err
	}
	return true, config.WriteFile(m.Dir.Join(copyNote), nil)
}

// RemoveCopy returns the change that deletes the copy that Settle made, or nil.
func (m Machine) RemoveCopy() *Change {
	path, note := m.copyPath(), m.Dir.Join(copyNote)
	if !exists(note) || !exists(path) {
		return nil
	}
	return &Change{
		File: path, Lines: []string{"Delete this copy of the program, which setup made."}, ByHand: "Delete the file.",
		apply: func(context.Context) error {
			if err := os.Remove(path); err != nil {
				return err
			}
			return os.RemoveAll(note) // it may have gone with the data
		},
	}
}
