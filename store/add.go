package store

import (
	"cmp"
	"time"

	"whatsapp-channel/internal/chat"
)

// Add stores a live message and brings its chat up to date. Content that
// replaces a placeholder is fresh. A message that is stored already is not, and
// neither is one that was deleted or has expired: that comes back with Row 0.
func (tx *Tx) Add(m chat.Message) (stored Message, fresh bool, err error) {
	if m.ID == "" || m.Kind.IsChange() {
		return Message{}, false, chat.Invalid.Errorf("cannot archive a message of kind %q with id %q", m.Kind, m.ID)
	}
	in, sender, err := tx.UpsertParties(m)
	if err != nil {
		return Message{}, false, err
	}
	stored, outcome, err := tx.put(newMessage(m, in, sender))
	if err != nil || outcome == skipped {
		return stored, false, err
	}
	if err := tx.rename(&sender, "", m.SenderName); err != nil {
		return Message{}, false, err
	}
	stored.SenderName = sender.Name
	if sender.Key == in.Key {
		stored.ChatName = sender.Name
	}
	if err := tx.followTimer(in, m); err != nil {
		return Message{}, false, err
	}
	if outcome == filled {
		return stored, true, nil
	}
	if err := tx.index(stored.Row, tokensOf(stored)); err != nil {
		return Message{}, false, err
	}
	unread := in.Unread
	if !m.FromMe {
		unread++
	} else if !m.Ours && stored.Row > in.lastRow {
		unread = 0 // whoever writes on the phone has the chat open
	}
	err = tx.noteNewest(in.Key, stored.Row, unread, !m.FromMe && m.Kind != chat.Call)
	return stored, err == nil, err
}

// UpsertParties returns the chat and the sender of m.
func (tx *Tx) UpsertParties(m chat.Message) (in, sender Peer, err error) {
	sender, err = tx.UpsertPeer(m.Sender)
	if err != nil || m.Chat == m.Sender {
		return sender, sender, err
	}
	if in, err = tx.UpsertPeer(m.Chat); err != nil {
		return in, sender, err
	}
	// The chat's address may have said more about the same person.
	if in.Address.Is(sender.Address) {
		sender = in
	}
	return in, sender, nil
}

// newMessage returns m as it will read back, but for its Row.
func newMessage(m chat.Message, in, sender Peer) Message {
	m.Chat, m.Sender, m.SenderName = in.Address, sender.Address, sender.Name
	m.Time, m.Kind = timeAt(secondsOf(m.Time)), cmp.Or(m.Kind, chat.Text)
	if hidesTimer(m) && !m.Time.Before(in.Timer.SetAt) {
		m.Timer = in.Timer.After
	}
	return Message{Message: m, ChatKey: in.Key, SenderKey: sender.Key, ChatName: in.Name}
}

// hidesTimer reports whether m may disappear on the phone without our seeing its timer.
func hidesTimer(m chat.Message) bool {
	return m.Timer == 0 && (m.Kind == chat.Unsupported || m.Kind.IsStructured())
}

type putOutcome int

const (
	skipped  putOutcome = iota // stored already, deleted or expired
	filled                     // took the place of its placeholder
	inserted                   // new, and for the caller to index
)

func (tx *Tx) put(m Message) (Message, putOutcome, error) {
	if m.expired() {
		return m, skipped, nil
	}
	id, sum, seconds := packID(m.ID), digest(m.ID), secondsOf(m.Time)
	// One cheap question settles the usual case, in which the id is new.
	_, known, err := tx.one(scalar[int64], `
		SELECT 1 FROM messages WHERE chat = ?1 AND digest = ?2 UNION ALL
		SELECT 1 FROM deletions WHERE chat = ?1 AND id = ?3 UNION ALL
		SELECT 1 FROM clearings WHERE chat = ?1 AND through >= ?4`, int64(m.ChatKey), sum, id, seconds)
	if err != nil {
		return m, skipped, err
	}
	if known {
		if deleted, err := tx.wasDeleted(m); err != nil || deleted {
			return m, skipped, err
		}
		old, found, err := tx.one(scanMessage, selectCopies, m.ChatKey, sum, id, m.SenderKey)
		if found && old.Kind.IsPlaceholder() && !m.Kind.IsPlaceholder() {
			m, err = tx.fill(old, m)
			return m, filled, err
		}
		if err != nil || found {
			return old, skipped, err
		}
	}
	seq, err := tx.insert(`INSERT INTO messages (`+contentColumns+`, chat, sender, time, id, digest)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		append(m.content(), int64(m.ChatKey), int64(m.SenderKey), seconds, id, sum)...)
	if err != nil {
		return m, skipped, err
	}
	m.Row = rowOf(seconds, seq)
	return m, inserted, tx.keepOriginal(m)
}

func (tx *Tx) keepOriginal(m Message) error {
	if len(m.Original) == 0 {
		return nil
	}
	return tx.exec(`INSERT OR IGNORE INTO originals (message, bytes) VALUES (?, ?)`, seqOf(m.Row), m.Original)
}

// fill gives old the content of m, except where an edit has overtaken it.
func (tx *Tx) fill(old, m Message) (Message, error) {
	m.Row, m.Time = old.Row, old.Time
	if old.editedAt > m.editedAt {
		m.Text, m.Edited, m.editedAt = old.Text, true, old.editedAt
	}
	if err := tx.keepOriginal(m); err != nil {
		return m, err
	}
	return m, tx.rewrite(old, m)
}

// noteNewest records that a chat has a message at row.
func (tx *Tx) noteNewest(chatKey Key, row int64, unread int, theyWrote bool) error {
	return tx.exec(`UPDATE peers SET last_row = max(last_row, ?), unread = ?, has_written = has_written OR ? WHERE id = ?`,
		row, unread, theyWrote, chatKey)
}

// followTimer takes a chat's timer from a message. Ours only repeat what is
// stored, and one that was not understood does not show its timer.
func (tx *Tx) followTimer(in Peer, m chat.Message) error {
	if m.Timer == in.Timer.After || m.Ours || hidesTimer(m) || m.Timer == 0 && m.Kind.IsPlaceholder() {
		return nil
	}
	return tx.setTimer(in.Key, chat.Timer{After: max(m.Timer, 0), SetAt: m.Time})
}

// RecordUnkept records a message in a chat that may not be read: nothing of what it
// says, only what names the chat and what Anchor needs.
func (tx *Tx) RecordUnkept(m chat.Message) error {
	in, err := tx.UpsertPeer(m.Chat)
	if err != nil {
		return err
	}
	if !m.FromMe && !in.Address.IsGroup() {
		if err := tx.rename(&in, "", m.SenderName); err != nil {
			return err
		}
	}
	if m.ID == "" || m.Kind.IsChange() {
		return nil
	}
	if err := tx.followTimer(in, m); err != nil {
		return err
	}
	if !m.FromMe {
		if err := tx.exec(`UPDATE peers SET has_written = 1 WHERE id = ? AND NOT has_written`, in.Key); err != nil {
			return err
		}
	}
	return tx.noteAnchor(in.Key, m.ID, m.Time, m.FromMe)
}

func (tx *Tx) noteAnchor(chatKey Key, id string, at time.Time, fromMe bool) error {
	return tx.exec(`UPDATE peers SET noted_id = ?1, noted_at = ?2, noted_from_me = ?3 WHERE id = ?4 AND noted_at <= ?2 AND noted_id != ?1`,
		id, secondsOf(at), fromMe, chatKey)
}
