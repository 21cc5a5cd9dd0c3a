package worker

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// maxReminders is more than anyone can keep track of on a phone.
const maxReminders = 200

// late is the delay from which a reminder says when it was due.
const late = time.Minute

// Reminders is the reminders within one transaction. The hub's clock sends them.
type Reminders struct {
	Tx  *store.Tx
	Out *outbox.Outbox
	Now time.Time
	Run func(store.Reminder, store.Peer) error // gives one's text to Claude
}

// Set sets a reminder that repeats after this many days, or with 0 never. It repeats
// at the time of day that due shows: see FirstDue.
func (rs Reminders) Set(call string, to store.Peer, text string, due time.Time, days int) (store.Reminder, error) {
	if err := rs.CheckRoom(); err != nil {
		return store.Reminder{}, err
	}
	return rs.Tx.AddReminder(call, store.Reminder{Chat: to.Key, Text: text, DueAt: due, Days: days, Clock: clockOf(due)})
}

// SetWork is Set for a text that an admin has agreed to have run. CheckRoom comes
// before they are asked.
func (rs Reminders) SetWork(call string, admin store.Peer, text string, due time.Time, days int) error {
	_, err := rs.Tx.AddReminder(call, store.Reminder{Chat: admin.Key, Text: text, DueAt: due, Days: days, Clock: clockOf(due), Run: true})
	return err
}

// CheckRoom fails if no more reminders can be set.
func (rs Reminders) CheckRoom() error {
	set, err := rs.Tx.Reminders()
	if len(set) >= maxReminders {
		return chat.Invalid.Errorf("there are already %d reminders. An admin can cancel some with /reminders", maxReminders)
	}
	return err
}

// SendDue sends those whose time has come.
func (rs Reminders) SendDue(policy *access.Policy) error {
	zone := config.Zone()
	if err := rs.followZone(zone); err != nil || policy.Halted() != nil {
		return err
	}
	due, err := rs.Tx.DueReminders(rs.Now)
	if err != nil {
		return err
	}
	for _, r := range due {
		if err := rs.send(r); err != nil {
			return err
		}
		if r.Days > 0 {
			err = rs.Tx.Postpone(r.ID, nextDue(r, rs.Now, zone))
		} else {
			_, err = rs.Tx.DropReminder(r.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (rs Reminders) send(r store.Reminder) error {
	to, err := rs.Tx.Peer(r.Chat)
	if err != nil {
		return err
	}
	if r.Run {
		return rs.Run(r, to)
	}
	text := "⏰ " + markup.Format(r.Text)
	if rs.Now.Sub(r.DueAt) > late {
		text += "\n(This was due " + config.Local(r.DueAt).Format(dueFormat) + ".)"
	}
	return rs.Out.Say(rs.Tx, to, store.Detail, outbox.Disclaimed(text))
}

// followZone keeps the reminders that repeat at their time of day, when the computer
// has moved to another zone. One that does not repeat keeps its moment.
func (rs Reminders) followZone(zone *time.Location) error {
	set, err := rs.Tx.Reminders()
	if err != nil {
		return err
	}
	for _, r := range set {
		if due := dueIn(r, zone); r.Days > 0 && !due.Equal(r.DueAt) {
			if err := rs.Tx.Postpone(r.ID, due); err != nil {
				return err
			}
		}
	}
	return nil
}

const dueFormat = "Mon Jan 2 15:04"

// Schedule says when a reminder is due.
func Schedule(r store.Reminder) string {
	return config.Moment(r.DueAt) + map[int]string{1: ", daily", 7: ", weekly"}[r.Days]
}

// Manage does /reminders.
func (rs Reminders) Manage(argument string) (string, error) {
	if argument != "" {
		number, cancel := strings.CutPrefix(strings.ToLower(argument), "cancel")
		id, err := strconv.ParseInt(strings.Trim(number, " #"), 10, 64)
		if !cancel || err != nil {
			return "To cancel one, send: /reminders cancel N", nil
		}
		dropped, err := rs.Tx.DropReminder(id)
		if err != nil {
			return "", err
		}
		if !dropped {
			return fmt.Sprintf("There is no reminder %d.", id), nil
		}
		return fmt.Sprintf("Reminder %d is cancelled.", id), nil
	}
	reminders, err := rs.Tx.Reminders()
	if len(reminders) == 0 {
		return "There are no reminders. To set one, ask Claude.", err
	}
	var lines []string
	for _, r := range reminders {
		when := Schedule(r)
		if r.Run {
			when += ", as a task for Claude"
		}
		lines = append(lines, fmt.Sprintf("#%d %s: %s", r.ID, when, markup.Line(r.Text, 80)))
	}
	return strings.Join(lines, "\n") + "\nTo cancel one: /reminders cancel N", nil
}
