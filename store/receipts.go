package store

import (
	"time"

	"whatsapp-channel/internal/chat"
)

// ConfirmSend records that a phone has a message.
func (tx *Tx) ConfirmSend(id int64) error {
	return tx.exec(`UPDATE outbox SET received = 1 WHERE id = ?`, id)
}

// Unconfirmed counts the sends to one chat that WhatsApp has accepted, and for
// which no phone has given a receipt.
type Unconfirmed struct {
	Chat  chat.Address `json:"chat"`
	Count int          `json:"count"`
	Since time.Time    `json:"since"` // when the oldest was sent
}

// UnconfirmedSends returns those that were sent after a time, oldest first.
func (tx *Tx) UnconfirmedSends(after time.Time) ([]Unconfirmed, error) {
	return tx.all(func(s scanner) (u Unconfirmed, err error) {
		err = s.Scan(&u.Chat.JID, &u.Chat.LID, &u.Count, (*millis)(&u.Since))
		return u, err
	}, `SELECT coalesce(jid, lid), coalesce(lid, ''), count(*), min(sent_at) FROM outbox JOIN peers ON peers.id = chat
		WHERE sent_at > ? AND NOT received GROUP BY chat ORDER BY min(sent_at)`, millis(after))
}

// A Bar is a person with whom WhatsApp has refused to start a chat.
type Bar struct {
	Chat  chat.Address `json:"chat"`
	Until time.Time    `json:"until"`
}

// BarChatOf bars the chat of a send that WhatsApp refused.
func (tx *Tx) BarChatOf(id int64, until time.Time) error {
	return tx.exec(`UPDATE outbox SET barred_until = ? WHERE id = ?`, millis(until), id)
}

// Bars returns those in force. One ends early when the person writes.
func (tx *Tx) Bars() ([]Bar, error) {
	return tx.all(func(s scanner) (b Bar, err error) {
		err = s.Scan(&b.Chat.JID, &b.Chat.LID, (*millis)(&b.Until))
		return b, err
	}, `SELECT coalesce(jid, lid), coalesce(lid, ''), max(barred_until) FROM outbox JOIN peers ON peers.id = chat
		WHERE barred_until > ? AND NOT has_written GROUP BY chat`, millis(time.Now()))
}
