package store

import (
	"math"

	"whatsapp-channel/internal/chat"
)

// A chat's unread messages are the newest Peer.Unread of those that other people wrote.

// markRead leaves unread only what is later than the account has read. A receipt
// can arrive after messages that its reader has not seen.
func (tx *Tx) markRead(in Peer, r chat.Reading) error {
	if in.Unread == 0 {
		return nil
	}
	var through int64
	for _, id := range r.IDs {
		m, _, err := tx.Message(in.Key, id)
		if err != nil {
			return err
		}
		through = max(through, m.Row)
	}
	if through == 0 {
		through = rowOf(secondsOf(r.Through)+1, 0)
	}
	left, err := tx.CountSince(in.Key, through, 0, in.Unread)
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE peers SET unread = ? WHERE id = ?`, left, in.Key)
}

// Incoming returns the newest messages from other people after a bound, oldest first.
func (tx *Tx) Incoming(chatKey Key, after Bound, limit int) ([]Message, error) {
	low, _ := between(after, Bound{})
	return tx.newestWhere(` AND NOT m.flags & 1`, chatKey, low, math.MaxInt64, limit)
}

// CountAfter counts a chat's messages after a bound, up to limit. It reads the
// index alone, so one that has just expired may be among them.
func (tx *Tx) CountAfter(chatKey Key, after Bound, limit int) (int, error) {
	low, _ := between(after, Bound{})
	n, _, err := tx.one(scalar[int], `SELECT count(*) FROM
		(SELECT 1 FROM messages m WHERE m.chat = ? AND m.time >= ? AND `+rowOfMessage+` > ? LIMIT +?)`, chatKey, low>>seqBits, low, limit)
	return n, err
}

// maxMentions bounds the work of Mentions.
const maxMentions = 200

// A Mention is the place of a message that mentions someone.
type Mention struct {
	Chat Key
	JID  chat.JID // of the chat
	Row  int64
}

// Mentions returns where others have lately mentioned a person in groups, newest
// first. With unread, it looks only in groups that have unread messages.
func (tx *Tx) Mentions(of chat.Address, after Bound, unread bool) ([]Mention, error) {
	number, lid := of.JID.User(), of.JID.User()
	if of.LID != "" {
		lid = of.LID.User()
	}
	low, _ := between(after, Bound{})
	return tx.all(func(s scanner) (m Mention, err error) {
		err = s.Scan((*int64)(&m.Chat), (*string)(&m.JID), &m.Row)
		return m, err
	}, `SELECT m.chat, p.jid, found.row FROM (SELECT rowid AS row FROM search(?1) WHERE rowid > ?2 ORDER BY rowid DESC LIMIT +?3) found
		CROSS JOIN messages m ON m.seq = found.row & ((1 << 28) - 1) CROSS JOIN peers p ON p.id = m.chat
		WHERE `+isGroup+` AND (p.unread > 0 OR NOT ?4) AND NOT m.flags & 1 AND (instr(m.text, '@' || ?5) OR instr(m.text, '@' || ?6))
		ORDER BY found.row DESC`, anyOf(wordMark+number, wordMark+lid), low, maxMentions, unread, number, lid)
}
