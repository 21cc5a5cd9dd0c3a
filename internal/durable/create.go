package durable

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// Create makes an empty database file unless there is one. SQLite would let others
// read a file that it creates, and its log takes the mode from this one. A file
// that exists is not opened, since closing it would drop this process's locks on it.
func Create(path string) error {
	if exists(path) {
		return nil
	}
	removeOrphanedLog(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// removeOrphanedLog removes what stays behind when a database is moved away. While
// some process has the old one open, SQLite would apply its index to the new one.
func removeOrphanedLog(path string) {
	// The lock, and the log going last, keep this from removing a new database's files.
	lock := flock.New(path+"-wal", flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if lock.Lock() != nil || exists(path) {
		return
	}
	// Windows refuses, but there a database cannot be moved while it is open.
	_ = os.Remove(path + "-shm")
	_ = os.Remove(path + "-wal")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
