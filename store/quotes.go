package store

import "whatsapp-channel/internal/chat"

// Quoted returns the message that a reply answers. If that has no Row, the archive
// lacks it, and all is as the reply's sender told it.
func (tx *Tx) Quoted(reply Message) (Message, bool, error) {
	if reply.ReplyTo == "" {
		return Message{}, false, nil
	}
	if m, found, err := tx.Message(reply.ChatKey, reply.ReplyTo); found || err != nil {
		return m, found, err
	}
	return tx.keptQuote(reply)
}

func (tx *Tx) keptQuote(reply Message) (Message, bool, error) {
	m, found, err := one(tx, func(s scanner) (m Message, err error) {
		err = s.Scan(&m.SenderKey, &m.FromMe, &m.Kind, &m.Text)
		return m, err
	}, `SELECT author, from_me, kind, text FROM quotes WHERE message = ?`, seqOf(reply.Row))
	if !found {
		return m, false, err
	}
	author, err := tx.Peer(m.SenderKey)
	m.ID, m.Time, m.Sender, m.SenderName = reply.ReplyTo, reply.Time, author.Address, author.Name
	m.Chat, m.ChatKey, m.ChatName = reply.Chat, reply.ChatKey, reply.ChatName
	return m, err == nil, err
}

// KeepQuote keeps a reply's account of what it answers, unless the archive has that
// message or knows that it was deleted. A reply in plain text takes the quoted file
// as its attachment. It returns the reply.
func (tx *Tx) KeepQuote(reply Message, quote chat.Message) (Message, error) {
	if has, err := tx.Has(reply.ChatKey, reply.ReplyTo); has || err != nil {
		return reply, err
	}
	author, err := tx.UpsertPeer(quote.Sender)
	if err != nil {
		return reply, err
	}
	quoted := reply
	quoted.ID, quoted.SenderKey = reply.ReplyTo, author.Key
	if deleted, err := tx.wasDeleted(quoted); deleted || err != nil {
		return reply, err
	}
	err = tx.exec(`INSERT OR IGNORE INTO quotes (message, id, author, from_me, kind, text) VALUES (?, ?, ?, ?, ?, ?)`,
		seqOf(reply.Row), reply.ReplyTo, author.Key, quote.FromMe, string(quote.Kind), quote.Text)
	if err != nil || quote.Media == nil || reply.Kind != chat.Text {
		return reply, err
	}
	old := reply
	reply.Media = quote.Media
	return reply, tx.rewrite(old, reply)
}

// HasQuotedFile reports whether m's attachment is that of the message that it quotes.
func (m Message) HasQuotedFile() bool { return m.Kind == chat.Text && m.Media != nil }

// DropQuotes removes what replies have kept of a message, if that has been deleted.
// It returns the names of their files in inbox/.
func (tx *Tx) DropQuotes(in Key, id string) (files []string, err error) {
	replies, err := all(tx, scanMessage, selectMessages+`WHERE m.seq IN (
		SELECT message FROM quotes q CROSS JOIN deletions d ON d.chat = ?1 AND d.id = ?3 AND coalesce(d.sender, q.author) = q.author
		WHERE q.id = ?2) AND +m.chat = ?1`, in, id, packID(id))
	if err != nil {
		return nil, err
	}
	for _, old := range replies {
		tx.scrub()
		if err := tx.exec(`DELETE FROM quotes WHERE message = ?`, seqOf(old.Row)); err != nil {
			return nil, err
		}
		if !old.HasQuotedFile() {
			continue
		}
		files = append(files, filesOf([]Message{old})...)
		reply := old
		reply.Media = nil
		if err := tx.rewrite(old, reply); err != nil {
			return nil, err
		}
	}
	return files, nil
}
