package store

import (
	"fmt"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
)

// A Stage is how far a delivery has come. Package delivery has the table of moves.
type Stage int

// The stages. The schema's indexes name the first five numbers, and the last two
// are stored as Pushed with a progress.
const (
	Parked Stage = iota // it arrived while all was halted, and has not been looked at
	Held                // too old, or partly done, so it needs an admin's yes
	Queued
	Pushed // handed to a session, which has not shown that it saw it
	Done
	Taken // the model has it
	Begun // and has begun a tool call that may change something
)

// IsHanded reports whether a session has the delivery, and has not answered it.
func (s Stage) IsHanded() bool { return s == Pushed || s > Done }

// A Delivery is one admitted message on its way to a session.
type Delivery struct {
	ID        int64 // in order of arrival
	Chat      Key
	Sender    Key
	MessageID string
	Target    string // the message that a change acts on
	Kind      chat.Kind
	Role      chat.Role
	Row       int64  // the archived message, or 0
	Text      string // what the archive does not have of it
	Skipped   int    // group messages before it that Claude was not shown

	NoReplyNeeded bool   // so it is done once written
	Prepared      bool   // its photo is downloaded, its voice transcribed
	MediaError    string // or why not

	SentAt   time.Time
	FreshAt  time.Time // SentAt, or when an admin released it
	MovedAt  time.Time // when it reached its Stage
	PushedAt time.Time

	Stage   Stage
	Session string // who has or had it; while Queued, the only one who may
	Seq     int64  // its place in that session's stream; 0 if the session fetched it
	Pushes  int    // completed writes, not counting the one at Seq
	Offered bool   // a session may have seen it
	Project string // the only folder whose sessions may have it
	Prompt  int64  // the question whether to release it
	SeenBy  string // the call whose result listed it
}

const deliveryColumns = `chat, sender, message_id, target, kind, role, row, text, skipped, no_reply, prepared,
	sent_at, fresh_at, moved_at, session, seq, pushes, offered, project, prompt, seen_by`

const selectDeliveries = `SELECT id, ` + deliveryColumns + `, iif(progress, 4 + progress, stage), pushed_at, media_error FROM deliveries `

// live lets SQLite use the partial index, whatever stage is bound.
const live = `WHERE stage < 4 AND stage = ? `

func scanDelivery(s scanner) (d Delivery, err error) {
	err = s.Scan(&d.ID, &d.Chat, &d.Sender, &d.MessageID, &d.Target, &d.Kind, &d.Role, &d.Row, &d.Text, &d.Skipped,
		&d.NoReplyNeeded, &d.Prepared, (*millis)(&d.SentAt), (*millis)(&d.FreshAt), (*millis)(&d.MovedAt),
		&d.Session, &d.Seq, &d.Pushes, &d.Offered, &d.Project, &d.Prompt, &d.SeenBy, &d.Stage, (*millis)(&d.PushedAt), &d.MediaError)
	return d, err
}

// Enqueue stores a new delivery, in place of any with the same message. It keeps
// the place in line of the one with its ID, if that has not been pushed yet.
func (tx *Tx) Enqueue(d Delivery) error {
	return tx.exec(`INSERT OR REPLACE INTO deliveries (id, `+deliveryColumns+`, stage)
		VALUES ((SELECT id FROM deliveries WHERE id = ? AND stage < 3),
			?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		d.ID, d.Chat, d.Sender, d.MessageID, d.Target, d.Kind, d.Role, d.Row, d.Text, d.Skipped, d.NoReplyNeeded, d.Prepared,
		millis(d.SentAt), millis(d.FreshAt), millis(d.MovedAt), d.Session, d.Seq, d.Pushes, d.Offered,
		d.Project, d.Prompt, d.SeenBy, d.Stage)
}

// Move records that d has reached a stage, with whatever else changed on the way.
func (tx *Tx) Move(d Delivery, to Stage, now time.Time) error {
	progress := max(0, to-Done)
	if progress > 0 {
		to = Pushed
	}
	return tx.exec(`UPDATE deliveries SET told = told AND stage = ?1, stage = ?1, progress = ?, moved_at = ?, fresh_at = ?, pushed_at = ?,
		role = ?, text = ?, session = ?, seq = ?, pushes = ?, offered = ?, project = ?, prompt = ?, seen_by = ? WHERE id = ?`,
		to, progress, millis(now), millis(d.FreshAt), millis(d.PushedAt),
		d.Role, d.Text, d.Session, d.Seq, d.Pushes, d.Offered, d.Project, d.Prompt, d.SeenBy, d.ID)
}

// Prepared records that the work on a delivery's media is over, and how it failed.
func (tx *Tx) Prepared(id int64, failure string) error {
	return tx.exec(`UPDATE deliveries SET prepared = 1, media_error = ? WHERE id = ? AND stage < 4`, failure, id)
}

// Delivery finds the delivery of a message, at any stage.
func (tx *Tx) Delivery(in, sender Key, messageID, target string) (Delivery, bool, error) {
	return tx.one(scanDelivery, selectDeliveries+`WHERE message_id = ? AND sender = ? AND chat = ? AND target = ?`,
		messageID, sender, in, target)
}

// A Line selects some of the deliveries in one chat.
type Line struct {
	Stage        Stage
	Chat         Key
	After        int64  // only later ids
	Session      string // only this session's
	NoGuests     bool
	NeedingReply bool
	Limit        int
}

// Line returns a chat's deliveries at one stage, oldest first.
func (tx *Tx) Line(l Line) ([]Delivery, error) {
	return tx.all(scanDelivery, selectDeliveries+live+`AND chat = ? AND id > ? AND ? IN ('', session)
		AND NOT (? AND role = 'guest') AND NOT (? AND no_reply) ORDER BY id LIMIT +?`,
		l.Stage, l.Chat, l.After, l.Session, l.NoGuests, l.NeedingReply, l.Limit)
}

// ChatsAt returns the chats with a delivery at this stage. It hops from chat to
// chat in the index, so a long queue costs no more than a short one.
func (tx *Tx) ChatsAt(stage Stage) ([]Key, error) {
	return tx.all(scalar[Key], `WITH RECURSIVE hop(chat) AS (
			SELECT min(chat) FROM deliveries WHERE stage < 4 AND stage = ?1
			UNION ALL
			SELECT (SELECT min(chat) FROM deliveries WHERE stage < 4 AND stage = ?1 AND chat > hop.chat)
			FROM hop WHERE chat IS NOT NULL)
		SELECT chat FROM hop WHERE chat IS NOT NULL`, stage)
}

// untold selects the deliveries whose chat has had no notice since they reached a stage.
const untold = `INDEXED BY deliveries_untold ` + live + `AND NOT told AND NOT no_reply `

// FirstUntold returns a chat's oldest queued delivery that no notice has covered.
func (tx *Tx) FirstUntold(in Key) (Delivery, bool, error) {
	return tx.one(scanDelivery, selectDeliveries+untold+`AND chat = ? ORDER BY id LIMIT 1`, Queued, in)
}

// UntoldPushes returns the oldest deliveries that no notice has covered, and that
// no turn has taken since a session was handed them before this time.
func (tx *Tx) UntoldPushes(session string, before time.Time) ([]Delivery, error) {
	return tx.all(scanDelivery, selectDeliveries+untold+`AND NOT progress AND session = ? AND moved_at < ? LIMIT 256`,
		Pushed, session, millis(before))
}

// MarkTold records that a notice covers the deliveries that are stuck as d is: in
// its chat, at its stage, and if pushed, with its session.
func (tx *Tx) MarkTold(d Delivery) error {
	return tx.exec(`UPDATE deliveries INDEXED BY deliveries_untold SET told = 1 `+live+
		`AND NOT told AND NOT no_reply AND chat = ? AND (stage != 3 OR session = ?)`, d.Stage, d.Chat, d.Session)
}

// Parked returns the oldest deliveries that have not been looked at.
func (tx *Tx) Parked(limit int) ([]Delivery, error) {
	return tx.all(scanDelivery, selectDeliveries+`INDEXED BY deliveries_live `+live+`ORDER BY id LIMIT +?`, Parked, limit)
}

// HandedTo returns what a session has been handed and has not answered, oldest first.
func (tx *Tx) HandedTo(session string) ([]Delivery, error) {
	return tx.all(scanDelivery, selectDeliveries+`INDEXED BY deliveries_live `+live+`AND session = ? ORDER BY id`, Pushed, session)
}

// SeenBy returns the deliveries that one call's result listed.
func (tx *Tx) SeenBy(in Key, call string) ([]Delivery, error) {
	return tx.all(scanDelivery, selectDeliveries+`INDEXED BY deliveries_listed WHERE seen_by != '' AND chat = ? AND seen_by = ? ORDER BY id`, in, call)
}

// WrittenWithoutReply returns the deliveries that need no reply, and that a session
// has written, up to seq.
func (tx *Tx) WrittenWithoutReply(session string, seq int64) ([]Delivery, error) {
	return tx.all(scanDelivery, selectDeliveries+`WHERE stage = 3 AND no_reply AND session = ? AND seq <= ?`, session, seq)
}

// PushedAs finds the delivery that a session was handed under a message's id, at any stage.
func (tx *Tx) PushedAs(session, messageID string) (Delivery, bool, error) {
	return tx.one(scanDelivery, selectDeliveries+`WHERE message_id = ? AND session = ? AND stage >= 3`, messageID, session)
}

// GuestPushesSince counts the guests' messages that were pushed from a chat from this time on.
func (tx *Tx) GuestPushesSince(in Key, start time.Time) (int, error) {
	n, _, err := tx.one(scalar[int], `SELECT count(*) FROM deliveries INDEXED BY deliveries_guests
		WHERE role = 'guest' AND pushed_at > 0 AND NOT no_reply AND chat = ? AND pushed_at >= ?`, in, millis(start))
	return n, err
}

// HeldFor returns the held deliveries that a prompt asks about, or with 0 those that none does.
func (tx *Tx) HeldFor(prompt int64) ([]Delivery, error) {
	return tx.all(scanDelivery, selectDeliveries+`INDEXED BY deliveries_live `+live+`AND prompt = ? ORDER BY id`, Held, prompt)
}

// AskedAbout ties the latter to a prompt: those that a session has had, or the others.
func (tx *Tx) AskedAbout(prompt int64, offered bool) error {
	return tx.exec(`UPDATE deliveries SET prompt = ? `+live+`AND prompt = 0 AND offered = ?`, prompt, Held, offered)
}

// openPrompts selects the ids of the prompts that wait for an answer.
const openPrompts = `(SELECT id FROM prompts WHERE outcome = '')`

// Unreleased returns the deliveries that are still held though their prompt has ended.
func (tx *Tx) Unreleased() ([]Delivery, error) {
	return tx.all(scanDelivery, selectDeliveries+`INDEXED BY deliveries_live `+live+`AND prompt > 0 AND prompt NOT IN `+openPrompts, Held)
}

// LastDelivery returns the id of the newest delivery.
func (tx *Tx) LastDelivery() (int64, error) {
	id, _, err := tx.one(scalar[int64], `SELECT coalesce(max(id), 0) FROM deliveries`)
	return id, err
}

// A Backlog counts what has not reached its end.
type Backlog struct {
	Queued     int `json:"queued"`
	Held       int `json:"held"`
	Unanswered int `json:"unanswered"`
	Unsent     int `json:"unsent"`
}

func (b Backlog) String() string {
	var parts []string
	add := func(count int, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", what))
		}
	}
	add(b.Queued, "waiting for Claude")
	add(b.Held, "waiting for your yes")
	add(b.Unanswered, "not answered yet")
	add(b.Unsent, "waiting to be sent")
	if parts == nil {
		return "none waiting"
	}
	return strings.Join(parts, ", ")
}

// Backlog counts the queues in both directions.
func (tx *Tx) Backlog() (Backlog, error) {
	b, _, err := tx.one(func(s scanner) (b Backlog, err error) {
		err = s.Scan(&b.Queued, &b.Held, &b.Unanswered, &b.Unsent)
		return b, err
	}, `SELECT count(*) FILTER (WHERE stage IN (0, 2)), count(*) FILTER (WHERE stage = 1),
		count(*) FILTER (WHERE stage = 3), (SELECT count(*) FROM outbox WHERE content IS NOT NULL)
		FROM deliveries WHERE stage < 4`)
	return b, err
}

// Prune forgets what was finished before this time. The sends of an open prompt
// stay, since they show who may answer it.
func (tx *Tx) Prune(before time.Time) error {
	for _, query := range []string{
		`DELETE FROM deliveries WHERE stage = 4 AND moved_at < ?`,
		`DELETE FROM outbox WHERE content IS NULL AND posted_at < ? AND prompt NOT IN ` + openPrompts,
		`DELETE FROM prompts WHERE outcome != '' AND asked_at < ?`,
		`DELETE FROM refusals WHERE at < ?`,
		`DELETE FROM warnings WHERE at < ?`,
	} {
		if err := tx.exec(query, millis(before)); err != nil {
			return err
		}
	}
	return nil
}
