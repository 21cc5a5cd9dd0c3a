package durable

import (
	"errors"
	"os"
	"syscall"
)

// syncFile leaves out the file's times, which would cost a write to the journal.
func syncFile(f *os.File) error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
