package store

import (
	"encoding/json"
	"time"
)

// A Later is a draft that waits for its time. Its reminder names the chat in which it was allowed.
type Later struct {
	Reminder Reminder
	Session  string
	Draft    json.RawMessage
}

// AddLater stores one for a chat, once for each call, and returns its reminder's id.
func (tx *Tx) AddLater(call string, to Key, l Later) (int64, error) {
	r, err := tx.AddReminder(call, l.Reminder)
	if err != nil {
		return 0, err
	}
	return r.ID, tx.exec(`INSERT OR IGNORE INTO later (reminder, recipient, session, draft) VALUES (?, ?, ?, ?)`, r.ID, to, l.Session, asJSON{l.Draft})
}

// DueLater returns those whose time has come.
func (tx *Tx) DueLater(now time.Time) ([]Later, error) {
	scan := func(s scanner) (l Later, err error) {
		err = s.Scan(&l.Reminder.ID, &l.Reminder.Chat, &l.Session, asJSON{&l.Draft})
		return l, err
	}
	return tx.all(scan, `SELECT id, chat, session, draft FROM later JOIN reminders ON id = reminder WHERE due_at <= ? ORDER BY due_at`, millis(now))
}
