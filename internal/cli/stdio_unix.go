//go:build unix

package cli

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// claimStdout returns standard output, and points its descriptor at standard
// error, so that nothing a dependency prints can reach the protocol.
func claimStdout() (*os.File, error) {
	// Ctrl-Z in one session must not freeze the link that all of them share.
	signal.Ignore(unix.SIGTSTP)
	fd, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "stdout"), unix.Dup2(unix.Stderr, unix.Stdout)
}
