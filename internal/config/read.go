package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// maxFileSize holds a few hundred thousand numbers. Anything larger is some
// other file.
const maxFileSize = 8 << 20

// A FileError is a mistake in a file that people edit.
type FileError struct {
	Path  string
	Line  int // 0 if the file as a whole is at fault
	Cause string
}

func (e *FileError) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Cause
	}
	return fmt.Sprintf("%s, line %d: %s", e.Path, e.Line, e.Cause)
}

// ReadFile reads a file that people edit. The error is fs.ErrNotExist only if
// there is nothing at path: a link that leads nowhere is a mistake, not a wish
// for the defaults.
func ReadFile(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO would block
	if err != nil {
		if target, notLink := os.Readlink(path); notLink == nil && errors.Is(err, os.ErrNotExist) {
			return nil, &FileError{Path: path, Cause: "it links to " + target + ", which is missing"}
		}
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &FileError{Path: path, Cause: "it is not a regular file"}
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, &FileError{Path: path, Cause: fmt.Sprintf("it is larger than the limit of %d MB", maxFileSize>>20)}
	}
	return data, err
}
