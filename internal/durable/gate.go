// Package durable is the output gate. It keeps one rule: nothing leaves the holder,
// for WhatsApp or for a client, until every write made before it is on disk.
//
// The holder's two databases commit with synchronous=NORMAL. SQLite then syncs only
// around checkpoints, which keeps a database whole and its commits in order, but a
// power cut may take the latest ones. Whoever has something to send calls
// [Gate.Sync] first, so any number of commits share one sync of each write-ahead log.
//
// A nil Gate or Log stands for a database that syncs each commit itself, as those
// of all other processes do.
package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"
)

// watchEvery bounds how long an idle holder runs on files that have been replaced,
// and how long a commit that nothing follows stays unsynced.
const watchEvery = 500 * time.Millisecond

// A Database is one of those that a Gate syncs.
type Database int

// The holder's databases.
const (
	Keys Database = iota
	Archive
	databases
)

// A Mark is a moment, counted in commits.
type Mark [databases]uint64

// A Gate tracks what has been committed and is not on disk yet. Once a sync has
// failed or a file has been replaced it stays shut, and its owner has to open
// everything afresh: the system may have dropped the pages that it could not write.
type Gate struct {
	logs [databases]Log
	shut context.Context
	fail context.CancelCauseFunc

	mu      sync.Mutex
	watched []watchedFile
}

type watchedFile struct {
	path string
	info fs.FileInfo
}

// NewGate returns a Gate with no databases.
func NewGate() *Gate {
	g := &Gate{}
	g.shut, g.fail = context.WithCancelCause(context.Background())
	for i := range g.logs {
		g.logs[i].gate = g
	}
	return g
}

// Watch shuts the gate when the file that is now at path is deleted or replaced.
// The caller keeps it open, so that no other file can take its identity.
func (g *Gate) Watch(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watched = append(g.watched, watchedFile{path, info})
	return nil
}

// Check looks at the files, and returns why the gate is shut, if it is.
func (g *Gate) Check() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	watched := g.watched
	g.mu.Unlock()
	for _, f := range watched {
		if Replaced(f.path, f.info) {
			g.fail(fmt.Errorf("%s has been deleted or replaced", f.path))
		}
	}
	return context.Cause(g.shut)
}

// Replaced reports whether path has stopped naming the file that was described.
func Replaced(path string, was fs.FileInfo) bool {
	now, err := os.Stat(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !os.SameFile(now, was)
}

// Mark returns the present moment.
func (g *Gate) Mark() (m Mark) {
	if g == nil {
		return m
	}
	for i := range g.logs {
		m[i] = g.logs[i].begun.Load()
	}
	return m
}

// OnDisk reports whether all that was committed by then has been synced.
func (g *Gate) OnDisk(m Mark) bool {
	return g == nil || g.logs[Keys].has(m[Keys]) && g.logs[Archive].has(m[Archive])
}

// Sync returns nil once every commit begun before the call is on disk, in files
// that are still in place. With nothing outstanding it syncs nothing.
func (g *Gate) Sync() error {
	if g == nil {
		return nil
	}
	m := g.Mark()
	keys, archive := &g.logs[Keys], &g.logs[Archive]
	var both sync.WaitGroup
	if keys.has(m[Keys]) || archive.has(m[Archive]) {
		keys.sync(m[Keys])
	} else {
		both.Go(func() { keys.sync(m[Keys]) })
	}
	archive.sync(m[Archive])
	both.Wait()
	return g.Check()
}

// Run returns why the gate has shut, or nil when ctx ends first.
func (g *Gate) Run(ctx context.Context) error {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-g.shut.Done():
		case <-tick.C:
		}
		if err := g.Sync(); err != nil {
			return err
		}
	}
}

// Track has the gate sync the write-ahead log of the database at path. The caller
// has read from that database, and keeps the connection until it has closed the Log.
func (g *Gate) Track(which Database, path string) (*Log, error) {
	if g == nil {
		return nil, nil
	}
	// SQLite locks the database and its -shm file, and closing a descriptor of either
	// would drop those locks. It has none on the log.
	file, err := os.OpenFile(path+"-wal", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(g.Watch(path), g.Watch(file.Name())); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	l := &g.logs[which]
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.file = file
	l.begun.Add(1) // the last holder may have been killed between a commit and its sync
	return l, nil
}
