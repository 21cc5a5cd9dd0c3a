package store

import (
	"time"

	"whatsapp-channel/internal/chat"
)

// A Purpose says why something is sent, and so which right it needs when its
// turn comes.
type Purpose string

// The purposes of a send. Package outbox has the table of who may hear each.
const (
	Reply       Purpose = "reply"    // the words of a model with tools
	Files       Purpose = "mirrored" // the same with files, or a question for admins
	GuestAnswer Purpose = "answer"   // words that can hold no secret: those of the agent's thread for guests
	Approved    Purpose = "approved" // an admin said yes to these very bytes
	AsOwner     Purpose = "as owner" // and to their going as the owner's own
	Notice      Purpose = "notice"   // from this program, with no detail
	Progress    Purpose = "progress" // what a turn is doing
	AwayLine    Purpose = "away"     // how a turn begun at the desk has ended
	Detail      Purpose = "detail"   // causes, errors, warnings and reminders
	Private     Purpose = "private"  // prompts and answers to commands, which may hold a code
)

// A Send is one message in the outbox.
type Send struct {
	ID        int64 // in order of posting
	Chat      Key
	MessageID string // the same on every attempt
	Purpose   Purpose
	Session   string         // whose words they are
	Prompt    int64          // the question that it asks
	People    []chat.Address // who was in the chat when an admin was shown it, if that is known
	Content   *chat.Outgoing // nil once it has gone or failed
	Failure   *chat.Error
	PostedAt  time.Time
	Received  bool // a phone that it was for has it
}

const selectSends = `SELECT id, chat, message_id, purpose, session, prompt, content, failure, posted_at, people, received FROM outbox `

func scanSend(s scanner) (m Send, err error) {
	err = s.Scan(&m.ID, &m.Chat, &m.MessageID, &m.Purpose, &m.Session, &m.Prompt,
		asJSON{&m.Content}, asJSON{&m.Failure}, (*millis)(&m.PostedAt), asJSON{&m.People}, &m.Received)
	return m, err
}

// Post puts a message at the end of its chat's line.
func (tx *Tx) Post(m Send) error {
	return tx.exec(`INSERT INTO outbox (chat, message_id, purpose, session, prompt, content, posted_at, people)
		VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 'null'))`,
		m.Chat, m.MessageID, m.Purpose, m.Session, m.Prompt, asJSON{m.Content}, millis(time.Now()), asJSON{m.People})
}

// Send finds a message that this program posted.
func (tx *Tx) Send(messageID string) (Send, bool, error) {
	return tx.one(scanSend, selectSends+`WHERE message_id = ?`, messageID)
}

// NextSend returns the first waiting message of a chat.
func (tx *Tx) NextSend(to Key) (Send, bool, error) {
	return tx.one(scanSend, selectSends+`WHERE content IS NOT NULL AND chat = ? ORDER BY id LIMIT 1`, to)
}

// UnsentChats returns the chats with a waiting message.
func (tx *Tx) UnsentChats() ([]Key, error) {
	return tx.all(scalar[Key], `SELECT DISTINCT chat FROM outbox WHERE content IS NOT NULL`)
}

// AnswersSince counts the answers that were posted to a chat from this time on.
func (tx *Tx) AnswersSince(to Key, start time.Time) (int, error) {
	n, _, err := tx.one(scalar[int], `SELECT count(*) FROM outbox
		WHERE purpose IN ('reply', 'mirrored', 'answer') AND chat = ? AND posted_at >= ?`, to, millis(start))
	return n, err
}

// PromptSends returns the messages that ask a question, in order.
func (tx *Tx) PromptSends(prompt int64) ([]Send, error) {
	return tx.all(scanSend, selectSends+`WHERE prompt > 0 AND prompt = ? ORDER BY id`, prompt)
}

// FinishSend takes a message out of its line: sent, if failure is nil.
func (tx *Tx) FinishSend(id int64, failure *chat.Error) error {
	return tx.exec(`UPDATE outbox SET content = NULL, failure = nullif(?1, 'null'), sent_at = iif(?1 = 'null', ?2, NULL) WHERE id = ?3`,
		asJSON{failure}, millis(time.Now()), id)
}

// SpooledFiles returns the paths that a waiting message, an open prompt or a draft for later needs.
func (tx *Tx) SpooledFiles() ([]string, error) {
	return tx.all(scalar[string], `
		SELECT atom FROM outbox, json_tree(content) WHERE content IS NOT NULL AND key = 'path' AND type = 'text'
		UNION
		SELECT atom FROM prompts, json_tree(subject) WHERE outcome = '' AND key = 'path' AND type = 'text'
		UNION
		SELECT atom FROM later, json_tree(draft) WHERE key = 'path' AND type = 'text'`)
}

// KeepCopy keeps a send as it went, for a phone that cannot decrypt it. The copy
// goes at the given time, or with the archived message whose text it holds.
func (tx *Tx) KeepCopy(id int64, sent []byte, of string, until time.Time) error {
	return tx.exec(`UPDATE outbox SET copy = ?, copy_of = ?, copy_until = ? WHERE id = ?`, sent, of, millis(until), id)
}

// Copy returns what KeepCopy has of a send, or nil.
func (tx *Tx) Copy(id int64) ([]byte, error) {
	sent, _, err := tx.one(scalar[[]byte], `SELECT copy FROM outbox WHERE id = ? AND copy IS NOT NULL`, id)
	return sent, err
}

// dropCopies drops the copies that fit a condition.
func (tx *Tx) dropCopies(condition string, args ...any) error {
	n, err := tx.change(`UPDATE outbox SET copy = NULL WHERE copy IS NOT NULL AND `+condition, args...)
	if n > 0 {
		tx.scrub()
	}
	return err
}

// forgetSent takes the words of one of our messages out of the queues: its copies,
// and if it asked a question that has ended, that and its answer.
func (tx *Tx) forgetSent(messageID string) error {
	if err := tx.dropCopies(`copy_of = ?`, messageID); err != nil {
		return err
	}
	return tx.exec(`UPDATE prompts SET title = '', answer = '' WHERE outcome != ''
		AND id = (SELECT prompt FROM outbox WHERE message_id = ?)`, messageID)
}
