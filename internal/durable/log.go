package durable

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

// SyncFile puts a file's content on disk, by the means that SQLite uses.
var SyncFile = syncFile

// A Log is the write-ahead log of one database.
type Log struct {
	gate          *Gate
	begun, synced atomic.Uint64 // counts of commits

	committing sync.Mutex
	syncing    sync.Mutex // those who queue here share the next sync
	ahead      sync.WaitGroup
	file       *os.File
}

// Commit runs a function that commits. The commit is counted before it runs, since
// a reader on another connection can act on it before the function returns.
func (l *Log) Commit(commit func() error) error {
	if l == nil {
		return commit()
	}
	l.committing.Lock()
	defer l.committing.Unlock()
	l.begun.Add(1)
	return commit()
}

func (l *Log) has(commits uint64) bool { return l.synced.Load() >= commits }

// sync puts at least so many commits on disk, or shuts the gate.
func (l *Log) sync(commits uint64) {
	if l.has(commits) {
		return
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.has(commits) || l.gate.shut.Err() != nil { // a second try would succeed, and prove nothing
		return
	}
	l.committing.Lock()
	written := l.begun.Load()
	l.committing.Unlock()
	if err := SyncFile(l.file); err != nil {
		l.gate.fail(fmt.Errorf("cannot sync %s: %w", l.file.Name(), err))
		return
	}
	l.synced.Store(written)
}

// Close syncs the log and lets go of it. If it reports false, the log may be whole
// only in memory, and the caller should have SQLite copy it into the database.
func (l *Log) Close() (synced bool) {
	if l == nil {
		return true
	}
	l.ahead.Wait()
	commits := l.begun.Load()
	l.sync(commits)
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.file.Close()
	return l.has(commits)
}

// SyncAhead begins, on another core, what the next Gate.Sync would have to do.
// Close waits for it.
func (l *Log) SyncAhead() {
	if l != nil {
		l.ahead.Go(func() { l.sync(l.begun.Load()) })
	}
}
