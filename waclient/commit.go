package waclient

import (
	"cmp"
	"context"
	"database/sql/driver"
)

// Left to itself, whatsmeow syncs the disk once for a decryption and again for
// the message's secret, and only then shows us the message, which we sync too.
// Here the first two are one commit, which runs while the handler stores the
// message. The acknowledgement waits for both.
//
// Either may be the one that a crash cuts off. Without the keys' commit, the
// redelivered message is decrypted again and the handler knows it for a repeat.
// Without the handler's, it is read from the buffer.
//
// Nothing can see or build on the open transaction: there is one connection, and
// any other use of it commits first. A send therefore never encrypts with a
// ratchet that is not on disk.

// lateCommit is the key of a context value. It marks the transaction whose commit
// is put off, and the statement that may join it.
type lateCommit struct{}

func withLateCommit(ctx context.Context) context.Context {
	return context.WithValue(ctx, lateCommit{}, true)
}

// A sqlTx is a transaction, and for late the connection on which it stays open.
type sqlTx struct {
	driver.Tx
	conn *sqlConn
	late bool
}

func (t sqlTx) Commit() error {
	t.conn.uncommitted = t.Tx
	if t.late {
		t.conn.owner.behind.Store(true)
		return nil
	}
	return t.conn.commit()
}

// commit makes the commit that is outstanding, if there is one.
func (c *sqlConn) commit() error {
	tx := c.uncommitted
	if tx == nil {
		return nil
	}
	c.uncommitted = nil
	err := tx.Commit()
	if f := c.owner.fault.Load(); err != nil && f != nil {
		(*f)(err) // whoever gets this error, it is the message's acknowledgement that must not go
	}
	return err
}

// Ping is how a commit is asked for through database/sql.
func (c *sqlConn) Ping(context.Context) error { return c.commit() }

// commitDeferred makes the commit that was put off, if there is one.
func (k *keys) commitDeferred(ctx context.Context) error {
	if !k.behind.Swap(false) {
		return nil
	}
	return k.db.PingContext(ctx)
}

// whileCommitting runs t during commitDeferred, and returns when both are done.
func (k *keys) whileCommitting(ctx context.Context, t task) error {
	committed := make(chan error, 1)
	go func() { committed <- k.commitDeferred(ctx) }()
	taskErr := catchPanic(ctx, t)
	commitErr := <-committed
	return cmp.Or(taskErr, commitErr)
}
