package waclient

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strings"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"whatsapp-channel/internal/durable"
)

// whatsmeow has about seventy fixed statements. It also builds long ones for
// bulk inserts, which seldom come twice.
const (
	maxStatements     = 128
	maxStatementBytes = 2000
)

// A connector sits between whatsmeow's store and SQLite, for three things that
// whatsmeow does not do. It keeps prepared statements. It tells the gate of each
// commit. And it reports a failing disk, which whatsmeow would log, or take for a
// bad message, and acknowledge.
type connector struct {
	driver.Connector
	fault atomic.Pointer[func(error)]
	wal   *durable.Log // set before the database is shared
}

// onFault has f called with each fault, before whatsmeow learns of it.
func (c *connector) onFault(f func(error)) { c.fault.Store(&f) }

// check returns err, having reported it if it is the storage's fault rather than
// the statement's.
func (c *connector) check(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if f := c.fault.Load(); ok && f != nil {
		switch e.Code() & 0xff { // the primary code
		case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_NOMEM,
			sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL:
			(*f)(err)
		}
	}
	return err
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, c.check(err)
	}
	return &sqlConn{sqliteConn: inner.(sqliteConn), owner: c, idle: map[string]statement{}}, nil
}

// sqliteConn and statement name what the SQLite driver's types can do.
type (
	sqliteConn interface {
		driver.Conn
		driver.ConnBeginTx
		driver.SessionResetter
		driver.Validator
	}
	statement interface {
		io.Closer
		driver.StmtExecContext
		driver.StmtQueryContext
	}
)

// A sqlConn needs no lock: database/sql makes one call at a time. Its statements
// are too short to be worth interrupting, which costs a goroutine each.
type sqlConn struct {
	sqliteConn
	owner *connector
	idle  map[string]statement // a statement is absent while it is in use
	inTx  bool
}

// write runs a statement that may change something, and outside a transaction commits.
func (c *sqlConn) write(run func() error) error {
	if c.inTx {
		return run()
	}
	return c.owner.wal.Commit(run)
}

func (c *sqlConn) take(query string) (statement, error) {
	if s, ok := c.idle[query]; ok {
		delete(c.idle, query)
		return s, nil
	}
	s, err := c.Prepare(query)
	if err != nil {
		return nil, c.owner.check(err)
	}
	return s.(statement), nil
}

func (c *sqlConn) release(query string, s statement) {
	if c.idle[query] != nil || len(query) > maxStatementBytes {
		s.Close()
		return
	}
	if len(c.idle) >= maxStatements {
		c.dropStatements() // those in regular use are soon back
	}
	c.idle[query] = s
}

func (c *sqlConn) dropStatements() {
	for _, s := range c.idle {
		s.Close()
	}
	clear(c.idle)
}

func (c *sqlConn) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	s, err := c.take(query)
	if err != nil {
		return nil, err
	}
	defer c.release(query, s)
	var result driver.Result
	err = c.write(func() (err error) {
		result, err = s.ExecContext(context.Background(), args)
		return err
	})
	return result, c.owner.check(err)
}

func (c *sqlConn) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.take(query)
	if err != nil {
		return nil, err
	}
	rows, err := s.QueryContext(context.Background(), args)
	if err != nil {
		c.release(query, s)
		return nil, c.owner.check(err)
	}
	return &sqlRows{rows, c, query, s}, nil
}

func (c *sqlConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	tx, err := c.sqliteConn.BeginTx(context.WithoutCancel(ctx), opts)
	if err != nil {
		return nil, c.owner.check(err)
	}
	c.inTx = true
	return sqlTx{tx, c}, nil
}

func (c *sqlConn) Close() error {
	c.dropStatements()
	return c.sqliteConn.Close()
}

type sqlTx struct {
	driver.Tx
	conn *sqlConn
}

func (t sqlTx) Commit() error {
	t.conn.inTx = false
	err := t.conn.write(t.Tx.Commit)
	if f := t.conn.owner.fault.Load(); err != nil && f != nil {
		(*f)(err) // whatever the cause, it is not the message's
	}
	return err
}

func (t sqlTx) Rollback() error {
	t.conn.inTx = false
	return t.Tx.Rollback()
}

type sqlRows struct {
	driver.Rows
	conn      *sqlConn
	query     string
	statement statement
}

func (r *sqlRows) Next(dest []driver.Value) error { return r.conn.owner.check(r.Rows.Next(dest)) }

func (r *sqlRows) Close() error {
	defer r.conn.release(r.query, r.statement)
	if strings.Contains(r.query, "RETURNING") {
		return r.conn.owner.check(r.conn.write(r.Rows.Close))
	}
	return r.Rows.Close()
}
