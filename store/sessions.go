package store

import (
	"time"

	"whatsapp-channel/internal/chat"
)

// SaveSession keeps a session's state, as JSON, for the next holder.
func (tx *Tx) SaveSession(id string, state any) error {
	return tx.exec(`INSERT OR REPLACE INTO sessions (id, state) VALUES (?, ?)`, id, asJSON{state})
}

// DropSession forgets a session that has ended.
func (tx *Tx) DropSession(id string) error {
	return tx.exec(`DELETE FROM sessions WHERE id = ?`, id)
}

// Sessions returns the states that the last holder saved.
func (tx *Tx) Sessions[State any]() ([]State, error) {
	return tx.all(func(s scanner) (state State, err error) {
		err = s.Scan(asJSON{&state})
		return state, err
	}, `SELECT state FROM sessions`)
}

// A Route is what decides where a chat's messages go, and what the chat has
// been told about it.
type Route struct {
	Chat    Key
	Project string // the folder chosen with /use
	Chosen  string // the session chosen there, which is preferred while it lasts
	Spoke   string // the session that last spoke here
	Label   string // the project that last spoke here
	LastRow int64  // the last group message that was for Claude

	// What the owner writes in the self-chat between these needs no @claude.
	OpenFrom, OpenUntil time.Time

	Told   string // the trouble that the chat knows of
	ToldAt time.Time
}

// Route returns a chat's route, which is empty at first.
func (tx *Tx) Route(in Key) (Route, error) {
	r, _, err := tx.one(func(s scanner) (r Route, err error) {
		err = s.Scan(&r.Project, &r.Chosen, &r.Spoke, &r.Label, &r.LastRow, &r.Told, (*millis)(&r.ToldAt),
			(*millis)(&r.OpenFrom), (*millis)(&r.OpenUntil))
		return r, err
	}, `SELECT project, chosen, spoke, label, last_row, told, told_at, open_from, open_until FROM routes WHERE chat = ?`, in)
	r.Chat = in
	return r, err
}

// SaveRoute stores a chat's route.
func (tx *Tx) SaveRoute(r Route) error {
	return tx.exec(`INSERT OR REPLACE INTO routes (chat, project, chosen, spoke, label, last_row, told, told_at, open_from, open_until)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		r.Chat, r.Project, r.Chosen, r.Spoke, r.Label, r.LastRow, r.Told, millis(r.ToldAt), millis(r.OpenFrom), millis(r.OpenUntil))
}

// Away says where work begun at the desk is brought. The zero Away is nowhere.
type Away struct {
	Chat  chat.Address
	Since time.Time
}

// Away returns what SetAway has stored.
func (tx *Tx) Away() (Away, error) {
	away, _, err := tx.one(func(s scanner) (a Away, err error) {
		err = s.Scan(&a.Chat.JID, &a.Chat.LID, (*millis)(&a.Since))
		return a, err
	}, `SELECT coalesce(jid, lid), coalesce(lid, ''), since FROM away JOIN peers ON id = chat`)
	return away, err
}

// SetAway stores the one chat that is away, or with 0 that none is.
func (tx *Tx) SetAway(in Key, since time.Time) error {
	if err := tx.exec(`DELETE FROM away`); err != nil || in == 0 {
		return err
	}
	return tx.exec(`INSERT INTO away (chat, since) VALUES (?, ?)`, in, millis(since))
}
