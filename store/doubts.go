package store

import (
	"cmp"
	"time"

	"whatsapp-channel/internal/chat"
)

// Doubt keeps a message out of the archive, but on disk, until it is known who
// sent it. A deletion erases what is kept of its target.
func (tx *Tx) Doubt(in, sender Key, m chat.Message) error {
	if m.Kind == chat.Deletion {
		return tx.eraseDoubts(`chat = ? AND sender = ? AND about = ?`, in, sender, m.Target)
	}
	var expires any
	if m.Timer > 0 {
		expires = millis(m.Time.Add(m.Timer))
	}
	return tx.exec(`INSERT INTO doubts (chat, sender, about, message, expires_at) VALUES (?, ?, ?, ?, ?)`,
		in, sender, cmp.Or(m.Target, m.ID), asJSON{m}, expires)
}

// FirstDoubt returns the chat and the sender of the oldest message in doubt.
func (tx *Tx) FirstDoubt() (in, sender Key, found bool, err error) {
	keys, found, err := one(tx, func(s scanner) (keys [2]Key, err error) {
		err = s.Scan(&keys[0], &keys[1])
		return keys, err
	}, `SELECT chat, sender FROM doubts ORDER BY id LIMIT 1`)
	return keys[0], keys[1], found, err
}

// TakeDoubts erases one sender's doubted messages in a chat, and returns them in
// order of arrival.
func (tx *Tx) TakeDoubts(in, sender Key) ([]chat.Message, error) {
	messages, err := all(tx, func(s scanner) (m chat.Message, err error) {
		err = s.Scan(asJSON{&m})
		return m, err
	}, `SELECT message FROM doubts WHERE chat = ? AND sender = ? ORDER BY id`, in, sender)
	if len(messages) == 0 {
		return nil, err
	}
	return messages, tx.eraseDoubts(`chat = ? AND sender = ?`, in, sender)
}

// ExpireDoubts erases the doubted messages that have disappeared by now.
func (tx *Tx) ExpireDoubts(now time.Time) error {
	return tx.eraseDoubts(`expires_at <= ?`, millis(now))
}

func (tx *Tx) eraseDoubts(condition string, args ...any) error {
	n, err := tx.change(`DELETE FROM doubts WHERE `+condition, args...)
	if n > 0 {
		tx.scrub()
	}
	return err
}
