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
	m, found, err := tx.one(func(s scanner) (m Message, err error) {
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

// quotesDeleted is the condition that the reply m has a quote q of a deleted message.
const quotesDeleted = `EXISTS (SELECT 1 FROM deletions d WHERE d.chat = m.chat AND d.id = m.reply_to AND coalesce(d.sender, q.author) = q.author)`

// dropQuotes removes each quote q, with its file, that fits a condition on it and its reply m.
func (tx *Tx) dropQuotes(condition string, args ...any) error {
	replies, err := tx.all(scanMessage, selectMessages+`WHERE m.seq IN
		(SELECT q.message FROM quotes q CROSS JOIN messages m ON m.seq = q.message WHERE `+condition+`)`, args...)
	if err != nil {
		return err
	}
	for _, old := range replies {
		tx.scrub()
		if err := tx.exec(`DELETE FROM quotes WHERE message = ?`, seqOf(old.Row)); err != nil {
			return err
		}
		if !old.HasQuotedFile() {
			continue
		}
		reply := old
		reply.Media = nil
		if err := tx.rewrite(old, reply); err != nil {
			return err
		}
	}
	return nil
}
