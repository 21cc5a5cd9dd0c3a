package store

import (
	"math"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
)

// defaultLimit stands in for a limit that was not given.
const defaultLimit = 20

func limitOr(limit int) int {
	if limit <= 0 {
		return defaultLimit
	}
	return limit
}

// A Bound is one end of a stretch of messages: a row, a time or neither. The
// row is not part of the stretch. A message sent at Time is after it and not
// before it, so that one day's bounds take in its midnight once.
type Bound struct {
	Time time.Time
	Row  int64
}

// between returns the two rows that the stretch lies strictly between.
func between(after, before Bound) (low, high int64) {
	firstAt := func(t time.Time) int64 { return rowOf(secondsOf(t.Add(time.Second-1)), 0) }
	low, high = max(after.Row, firstAt(after.Time)), math.MaxInt64
	if before.Row != 0 {
		high = before.Row
	}
	if !before.Time.IsZero() {
		high = min(high, firstAt(before.Time))
	}
	return low, high
}

// A Page asks for consecutive messages of one chat.
type Page struct {
	Chat          Key
	Limit         int // 20 if not given
	Before, After Bound
	Around        int64 // a row, to have in the middle
	Forward       bool  // take the oldest Limit rather than the newest
}

// Messages returns a page, oldest first.
func (tx *Tx) Messages(p Page) ([]Message, error) {
	low, high := between(p.After, p.Before)
	limit := limitOr(p.Limit)
	switch {
	case p.Around != 0:
		earlier, err := tx.newest(p.Chat, low, min(high, p.Around), limit-1)
		if err != nil {
			return nil, err
		}
		later, err := tx.oldest(p.Chat, max(low, p.Around-1), high, limit-min(len(earlier), limit/2))
		if err != nil {
			return nil, err
		}
		both := slices.Concat(earlier, later)
		return both[max(len(both)-limit, 0):], nil
	case p.Forward:
		return tx.oldest(p.Chat, low, high, limit)
	}
	return tx.newest(p.Chat, low, high, limit)
}

// inStretch takes stretchArgs. Here and elsewhere a limit is written +?, since
// SQLite compiles a statement again each time that a bare one is bound.
const inStretch = `WHERE m.chat = ? AND m.time BETWEEN ? AND ? AND ` + rowOfMessage + ` > ? AND ` + rowOfMessage + ` < ? AND ` + unexpired

func stretchArgs(chatKey Key, low, high int64, limit int) []any {
	return []any{chatKey, low >> seqBits, high >> seqBits, low, high, time.Now().Unix(), limit}
}

func (tx *Tx) oldest(chatKey Key, low, high int64, limit int) ([]Message, error) {
	return tx.all(scanMessage, selectMessages+inStretch+` ORDER BY m.time, m.seq LIMIT +?`, stretchArgs(chatKey, low, high, limit)...)
}

func (tx *Tx) newest(chatKey Key, low, high int64, limit int) ([]Message, error) {
	return tx.newestWhere("", chatKey, low, high, limit)
}

func (tx *Tx) newestWhere(condition string, chatKey Key, low, high int64, limit int) ([]Message, error) {
	list, err := tx.all(scanMessage, selectMessages+inStretch+condition+` ORDER BY m.time DESC, m.seq DESC LIMIT +?`,
		stretchArgs(chatKey, low, high, limit)...)
	slices.Reverse(list)
	return list, err
}

// CountSince counts other people's messages strictly between two rows, up to
// limit. A row of 0 is no bound.
func (tx *Tx) CountSince(chatKey Key, afterRow, beforeRow int64, limit int) (int, error) {
	low, high := between(Bound{Row: afterRow}, Bound{Row: beforeRow})
	n, _, err := tx.one(scalar[int], `SELECT count(*) FROM (SELECT 1 FROM messages m `+inStretch+` AND NOT m.flags & 1 LIMIT +?)`,
		stretchArgs(chatKey, low, high, limit)...)
	return n, err
}

// Message returns a chat's message with this id. If two senders used the id it
// is the one stored first, so that nobody can shadow another's message.
func (tx *Tx) Message(chatKey Key, id string) (Message, bool, error) {
	return tx.one(scanMessage, selectMessages+`WHERE m.chat = ? AND m.digest = ? AND m.id = ? AND `+unexpired+` ORDER BY m.seq`,
		chatKey, digest(id), packID(id), time.Now().Unix())
}

// TargetOf returns the message that an admitted edit or reaction acts on.
func (tx *Tx) TargetOf(chatKey Key, changeID string) (Message, bool, error) {
	id, found, err := tx.one(scalar[string], `SELECT target FROM deliveries WHERE message_id = ? AND chat = ? AND target != ''`, changeID, chatKey)
	if !found {
		return Message{}, false, err
	}
	return tx.Message(chatKey, id)
}

// MessageAt returns the message with this Row.
func (tx *Tx) MessageAt(row int64) (Message, bool, error) {
	m, found, err := tx.messageAt(row)
	if !found || m.expired() {
		return Message{}, false, err
	}
	return m, true, nil
}

// messageAt, like messageBy, also finds a message that awaits Expire.
func (tx *Tx) messageAt(row int64) (Message, bool, error) {
	return tx.one(scanMessage, selectMessages+`WHERE m.seq = ? AND m.time = ?`, seqOf(row), row>>seqBits)
}

func (tx *Tx) messageBy(chatKey, sender Key, id string) (Message, bool, error) {
	return tx.one(scanMessage, selectCopies, chatKey, digest(id), packID(id), sender)
}

// Anchor returns the message from which to ask the phone for a chat's earlier
// history: the oldest that is stored, else the one last noted.
func (tx *Tx) Anchor(chatKey Key) (chat.Message, bool, error) {
	first, err := tx.oldest(chatKey, 0, math.MaxInt64, 1)
	if err != nil {
		return chat.Message{}, false, err
	}
	if len(first) > 0 {
		return first[0].Message, true, nil
	}
	return tx.one(func(s scanner) (m chat.Message, err error) {
		var seconds int64
		err = s.Scan(&m.Chat.JID, &m.Chat.LID, &m.ID, &seconds, &m.FromMe)
		m.Time = timeAt(seconds)
		return m, err
	}, `SELECT coalesce(jid, lid), coalesce(lid, ''), noted_id, noted_at, noted_from_me FROM peers WHERE id = ? AND noted_id != ''`, chatKey)
}
