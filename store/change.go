package store

import (
	"cmp"
	"math"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
)

const (
	// eraseBatch bounds the memory that erasing a long chat takes.
	eraseBatch = 1000
	// expireBatch keeps live messages from waiting behind a long backlog of
	// expired ones. Reads hide those that are left for the next call.
	expireBatch = 200
)

// Edit changes the text of e.Target and returns the result. It reports false
// if e's sender has no such message, or a newer edit has been applied.
func (tx *Tx) Edit(e chat.Message) (Message, bool, error) {
	in, sender, err := tx.UpsertParties(e)
	if err != nil {
		return Message{}, false, err
	}
	return tx.edit(in, sender, e)
}

func (tx *Tx) edit(in, sender Peer, e chat.Message) (Message, bool, error) {
	old, found, err := tx.messageBy(in.Key, sender.Key, e.Target)
	at := max(e.Time.UnixMilli(), 1)
	if !found || old.expired() || at < old.editedAt || at == old.editedAt && e.Text == old.Text {
		return Message{}, false, err
	}
	if old.Kind == chat.Unsupported { // its original has the words that the edit takes back
		tx.scrub()
		if err := tx.exec(`DELETE FROM originals WHERE message = ?`, seqOf(old.Row)); err != nil {
			return Message{}, false, err
		}
	}
	m := old
	m.Text, m.Edited, m.Transcribed, m.editedAt = e.Text, true, false, at
	err = tx.rewrite(old, m)
	return m, err == nil, err
}

// UseHDCopy makes hd's file the attachment of hd.Target, if that is a photo from the
// same sender.
func (tx *Tx) UseHDCopy(hd chat.Message) error {
	in, sender, err := tx.UpsertParties(hd)
	if err != nil {
		return err
	}
	return tx.useHDCopy(in, sender, hd)
}

func (tx *Tx) useHDCopy(in, sender Peer, hd chat.Message) error {
	old, found, err := tx.messageBy(in.Key, sender.Key, hd.Target)
	if !found || old.Kind != chat.Image || old.media().HD || hd.Media == nil || hd.Media.Ref == nil {
		return err
	}
	m, media := old, *hd.Media
	media.File, media.HD = old.media().File, true
	m.Media = &media
	return tx.rewrite(old, m)
}

// SetTranscript makes what a speech engine heard the text of a message.
func (tx *Tx) SetTranscript(row int64, text string) error {
	old, err := tx.existing(row)
	if err != nil {
		return err
	}
	m := old
	m.Text, m.Transcribed = text, true
	return tx.rewrite(old, m)
}

// SetFile records the name of a message's attachment in inbox/. If the message
// has gone meanwhile the error is NotFound, and the file should go too.
func (tx *Tx) SetFile(row int64, name string) error {
	if _, err := tx.existing(row); err != nil {
		return err
	}
	return tx.exec(`UPDATE messages SET media_file = ? WHERE seq = ?`, name, seqOf(row))
}

func (tx *Tx) existing(row int64) (Message, error) {
	m, found, err := tx.MessageAt(row)
	if err == nil && !found {
		err = chat.NotFound.Errorf("the message was deleted or has disappeared")
	}
	return m, err
}

// rewrite replaces the content of old with that of m.
func (tx *Tx) rewrite(old, m Message) error {
	if old.Text != "" {
		tx.scrub()
	}
	if old.media().File != m.media().File {
		tx.dropFile(old)
	}
	err := tx.exec(`UPDATE messages SET (`+contentColumns+`) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE seq = ?`,
		append(m.content(), seqOf(old.Row))...)
	if err != nil {
		return err
	}
	if err := tx.unindex(old.Row, tokensOf(old)); err != nil {
		return err
	}
	return tx.index(old.Row, tokensOf(m))
}

// Delete removes d.Target, if d comes from its author or from an admin of its
// group, and returns what was removed. A deletion that arrives before its
// message reports false, and keeps that message out.
func (tx *Tx) Delete(d chat.Message) (Message, bool, error) {
	in, sender, err := tx.UpsertParties(d)
	if err != nil {
		return Message{}, false, err
	}
	return tx.delete(in, sender, d.Target)
}

// Has reports whether a chat has a message with this id, even one that has expired.
func (tx *Tx) Has(in Key, id string) (bool, error) {
	_, found, err := tx.one(scalar[int64], `SELECT 1 FROM messages WHERE chat = ? AND digest = ? AND id = ?`, in, digest(id), packID(id))
	return found, err
}

func (tx *Tx) delete(in, by Peer, id string) (Message, bool, error) {
	m, found, err := tx.messageBy(in.Key, by.Key, id)
	if err != nil {
		return Message{}, false, err
	}
	author := by.Key
	if !found {
		admin, _, err := tx.one(scalar[bool], `SELECT admin FROM members WHERE chat = ? AND member = ?`, in.Key, by.Key)
		if err != nil {
			return Message{}, false, err
		}
		if admin {
			if m, found, err = tx.Message(in.Key, id); err != nil {
				return Message{}, false, err
			}
			author = m.SenderKey // 0, which is anyone, if it has not arrived
		}
	}
	err = tx.noteDeletion(in.Key, author, id)
	if err != nil || !found {
		return Message{}, false, err
	}
	err = tx.remove(m)
	return m, err == nil, err
}

// Expire removes disappearing messages whose time has come. A long backlog takes
// several calls.
func (tx *Tx) Expire(now time.Time) error {
	due, err := tx.all(scanMessage, selectMessages+`WHERE m.expires <= ? ORDER BY m.expires LIMIT +?`, now.Unix(), expireBatch)
	if err != nil {
		return err
	}
	if err := tx.dropCopies(`copy_until <= ?`, millis(now)); err != nil {
		return err
	}
	return tx.remove(due...)
}

// Erase removes all of a chat's messages, reminders and drafts for later. The newest
// message is noted, so that the phone can be asked for them again.
func (tx *Tx) Erase(chatKey Key) error {
	newest, err := tx.eraseThrough(chatKey, math.MaxInt64)
	if err != nil {
		return err
	}
	if newest.Row != 0 {
		if err := tx.noteAnchor(chatKey, newest.ID, newest.Time, newest.FromMe); err != nil {
			return err
		}
	}
	tx.scrub()
	err = tx.exec(`DELETE FROM reminders WHERE chat = ?1 OR id IN (SELECT reminder FROM later WHERE recipient = ?1)`, chatKey)
	if err != nil {
		return err
	}
	if err := tx.eraseUnverified(`chat = ?`, chatKey); err != nil {
		return err
	}
	return tx.dropCopies(`chat = ?`, chatKey) // also of what was never archived
}

// eraseThrough removes a chat's messages up to a time in seconds, and returns the
// newest of them.
func (tx *Tx) eraseThrough(chatKey Key, last int64) (newest Message, err error) {
	// A secure delete rewrites a page of the index for each token. For a long
	// chat it is quicker to mark them all and rewrite the index once.
	_, long, err := tx.one(scalar[int64], `SELECT 1 FROM messages WHERE chat = ? AND time <= ? LIMIT 1 OFFSET ?`, chatKey, last, eraseBatch)
	if err != nil {
		return newest, err
	}
	if long {
		if err := tx.exec(`INSERT INTO search (search, rank) VALUES ('secure-delete', 0)`); err != nil {
			return newest, err
		}
	}
	for {
		batch, err := tx.all(scanMessage, selectMessages+`WHERE m.chat = ? AND m.time <= ? ORDER BY m.time, m.seq LIMIT +?`, chatKey, last, eraseBatch)
		if err != nil {
			return newest, err
		}
		if len(batch) == 0 {
			break
		}
		if err := tx.purge(batch); err != nil {
			return newest, err
		}
		newest = batch[len(batch)-1]
	}
	if long {
		if err := tx.exec(`INSERT INTO search (search) VALUES ('optimize')`); err != nil {
			return newest, err
		}
		if err := tx.exec(`INSERT INTO search (search, rank) VALUES ('secure-delete', 1)`); err != nil {
			return newest, err
		}
	}
	// What is left is newer than all that went, and the unread ones are the newest.
	return newest, tx.exec(`UPDATE peers SET unread = min(unread, (SELECT count(*) FROM messages WHERE chat = ?1)),
		last_row = iif(EXISTS (SELECT 1 FROM messages WHERE chat = ?1), last_row, 0) WHERE id = ?1`, chatKey)
}

// remove purges messages and corrects what their chats say about them.
func (tx *Tx) remove(messages ...Message) error {
	slices.SortFunc(messages, func(a, b Message) int { return cmp.Compare(a.Row, b.Row) })
	if err := tx.purge(messages); err != nil {
		return err
	}
	// Newest first, so that each is judged against a count without the later ones.
	for _, m := range slices.Backward(messages) {
		in, err := tx.Peer(m.ChatKey)
		if err != nil {
			return err
		}
		later, err := tx.CountSince(in.Key, m.Row, math.MaxInt64, in.Unread)
		if err != nil {
			return err
		}
		if !m.FromMe && later < in.Unread {
			in.Unread--
		}
		err = tx.exec(`UPDATE peers SET unread = ?1, last_row = coalesce(
			(SELECT `+rowOfMessage+` FROM messages m WHERE chat = ?2 ORDER BY time DESC, seq DESC LIMIT 1), 0) WHERE id = ?2`, in.Unread, in.Key)
		if err != nil {
			return err
		}
	}
	return nil
}

// purge takes messages, oldest first, out of the table, the index and the log, with
// their files and what replies have kept of them.
func (tx *Tx) purge(messages []Message) error {
	for _, m := range messages {
		tx.scrub()
		if err := tx.exec(`DELETE FROM messages WHERE seq = ?`, seqOf(m.Row)); err != nil {
			return err
		}
		tx.dropFile(m)
		if m.Ours {
			if err := tx.forgetSent(m.ID); err != nil {
				return err
			}
		}
	}
	for _, m := range messages {
		if err := tx.unindex(m.Row, tokensOf(m)); err != nil {
			return err
		}
	}
	for _, m := range messages {
		if err := tx.dropQuotes(`q.id = ? AND q.author = ? AND m.chat = ?`, m.ID, m.SenderKey, m.ChatKey); err != nil {
			return err
		}
	}
	return nil
}

// dropFile has m's downloaded attachment removed once the transaction commits.
func (tx *Tx) dropFile(m Message) {
	if name, remove := m.media().File, tx.store.removeFile; name != "" && remove != nil {
		tx.OnCommit(func() { remove(name) })
	}
}
