package waclient

import (
	"context"
	"encoding/json"
	"errors"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
)

// The first release filed a long backlog in a table of device.db, and acknowledged
// it from there. What it has left in that table exists nowhere else.

// deliverFiled gives the handler those messages and drops the table. It keeps
// trying until ctx ends.
func (l *Link) deliverFiled(ctx context.Context, h Handler) {
	for retry := newRetryDelay(); ctx.Err() == nil; {
		more, err := l.deliverFiledBatch(ctx, h)
		if ctx.Err() != nil {
			return
		}
		l.change(func() { l.faults[intakeFault] = err })
		if err != nil {
			l.log.Error("cannot store the messages that the earlier version left", "error", err)
			backoff.Sleep(ctx, retry.Next())
		} else if !more {
			return
		}
	}
}

func (l *Link) deliverFiledBatch(ctx context.Context, h Handler) (more bool, err error) {
	if filed, err := l.keys.hasFiled(ctx); !filed {
		return false, err
	}
	batch, last, err := l.keys.readFiled(ctx)
	if err != nil {
		return false, err
	}
	if len(batch) == 0 {
		if _, err := l.keys.db.ExecContext(ctx, `DROP TABLE backlog`); err != nil {
			return false, err
		}
		return false, l.keys.scrub(ctx)
	}
	if err := catchPanic(ctx, func(ctx context.Context) error { return h.Message(ctx, batch...) }); err != nil {
		return false, err
	}
	if err := l.gate.Sync(); err != nil {
		return false, err
	}
	_, err = l.keys.db.ExecContext(ctx, `DELETE FROM backlog WHERE id <= ?`, last)
	return true, err
}

// hasFiled reports whether the table is still there.
func (k *keys) hasFiled(ctx context.Context) (filed bool, err error) {
	err = k.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'backlog')`).Scan(&filed)
	return filed, err
}

// readFiled returns the oldest messages, and the id of the last of them.
func (k *keys) readFiled(ctx context.Context) (batch []chat.Message, last int64, err error) {
	rows, err := k.db.QueryContext(ctx, `SELECT id, message FROM backlog ORDER BY id LIMIT +?`, backlogBatch)
	if err != nil {
		return nil, 0, err
	}
	for err == nil && rows.Next() {
		var row []byte
		var m chat.Message
		if err = rows.Scan(&last, &row); err == nil {
			err = json.Unmarshal(row, &m)
		}
		batch = append(batch, m)
	}
	return batch, last, errors.Join(err, rows.Err(), rows.Close())
}
