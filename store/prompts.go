package store

import (
	"encoding/json"
	"time"
)

// An Outcome is how a prompt ended.
type Outcome string

// The outcomes of a prompt.
const (
	Pending  Outcome = ""
	Allowed  Outcome = "allowed"
	Denied   Outcome = "denied"
	Answered Outcome = "answered" // a poll
	Closed   Outcome = "closed"   // without an answer from a phone
)

// An Offer is the most that an answer to a prompt can give.
type Offer string

// The offers. Each includes those before it.
const (
	OfferNo     Offer = "no"     // the phone cannot see all that a yes would allow
	OfferYes    Offer = "yes"    // once
	OfferAlways Offer = "always" // and the standing rule that the prompt showed
)

// A Prompt is a question to a phone.
type Prompt struct {
	ID        int64
	Kind      string
	Code      string          // what an admin types after yes or no; a poll has none
	Call      string          // the call that asked, so that its retry asks nothing
	OtherCall string          // the channel's, where a hook may wait for it too
	Session   string          // the session that asked
	Title     string          // one line, for lists
	Tail      string          // the last message's text without its closing line, while open
	Subject   json.RawMessage // what a yes sets in motion, while open
	Awaited   bool            // the call is still there to take the answer
	Offer     Offer
	Outcome   Outcome
	Answer    string // a poll's answer, the reason for a no, or why it was closed
	AskedAt   time.Time
	ExpiresAt time.Time // zero is never
}

const selectPrompts = `SELECT id, kind, code, coalesce(call, ''), coalesce(other_call, ''), session, title, tail, subject, awaited,
	offer, outcome, answer, asked_at, expires_at FROM prompts `

func scanPrompt(s scanner) (p Prompt, err error) {
	err = s.Scan(&p.ID, &p.Kind, &p.Code, &p.Call, &p.OtherCall, &p.Session, &p.Title, &p.Tail, asJSON{&p.Subject}, &p.Awaited,
		&p.Offer, &p.Outcome, &p.Answer, (*millis)(&p.AskedAt), (*millis)(&p.ExpiresAt))
	return p, err
}

// AddPrompt stores an open prompt and returns its id.
func (tx *Tx) AddPrompt(p Prompt) (int64, error) {
	return tx.insert(`INSERT INTO prompts (kind, code, call, session, title, tail, subject, awaited, outcome, answer,
		asked_at, expires_at, offer, other_call) VALUES (?, ?, nullif(?, ''), ?, ?, ?, ?, ?, '', '', ?, ?, ?, nullif(?, ''))`,
		p.Kind, p.Code, p.Call, p.Session, p.Title, p.Tail, asJSON{p.Subject}, p.Awaited, millis(p.AskedAt), millis(p.ExpiresAt), p.Offer, p.OtherCall)
}

// Prompt finds a prompt by its id.
func (tx *Tx) Prompt(id int64) (Prompt, bool, error) {
	return tx.one(scanPrompt, selectPrompts+`WHERE id = ?`, id)
}

// PromptByCall finds the prompt that a call asked.
func (tx *Tx) PromptByCall(call string) (Prompt, bool, error) {
	return tx.one(scanPrompt, selectPrompts+`WHERE call = ?1 OR other_call = ?1`, call)
}

// PromptByCode finds the prompt that had this code at the given time, or else the
// newest with it. Codes come round again, and an answer can be slow to arrive.
func (tx *Tx) PromptByCode(code string, at time.Time) (Prompt, bool, error) {
	return tx.one(scanPrompt, selectPrompts+`WHERE code = ? ORDER BY asked_at <= ? DESC, id DESC LIMIT 1`, code, millis(at))
}

// OpenPrompts returns the prompts that wait for an answer, oldest first.
func (tx *Tx) OpenPrompts() ([]Prompt, error) {
	return tx.all(scanPrompt, selectPrompts+`WHERE outcome = '' ORDER BY id`)
}

// OpenCodes returns the codes of those prompts.
func (tx *Tx) OpenCodes() (map[string]bool, error) {
	codes, err := tx.all(scalar[string], `SELECT code FROM prompts WHERE outcome = '' AND code != ''`)
	set := map[string]bool{}
	for _, code := range codes {
		set[code] = true
	}
	return set, err
}

// EndPrompt records a prompt's outcome and drops what it showed.
func (tx *Tx) EndPrompt(id int64, outcome Outcome, answer string) error {
	return tx.exec(`UPDATE prompts SET outcome = ?, answer = ?, tail = '', subject = NULL WHERE id = ?`, outcome, answer, id)
}

// JoinPrompt records a second call that waits for a prompt.
func (tx *Tx) JoinPrompt(id int64, call string) error {
	return tx.exec(`UPDATE prompts SET other_call = ? WHERE id = ?`, call, id)
}

// Abandon records that no call waits for the prompt any more.
func (tx *Tx) Abandon(id int64) error {
	return tx.exec(`UPDATE prompts SET awaited = 0 WHERE id = ?`, id)
}

// ForgetCall lets the call that asked a prompt ask again.
func (tx *Tx) ForgetCall(id int64) error {
	return tx.exec(`UPDATE prompts SET call = NULL, other_call = NULL WHERE id = ?`, id)
}
