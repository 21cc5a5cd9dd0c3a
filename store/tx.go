package store

import (
	"database/sql"
	"errors"
	"io/fs"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"whatsapp-channel/internal/chat"
)

// A Tx is a transaction. It is valid only inside the function it was given to,
// and only on one goroutine at a time.
type Tx struct {
	store    *Store
	conn     *conn
	writable bool
	scrubs   bool
	onCommit []func()
	// broken is a failure after which SQLite may have rolled back by itself.
	// Any further statement would then commit on its own.
	broken error
}

var (
	errTxDone   = errors.New("store: transaction used after its end")
	errReadOnly = errors.New("store: write inside View")
)

// OnCommit has fn run after a successful commit, once the writer is free. Such
// functions run in the order they were given.
func (tx *Tx) OnCommit(fn func()) { tx.onCommit = append(tx.onCommit, fn) }

// scrub says that the transaction removes text, which must leave the log too.
func (tx *Tx) scrub() { tx.scrubs = true }

func (tx *Tx) run(c *conn, begin string, fn func(*Tx) error) error {
	if _, err := c.exec(begin); err != nil {
		return tx.store.explain(err)
	}
	tx.conn = c
	committed := false
	defer func() {
		tx.broken = errTxDone
		if !committed {
			// This fails only where SQLite has rolled back already.
			_, _ = c.exec("ROLLBACK")
		}
	}()
	if err := fn(tx); err != nil {
		return err
	}
	if tx.broken != nil {
		return tx.broken
	}
	err := tx.commit()
	committed = err == nil
	return tx.store.explain(err)
}

// commit tells the gate only of a transaction that has changed something, so that
// the others cost no sync.
func (tx *Tx) commit() error {
	commit := func() error {
		_, err := tx.conn.exec("COMMIT")
		return err
	}
	if wal := tx.store.wal; wal != nil && tx.writable && tx.conn.hasChanged() {
		return wal.Commit(commit)
	}
	return commit()
}

func (tx *Tx) finish(err error) error {
	if err == nil {
		for _, fn := range tx.onCommit {
			fn()
		}
	}
	return err
}

// check explains a statement's error, and remembers one that ends the transaction.
func (tx *Tx) check(err error) error {
	if code := resultCode(err); code != 0 && code != sqlite3.SQLITE_CONSTRAINT && code != sqlite3.SQLITE_ERROR {
		tx.broken = tx.store.explain(err)
		return tx.broken
	}
	return err
}

func (tx *Tx) write(query string, args []any) (sql.Result, error) {
	if tx.broken != nil {
		return nil, tx.broken
	}
	if !tx.writable {
		return nil, errReadOnly
	}
	result, err := tx.conn.exec(query, args...)
	return result, tx.check(err)
}

// exec runs one statement. Here and below, every distinct query stays prepared
// for the life of the connection, so values belong in args.
func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.write(query, args)
	return err
}

func (tx *Tx) change(query string, args ...any) (rowsAffected int64, err error) {
	result, err := tx.write(query, args)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (tx *Tx) insert(query string, args ...any) (rowid int64, err error) {
	result, err := tx.write(query, args)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

type scanner interface{ Scan(...any) error }

// each calls visit for every row until it returns false. The same query must
// not be run from inside visit.
func (tx *Tx) each(visit func(scanner) (more bool, err error), query string, args ...any) error {
	if tx.broken != nil {
		return tx.broken
	}
	stmt, err := tx.conn.prepare(query)
	if err != nil {
		return tx.check(err)
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return tx.check(err)
	}
	defer rows.Close()
	for more := true; more && rows.Next(); {
		if more, err = visit(rows); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return tx.check(err)
	}
	return tx.check(rows.Close())
}

// one returns the first row, if there is one.
func (tx *Tx) one[T any](scan func(scanner) (T, error), query string, args ...any) (v T, found bool, err error) {
	err = tx.each(func(s scanner) (_ bool, err error) {
		v, err = scan(s)
		found = true
		return false, err
	}, query, args...)
	return v, found && err == nil, err
}

func (tx *Tx) all[T any](scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	var list []T
	err := tx.each(func(s scanner) (bool, error) {
		v, err := scan(s)
		list = append(list, v)
		return true, err
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return list, nil
}

// scalar scans a row of one column.
func scalar[T any](s scanner) (T, error) {
	var v T
	err := s.Scan(&v)
	return v, err
}

// resultCode returns SQLite's primary result code, or 0 for any other error.
func resultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// A fault is a failure of the database or its disk.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

// IsFault reports whether err is a failure to store something, which may pass, and
// not a refusal.
func IsFault(err error) bool {
	return resultCode(err) != 0 || errors.As(err, new(fault)) || errors.As(err, new(*fs.PathError))
}

// explain words the failures that a user can do something about.
func (s *Store) explain(err error) error {
	switch resultCode(err) {
	case sqlite3.SQLITE_FULL:
		return fault{chat.Unavailable.Errorf("the disk is full, so nothing was stored in %s. Free some space", s.path)}
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return fault{chat.Unavailable.Errorf("the archive %s is damaged: %v. Restore it from a backup, or move it away to start an empty one", s.path, err)}
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		return fault{chat.Unavailable.Errorf("cannot use the archive %s: %v. Check the disk's free space and the file's permissions", s.path, err)}
	case sqlite3.SQLITE_BUSY:
		return fault{chat.Unavailable.Errorf("another program keeps the archive %s locked. Close it and try again", s.path)}
	}
	return err
}
