package store

import "time"

// A Reminder is a text that goes to an admin's chat at a set time.
type Reminder struct {
	ID    int64
	Chat  Key
	Text  string
	DueAt time.Time
	Days  int  // between repeats; 0 is once
	Clock int  // the local time of day that it repeats at, in seconds
	Run   bool // the text is for Claude
}

const selectReminders = `SELECT id, chat, text, due_at, days, clock, run FROM reminders `

func scanReminder(s scanner) (r Reminder, err error) {
	err = s.Scan(&r.ID, &r.Chat, &r.Text, (*millis)(&r.DueAt), &r.Days, &r.Clock, &r.Run)
	return r, err
}

// AddReminder stores a reminder, once for each call, and returns it with its id.
func (tx *Tx) AddReminder(call string, r Reminder) (Reminder, error) {
	err := tx.exec(`INSERT OR IGNORE INTO reminders (call, chat, text, due_at, days, clock, run) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		call, r.Chat, r.Text, millis(r.DueAt), r.Days, r.Clock, r.Run)
	if err != nil {
		return r, err
	}
	r, _, err = tx.one(scanReminder, selectReminders+`WHERE call = ?`, call)
	return r, err
}

// Reminders returns all reminders, the next one first.
func (tx *Tx) Reminders() ([]Reminder, error) {
	return tx.all(scanReminder, selectReminders+`ORDER BY due_at`)
}

// DueReminders returns the reminders whose time has come, but for drafts: see DueLater.
func (tx *Tx) DueReminders(now time.Time) ([]Reminder, error) {
	return tx.all(scanReminder, selectReminders+`WHERE due_at <= ? AND id NOT IN (SELECT reminder FROM later) ORDER BY due_at`, millis(now))
}

// Postpone sets when a reminder is next due.
func (tx *Tx) Postpone(id int64, due time.Time) error {
	return tx.exec(`UPDATE reminders SET due_at = ? WHERE id = ?`, millis(due), id)
}

// DropReminder deletes a reminder and reports whether there was one.
func (tx *Tx) DropReminder(id int64) (bool, error) {
	n, err := tx.change(`DELETE FROM reminders WHERE id = ?`, id)
	return n > 0, err
}

// SaveTemplate stores a text under a name, in place of any before it.
func (tx *Tx) SaveTemplate(name, text string) error {
	return tx.exec(`INSERT OR REPLACE INTO templates (name, text) VALUES (?, ?)`, name, text)
}

// Template finds a saved text, ignoring the case of its name.
func (tx *Tx) Template(name string) (string, bool, error) {
	return tx.one(scalar[string], `SELECT text FROM templates WHERE name = ?`, name)
}

// Templates returns the names of the saved texts.
func (tx *Tx) Templates() ([]string, error) {
	return tx.all(scalar[string], `SELECT name FROM templates ORDER BY name`)
}
