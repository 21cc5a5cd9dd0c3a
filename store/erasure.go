package store

import (
	"time"

	"whatsapp-channel/internal/chat"
)

// DeleteForMe removes a message that the account has deleted on its phone, and
// keeps it out from then on. It returns what was removed.
func (tx *Tx) DeleteForMe(in Key, key chat.MessageKey) (m Message, found bool, err error) {
	var author Peer // whose key is 0, which is anyone, if the phone did not say
	if key.Sender.IsZero() {
		m, found, err = tx.Message(in, key.ID)
	} else if author, err = tx.UpsertPeer(key.Sender); err == nil {
		m, found, err = tx.messageBy(in, author.Key, key.ID)
	}
	if err != nil {
		return Message{}, false, err
	}
	if err := tx.noteDeletion(in, author.Key, key.ID); err != nil {
		return Message{}, false, err
	}
	if err := tx.eraseUnverified(`chat = ? AND ? IN (0, sender) AND about = ?`, in, author.Key, key.ID); err != nil {
		return Message{}, false, err
	}
	if !found { // a send may have a copy without being archived
		return Message{}, false, tx.dropCopies(`chat = ? AND copy_of = ?`, in, key.ID)
	}
	return m, true, tx.remove(m)
}

// Clear removes a chat's messages up to and including a time, and keeps them out
// from then on.
func (tx *Tx) Clear(in Key, through time.Time) error {
	last := secondsOf(through)
	if err := tx.exec(`DELETE FROM clearings WHERE chat = ? AND through < ?`, in, last); err != nil {
		return err
	}
	if err := tx.exec(`INSERT OR IGNORE INTO clearings (chat, through) VALUES (?, ?)`, in, last); err != nil {
		return err
	}
	if err := tx.eraseUnverified(`chat = ? AND unixepoch(message ->> 'Time') <= ?`, in, last); err != nil {
		return err
	}
	if err := tx.dropCopies(`chat = ? AND posted_at / 1000 <= ?`, in, last); err != nil {
		return err
	}
	_, err := tx.eraseThrough(in, last)
	return err
}

func (tx *Tx) noteDeletion(in, author Key, id string) error {
	err := tx.exec(`INSERT OR IGNORE INTO deletions (chat, id, digest, sender) VALUES (?, ?, ?, nullif(?, 0))`, in, packID(id), digest(id), author)
	if err != nil {
		return err
	}
	return tx.dropQuotes(`q.id = ? AND `+quotesDeleted, id)
}

func (tx *Tx) wasDeleted(m Message) (bool, error) {
	_, found, err := tx.one(scalar[int64], `
		SELECT 1 FROM deletions WHERE chat = ?1 AND id = ?2 AND (sender IS NULL OR sender = ?3) UNION ALL
		SELECT 1 FROM clearings WHERE chat = ?1 AND through >= ?4`, m.ChatKey, packID(m.ID), m.SenderKey, secondsOf(m.Time))
	return found, err
}
