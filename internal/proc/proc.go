// Package proc looks at other processes: who started this one, and whether a
// process still runs. It only asks the kernel. It starts nothing and never
// sends a signal, not even signal 0.
package proc

import (
	"context"
	"os"
	"time"
)

const (
	// maxAncestors is deeper than any real stack of shells and wrappers, and ends
	// a cycle that reused ids could form.
	maxAncestors = 32
	pollEvery    = 500 * time.Millisecond
)

// A Process is a running program with its command line.
type Process struct {
	PID  int
	Args []string
}

// Ancestors returns the processes above this one, nearest
// first. One that cannot be read, such as another user's, is left out.
func Ancestors() []Process {
	var ancestors []Process
	pid := os.Getpid()
	for range maxAncestors {
		if pid = parentOf(pid); pid <= 0 {
			break
		}
		if args := commandLine(pid); len(args) > 0 {
			ancestors = append(ancestors, Process{pid, args})
		}
	}
	return ancestors
}

// CommandLine returns a process's arguments, or nil if they cannot be read.
func CommandLine(pid int) []string { return commandLine(pid) }

// Alive reports whether a process with this id is running. A zombie is not.
func Alive(pid int) bool { return pid > 0 && running(pid) }

// WaitParent returns nil once the process that started this one has died, or
// the context's error if that ends first.
func WaitParent(ctx context.Context) error {
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for !orphaned() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
	}
	return nil
}
