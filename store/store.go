// Package store keeps one account's archive and queues in a SQLite file. It is
// the only package with SQL.
//
// Everything happens in a transaction: [Store.Update] to write, [Store.View] to
// read. A message and its place in a queue are stored together or not at all. A
// commit is on disk when Update returns, or after [Store.SyncBy] when the gate
// has synced it. Any number of processes may have the file open.
//
// People and groups are peers. A peer has a [Key], and WhatsApp's names for it
// are aliases. When two peers turn out to be one person they are merged and
// one Key goes out of use, so keep Keys in the database, where they follow the
// merge, and addresses anywhere else.
//
// A message has a Row, which sorts by the time it was sent and then by arrival.
// The search index is keyed by Row, so it yields the newest matches first
// without sorting, in whatever order history came.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/durable"
)

const (
	// maxReaders bounds memory, since each connection has its own page cache.
	maxReaders = 4
	// cacheKiB is small because the system caches the file too.
	cacheKiB = 1024
	// busyTimeout is how long to wait for a writer in another process.
	busyTimeout = 10 * time.Second
	// walLimit is the size that the log shrinks to after a large transaction.
	walLimit = 4 << 20
	// scrubDelay lets a burst of deletions share one emptying of the log.
	scrubDelay = time.Second
)

var errClosed = chat.Unavailable.Errorf("the archive is closed. Try again")

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	path    string
	file    fs.FileInfo // nil in memory
	db      *sql.DB
	writer  *pool
	readers *pool

	removeFile func(name string)

	gate *durable.Gate
	wal  *durable.Log

	// These two belong to whoever has the writer.
	scrubTimer *time.Timer // set while the log may hold deleted text
	updated    bool

	closeOnce sync.Once
}

// Open opens the database at path, creating or upgrading it if need be. It
// writes nothing to a current one.
//
// The empty path gives a private database in memory. That has one connection,
// so there a View takes turns with Updates.
func Open(path string) (*Store, error) { return open(path, formats()) }

func open(path string, formats []format) (*Store, error) {
	file, err := create(path)
	if err != nil {
		return nil, chat.Unavailable.Errorf("cannot create the archive: %v", err)
	}
	db, err := sql.Open("sqlite", dataSource(path))
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, file: file, db: db, writer: newPool(db, 1)}
	s.readers = s.writer
	if path != "" {
		s.readers = newPool(db, maxReaders)
	}
	if err := s.migrate(formats); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func create(path string) (fs.FileInfo, error) {
	if path == "" {
		return nil, nil
	}
	if err := durable.Create(path); err != nil {
		return nil, err
	}
	return os.Stat(path)
}

// RemoveFilesBy has remove called, after the commit, with each name in inbox/ that
// no message has any more. Call it before the Store is shared.
func (s *Store) RemoveFilesBy(remove func(name string)) { s.removeFile = remove }

// SyncBy leaves the syncing of commits to the gate. Call it before the Store is shared.
func (s *Store) SyncBy(gate *durable.Gate) error {
	if s.path == "" {
		return nil
	}
	return s.withConn(s.writer, func(c *conn) (err error) {
		// Having read, the connection keeps the log from being deleted.
		if err := c.script("SELECT 1 FROM sqlite_schema LIMIT 1"); err != nil {
			return s.explain(err)
		}
		if s.wal, err = gate.Track(durable.Archive, s.path); err != nil {
			return chat.Unavailable.Errorf("cannot use the archive %s: %v. Check the file's permissions", s.path, err)
		}
		s.gate = gate
		return c.script("PRAGMA synchronous = NORMAL")
	})
}

// Sync returns nil once all that has been committed is on disk.
func (s *Store) Sync() error { return s.gate.Sync() }

// Replaced reports whether the file has been deleted or moved since it was opened.
func (s *Store) Replaced() bool { return s.file != nil && durable.Replaced(s.path, s.file) }

func dataSource(path string) string {
	name := ":memory:"
	if path != "" {
		name = url.PathEscape(path)
	}
	return "file:" + name + "?" + url.Values{"_pragma": {
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
		fmt.Sprintf("cache_size(-%d)", cacheKiB),
		fmt.Sprintf("journal_size_limit(%d)", walLimit),
		"foreign_keys(1)",
		"secure_delete(1)",
		"synchronous(FULL)",
		"temp_store(MEMORY)", // no message reaches a temporary file
	}}.Encode()
}

// Update runs fn in a write transaction, and commits unless fn fails or
// panics. Callers take turns in the order they came; fn must not call Update.
func (s *Store) Update(fn func(*Tx) error) error {
	tx := &Tx{store: s, writable: true}
	err := s.withConn(s.writer, func(c *conn) error {
		if err := tx.run(c, "BEGIN IMMEDIATE", fn); err != nil {
			return err
		}
		// An earlier writer may have been killed before it could scrub.
		if tx.scrubs || !s.updated {
			s.scrubSoon()
		}
		s.updated = true
		return nil
	})
	return tx.finish(err)
}

// View runs fn on a snapshot. It does not wait for the writer.
func (s *Store) View(fn func(*Tx) error) error {
	tx := &Tx{store: s}
	return tx.finish(s.withConn(s.readers, func(c *conn) error { return tx.run(c, "BEGIN", fn) }))
}

func (s *Store) withConn(p *pool, fn func(*conn) error) error {
	c, err := p.take()
	if err != nil {
		return s.explain(err)
	}
	defer p.put(c)
	return fn(c)
}

// scrubSoon arranges to empty the log, where the old versions of pages outlive
// a secure delete. The caller has the writer.
func (s *Store) scrubSoon() {
	if s.scrubTimer != nil || s.path == "" {
		return
	}
	s.scrubTimer = time.AfterFunc(scrubDelay, func() {
		// This fails only once the store is closed, and Close has scrubbed.
		_ = s.withConn(s.writer, func(c *conn) error {
			s.scrubTimer = nil
			if !c.emptyLog() {
				s.scrubSoon()
			}
			return nil
		})
	})
}

// Close waits for running transactions and closes the database.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		if s.readers != s.writer {
			err = closeAll(s.readers.drain())
		}
		writers := s.writer.drain()
		if s.scrubTimer != nil {
			s.scrubTimer.Stop()
		}
		if synced := s.wal.Close(); !synced || s.scrubTimer != nil {
			for _, c := range writers {
				c.emptyLog()
			}
		}
		err = errors.Join(err, closeAll(writers), s.db.Close())
	})
	return err
}
