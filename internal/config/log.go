package config

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

const (
	maxLogSize  = 4 << 20  // weeks of ordinary use, and quick to read whole
	maxLogLine  = 16 << 10 // so that one huge value cannot flush the audit trail
	olderSuffix = ".1"
)

// OpenLog returns the log that all processes share. It touches no file until
// the first line, needs no closing, and drops a line that it cannot write.
// WHATSAPP_DEBUG turns on the debug level.
func OpenLog(dir Dir) *slog.Logger {
	level := slog.LevelInfo
	if os.Getenv("WHATSAPP_DEBUG") != "" {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(&logFile{dir: dir}, &slog.HandlerOptions{Level: level}))
}

// A logFile opens the file for each line, so that no process goes on writing to
// one that another has rotated. slog's handler makes one Write at a time.
type logFile struct {
	dir     Dir
	started bool
}

func (l *logFile) Write(line []byte) (int, error) {
	n := len(line)
	if n > maxLogLine {
		line = slices.Concat(line[:maxLogLine], []byte("…\n"))
	}
	if !l.started {
		// Only once: a late line must not bring back a folder that was deleted.
		if err := l.dir.Create(); err != nil {
			return 0, err
		}
		l.started = true
	}
	if l.full() {
		l.rotate()
	}
	f, err := os.OpenFile(l.dir.Log(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	_, err = f.Write(line)
	return n, errors.Join(err, f.Close())
}

func (l *logFile) full() bool {
	info, err := os.Stat(l.dir.Log())
	return err == nil && info.Size() >= maxLogSize
}

// rotate looks again under a lock, since two processes that both renamed the
// file would lose the older one. What fails is tried again with the next line.
func (l *logFile) rotate() {
	lock := flock.New(l.dir.Log() + ".lock")
	if locked, _ := lock.TryLock(); !locked {
		return
	}
	defer lock.Close()
	if l.full() {
		_ = os.Rename(l.dir.Log(), l.dir.Log()+olderSuffix)
	}
}

// ReadLog returns the lines of the log, oldest first.
func ReadLog(dir Dir) ([]string, error) {
	var lines []string
	for _, path := range []string{dir.Log() + olderSuffix, dir.Log()} {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(string(data)) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines, nil
}
