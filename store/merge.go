package store

import (
	"cmp"
	"fmt"

	"whatsapp-channel/internal/chat"
)

// joinNumberAndLID records that a's number and LID are one person, and returns their key.
// byNumber is the peer that has the number now, or zero.
func (tx *Tx) joinNumberAndLID(a chat.Address, byNumber Peer) (Key, error) {
	byLID, _, err := tx.Find(a.LID)
	if err != nil {
		return 0, err
	}
	// A name that had another partner has moved, as a recycled number does. Its
	// old peer may be someone else, and keeps its past under the other name.
	if byNumber.Address.LID != "" {
		if err := tx.exec(`UPDATE peers SET jid = NULL WHERE id = ?`, byNumber.Key); err != nil {
			return 0, err
		}
		byNumber = Peer{}
	}
	if byLID.Address.JID.IsNumber() {
		if err := tx.exec(`UPDATE peers SET lid = NULL WHERE id = ?`, byLID.Key); err != nil {
			return 0, err
		}
		byLID = Peer{}
	}
	key := cmp.Or(byNumber.Key, byLID.Key)
	if key == 0 {
		return tx.createPeer(a)
	}
	if byNumber.Key != 0 && byLID.Key != 0 {
		if err := tx.merge(byLID, byNumber); err != nil {
			return 0, err
		}
	}
	return key, tx.exec(`UPDATE peers SET jid = ?, lid = ? WHERE id = ?`, a.JID, a.LID, key)
}

// merge gives all that belongs to from to into, and deletes from.
func (tx *Tx) merge(from, into Peer) error {
	moved, err := tx.moveMessages(from.Key, into.Key)
	if err != nil {
		return err
	}
	// A deletion may have come under one name and its message under the other.
	struck, err := tx.all(scalar[int64], `
		SELECT `+rowOfMessage+` FROM deletions d CROSS JOIN messages m ON m.chat IN (d.chat, ?2) AND m.digest = d.digest AND m.id = d.id
		WHERE (d.chat IN (?1, ?2) OR d.sender IN (?1, ?2))
		UNION SELECT `+rowOfMessage+` FROM clearings c CROSS JOIN messages m ON m.chat = ?2 AND m.time <= c.through WHERE c.chat = ?1`, from.Key, into.Key)
	if err != nil {
		return err
	}
	err = tx.exec(`INSERT INTO responses SELECT message, ?, kind, value, at FROM responses WHERE sender = ? `+latestWins, into.Key, from.Key)
	if err != nil {
		return err
	}
	if err := tx.repoint(from.Key, into.Key); err != nil {
		return err
	}
	if err := tx.mergeDetails(from, into); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM peers WHERE id = ?`, from.Key); err != nil {
		return err
	}
	for _, row := range append(moved, struck...) {
		if err := tx.reconcile(row); err != nil {
			return err
		}
	}
	return tx.dropQuotes(`? IN (q.author, m.chat) AND `+quotesDeleted, into.Key)
}

// repoint changes every column that references a peer. Where a unique
// constraint allows only one row, into's stays and from's goes with the peer.
func (tx *Tx) repoint(from, into Key) error {
	updates, err := tx.all(func(s scanner) (string, error) {
		var table, column string
		err := s.Scan(&table, &column)
		return fmt.Sprintf(`UPDATE OR IGNORE %q SET %[2]q = ? WHERE %[2]q = ?`, table, column), err
	}, `SELECT t.name, k."from" FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
		WHERE t.type = 'table' AND k."table" = 'peers'`)
	if err != nil {
		return err
	}
	for _, update := range updates {
		if err := tx.exec(update, into, from); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) mergeDetails(from, into Peer) error {
	var saved string
	if from.Saved && !into.Saved {
		saved = from.Name
	}
	if err := tx.rename(&into, saved, cmp.Or(into.pushName, from.pushName)); err != nil {
		return err
	}
	if from.Timer != (chat.Timer{}) {
		if err := tx.setTimer(into.Key, from.Timer); err != nil {
			return err
		}
	}
	return tx.exec(`UPDATE peers AS p SET
			unread = p.unread + f.unread,
			last_row = max(p.last_row, f.last_row),
			has_written = p.has_written OR f.has_written,
			noted_id = iif(f.noted_at > p.noted_at, f.noted_id, p.noted_id),
			noted_from_me = iif(f.noted_at > p.noted_at, f.noted_from_me, p.noted_from_me),
			noted_at = max(p.noted_at, f.noted_at)
		FROM peers AS f WHERE p.id = ? AND f.id = ?`, into.Key, from.Key)
}

// moveMessages re-files from's messages in the search index, which no foreign
// key reaches, and returns their rows.
func (tx *Tx) moveMessages(from, into Key) ([]int64, error) {
	inChat, err := tx.replaceToken(chatToken(from), chatToken(into))
	if err != nil {
		return nil, err
	}
	sent, err := tx.replaceToken(senderToken(from), senderToken(into))
	if err != nil {
		return nil, err
	}
	for _, row := range sent {
		if err := tx.exec(`UPDATE messages SET sender = ? WHERE seq = ?`, into, seqOf(row)); err != nil {
			return nil, err
		}
	}
	return append(inChat, sent...), nil
}

// reconcile restores what Add ensures, for a message touched by a merge: that
// it is stored once, and not at all if it was deleted.
func (tx *Tx) reconcile(row int64) error {
	m, found, err := tx.messageAt(row)
	if err != nil || !found {
		return err
	}
	copies, err := tx.all(scanMessage, selectCopies, m.ChatKey, digest(m.ID), packID(m.ID), m.SenderKey)
	if err != nil {
		return err
	}
	deleted, err := tx.wasDeleted(m)
	if err != nil {
		return err
	}
	if deleted {
		return tx.remove(copies...)
	}
	first := copies[0]
	for _, later := range copies[1:] {
		if err := tx.copyAnnotations(later, first); err != nil {
			return err
		}
		if first.Kind.IsPlaceholder() && !later.Kind.IsPlaceholder() || later.editedAt > first.editedAt {
			if first, err = tx.fill(first, later); err != nil {
				return err
			}
		}
	}
	return tx.remove(copies[1:]...)
}

// copyAnnotations gives one copy of a message what lies beside another.
func (tx *Tx) copyAnnotations(from, into Message) error {
	for _, insert := range []string{
		`INSERT INTO responses SELECT ?, sender, kind, value, at FROM responses WHERE message = ? ` + latestWins,
		`INSERT OR IGNORE INTO quotes SELECT ?, id, author, from_me, kind, text FROM quotes WHERE message = ?`,
		`INSERT OR IGNORE INTO originals SELECT ?, bytes FROM originals WHERE message = ?`,
	} {
		if err := tx.exec(insert, seqOf(into.Row), seqOf(from.Row)); err != nil {
			return err
		}
	}
	return nil
}
