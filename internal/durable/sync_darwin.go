package durable

import (
	"errors"
	"os"
	"syscall"
)

// syncFile is not File.Sync, which here also empties the drive's cache. That takes
// tens of milliseconds, and SQLite's checkpoints do not do it.
func syncFile(f *os.File) error {
	for {
		if err := syscall.Fsync(int(f.Fd())); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
