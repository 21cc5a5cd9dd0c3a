package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
)

// A conn is one connection with its prepared statements. The driver keeps a
// statement compiled only for as long as its caller holds on to it.
type conn struct {
	raw        *sql.Conn
	statements map[string]*sql.Stmt
	changes    int64 // rows changed, as of the last call of hasChanged
}

func (c *conn) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := c.statements[query]; ok {
		return stmt, nil
	}
	stmt, err := c.raw.PrepareContext(context.Background(), query)
	if err == nil {
		c.statements[query] = stmt
	}
	return stmt, err
}

func (c *conn) exec(query string, args ...any) (sql.Result, error) {
	stmt, err := c.prepare(query)
	if err != nil {
		return nil, err
	}
	return stmt.Exec(args...)
}

// script runs statements that are not worth keeping. Pragmas belong here too:
// many take effect when they are compiled.
func (c *conn) script(statements string) error {
	_, err := c.raw.ExecContext(context.Background(), statements)
	return err
}

// hasChanged reports whether a row may have been changed since the last call.
func (c *conn) hasChanged() bool {
	before := c.changes
	stmt, err := c.prepare("SELECT total_changes()")
	return err != nil || stmt.QueryRow().Scan(&c.changes) != nil || c.changes != before
}

// emptyLog moves the log into the database and truncates it. It gives up at
// once if a reader still needs the log, because live messages wait meanwhile.
func (c *conn) emptyLog() (done bool) {
	if c.script("PRAGMA busy_timeout = 0") != nil {
		return false
	}
	var busy, pages, moved int
	err := c.raw.QueryRowContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &pages, &moved)
	restored := c.script(fmt.Sprintf("PRAGMA busy_timeout = %d", busyTimeout.Milliseconds()))
	return err == nil && restored == nil && busy == 0
}

func closeAll(conns []*conn) error {
	var errs []error
	for _, c := range conns {
		for _, stmt := range c.statements {
			errs = append(errs, stmt.Close())
		}
		errs = append(errs, c.raw.Close())
	}
	return errors.Join(errs...)
}

// A pool lends connections in the order they were asked for. It opens one only
// when all others are in use.
type pool struct {
	db     *sql.DB
	turns  chan struct{} // holds one value for each loan
	closed chan struct{}

	mu   sync.Mutex
	idle []*conn
}

func newPool(db *sql.DB, size int) *pool {
	return &pool{db: db, turns: make(chan struct{}, size), closed: make(chan struct{})}
}

func (p *pool) take() (*conn, error) {
	select {
	case p.turns <- struct{}{}:
	case <-p.closed:
		return nil, errClosed
	}
	if c := p.lastIdle(); c != nil {
		return c, nil
	}
	raw, err := p.db.Conn(context.Background())
	if err != nil {
		<-p.turns
		return nil, err
	}
	return &conn{raw: raw, statements: map[string]*sql.Stmt{}}, nil
}

func (p *pool) lastIdle() (c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	return c
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	p.idle = append(p.idle, c)
	p.mu.Unlock()
	<-p.turns
}

// drain waits for every loan, ends lending and returns the connections.
func (p *pool) drain() []*conn {
	for range cap(p.turns) {
		p.turns <- struct{}{}
	}
	close(p.closed)
	return p.idle
}
