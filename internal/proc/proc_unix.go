//go:build linux || darwin

package proc

import "os"

// startedBy costs one system call at start-up. It cannot wait until it is
// needed: an orphan is adopted, and nothing then tells it from a true child of
// init.
var startedBy = os.Getppid()

func orphaned() bool { return os.Getppid() != startedBy }
