package store

import (
	"cmp"
	"time"

	"whatsapp-channel/internal/chat"
)

// KeepUnverified keeps a message out of the archive, but on disk, until it is known who
// sent it. A deletion erases what is kept of its target.
func (tx *Tx) KeepUnverified(in, sender Key, m chat.Message) error {
	if m.Kind == chat.Deletion {
		return tx.eraseUnverified(`chat = ? AND sender = ? AND about = ?`, in, sender, m.Target)
	}
	var expires any
	if m.Timer > 0 {
		expires = millis(m.Time.Add(m.Timer))
	}
	return tx.exec(`INSERT INTO unverified (chat, sender, about, message, expires_at) VALUES (?, ?, ?, ?, ?)`,
		in, sender, cmp.Or(m.Target, m.ID), asJSON{m}, expires)
}

// FirstUnverified returns the chat and the sender of the oldest such message.
func (tx *Tx) FirstUnverified() (in, sender Key, found bool, err error) {
	keys, found, err := tx.one(func(s scanner) (keys [2]Key, err error) {
		err = s.Scan(&keys[0], &keys[1])
		return keys, err
	}, `SELECT chat, sender FROM unverified ORDER BY id LIMIT 1`)
	return keys[0], keys[1], found, err
}

// TakeUnverified erases one sender's unverified messages in a chat, and returns them in
// order of arrival.
func (tx *Tx) TakeUnverified(in, sender Key) ([]chat.Message, error) {
	messages, err := tx.all(func(s scanner) (m chat.Message, err error) {
		err = s.Scan(asJSON{&m})
		return m, err
	}, `SELECT message FROM unverified WHERE chat = ? AND sender = ? ORDER BY id`, in, sender)
	if len(messages) == 0 {
		return nil, err
	}
	return messages, tx.eraseUnverified(`chat = ? AND sender = ?`, in, sender)
}

// ExpireUnverified erases the unverified messages that have disappeared by now.
func (tx *Tx) ExpireUnverified(now time.Time) error {
	return tx.eraseUnverified(`expires_at <= ?`, millis(now))
}

func (tx *Tx) eraseUnverified(condition string, args ...any) error {
	n, err := tx.change(`DELETE FROM unverified WHERE `+condition, args...)
	if n > 0 {
		tx.scrub()
	}
	return err
}
