package hub

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// maxReminders is more than anyone can keep track of on a phone.
const maxReminders = 200

// Remind sets a reminder that repeats after this many days, or with 0 never.
func (h *Hub) Remind(c Caller, to store.Peer, text string, due time.Time, days int) (r store.Reminder, err error) {
	hour, minute, second := due.Local().Clock()
	r = store.Reminder{Chat: to.Key, Text: text, DueAt: due, Days: days, Clock: (hour*60+minute)*60 + second}
	err = h.step(func(tx *store.Tx) error {
		if set, err := tx.Reminders(); err != nil {
			return err
		} else if len(set) >= maxReminders {
			return chat.Invalid.Errorf("there are already %d reminders. An admin can cancel some with /reminders", maxReminders)
		}
		r, err = tx.AddReminder(c.Call, r)
		return err
	})
	return r, err
}

func (h *Hub) sendReminders(tx *store.Tx) error {
	if h.policy.Halted() != nil {
		return nil
	}
	due, err := tx.DueReminders(h.now)
	if err != nil {
		return err
	}
	for _, r := range due {
		to, err := tx.Peer(r.Chat)
		if err != nil {
			return err
		}
		text := "⏰ " + markup.Format(r.Text)
		if h.now.Sub(r.DueAt) > late {
			text += "\n(This was due " + r.DueAt.Local().Format(dueFormat) + ".)"
		}
		if err := h.out.Say(tx, to, store.Detail, outbox.Disclaimed(text)); err != nil {
			return err
		}
		if r.Days > 0 {
			err = tx.Postpone(r.ID, nextDue(r, h.now, time.Local))
		} else {
			_, err = tx.DropReminder(r.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nextDue returns a reminder's first time after now. It counts in calendar days
// at a fixed time of day, so a change of the clocks does not move it.
func nextDue(r store.Reminder, now time.Time, zone *time.Location) time.Time {
	year, month, day := r.DueAt.In(zone).Date()
	for {
		day += r.Days
		if next := time.Date(year, month, day, 0, 0, r.Clock, 0, zone); next.After(now) {
			return next
		}
	}
}

const dueFormat = "Mon Jan 2 15:04"

// Schedule says when a reminder is due.
func Schedule(r store.Reminder) string {
	return r.DueAt.Local().Format(dueFormat+" MST") + map[int]string{1: ", daily", 7: ", weekly"}[r.Days]
}

func (h *Hub) manageReminders(tx *store.Tx, argument string) (string, error) {
	if argument != "" {
		number, cancel := strings.CutPrefix(strings.ToLower(argument), "cancel")
		id, err := strconv.ParseInt(strings.Trim(number, " #"), 10, 64)
		if !cancel || err != nil {
			return "To cancel one, send: /reminders cancel N", nil
		}
		if dropped, err := tx.DropReminder(id); !dropped {
			return fmt.Sprintf("There is no reminder %d.", id), err
		}
		return fmt.Sprintf("Reminder %d is cancelled.", id), nil
	}
	reminders, err := tx.Reminders()
	if len(reminders) == 0 {
		return "There are no reminders.", err
	}
	var lines []string
	for _, r := range reminders {
		lines = append(lines, fmt.Sprintf("#%d %s: %s", r.ID, Schedule(r), markup.Line(r.Text, 80)))
	}
	return strings.Join(lines, "\n") + "\nTo cancel one: /reminders cancel N", nil
}
