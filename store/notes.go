package store

import (
	"time"

	"whatsapp-channel/internal/chat"
)

// SaveSpelling keeps WhatsApp's answer about a number as it was typed. An empty
// number means that it is not on WhatsApp.
func (tx *Tx) SaveSpelling(typed, number chat.JID) error {
	return tx.exec(`INSERT OR REPLACE INTO spellings (typed, number, asked_at) VALUES (?, ?, ?)`, typed, number, millis(time.Now()))
}

// Spellings returns WhatsApp's answers. A "not on WhatsApp" from before the
// given time is left out, since the person may have joined.
func (tx *Tx) Spellings(since time.Time) (map[chat.JID]chat.JID, error) {
	pairs, err := tx.all(func(s scanner) (pair [2]chat.JID, err error) {
		err = s.Scan(&pair[0], &pair[1])
		return pair, err
	}, `SELECT typed, number FROM spellings WHERE number != '' OR asked_at >= ?`, millis(since))
	spellings := make(map[chat.JID]chat.JID, len(pairs))
	for _, pair := range pairs {
		spellings[pair[0]] = pair[1]
	}
	return spellings, err
}

// A Refusal is the last message in a chat that the gate turned away.
type Refusal struct {
	Chat   Key
	Reason string
	At     time.Time
}

// Refuse records a refusal.
func (tx *Tx) Refuse(in Key, reason string) error {
	return tx.exec(`INSERT OR REPLACE INTO refusals (chat, reason, at) VALUES (?, ?, ?)`, in, reason, millis(time.Now()))
}

// ForgetRefusals drops the refusals with this reason.
func (tx *Tx) ForgetRefusals(reason string) error {
	return tx.exec(`DELETE FROM refusals WHERE reason = ?`, reason)
}

// Refusals returns the latest refusals, newest first.
func (tx *Tx) Refusals(limit int) ([]Refusal, error) {
	return tx.all(func(s scanner) (r Refusal, err error) {
		err = s.Scan(&r.Chat, &r.Reason, (*millis)(&r.At))
		return r, err
	}, `SELECT chat, reason, at FROM refusals ORDER BY at DESC LIMIT +?`, limit)
}

// FirstSince reports whether something, such as a warning on one subject, has not
// been done since the given time, and if so records that it is done now.
func (tx *Tx) FirstSince(subject string, since time.Time) (bool, error) {
	n, err := tx.change(`INSERT INTO warnings (subject, at) VALUES (?, ?)
		ON CONFLICT DO UPDATE SET at = excluded.at WHERE at < ?`, subject, millis(time.Now()), millis(since))
	return n > 0, err
}
