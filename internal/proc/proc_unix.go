//go:build linux || darwin

package proc

import (
	"os"
	"path/filepath"
	"syscall"
)

// startedBy costs one system call at start-up. It cannot wait until it is
// needed: an orphan is adopted, and nothing then tells it from a true child of
// init.
var startedBy = os.Getppid()

func orphaned() bool { return os.Getppid() != startedBy }

// Become replaces this process with a program. It returns only if that fails.
func Become(program string, args []string) error {
	return syscall.Exec(program, append([]string{filepath.Base(program)}, args...), os.Environ())
}
