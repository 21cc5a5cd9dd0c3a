package e2e

import (
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
)

func TestRemindersAreSetListedAndCancelled(t *testing.T) {
	w := start(t)
	w.Setenv("TZ", "UTC")
	claude := w.Session(t)
	now := time.Now().UTC()
	remind := func(text, due, repeat string) watest.Args {
		return watest.Args{"text": text, "due_at": due, "repeat": repeat}
	}
	nextWeek := now.AddDate(0, 0, 7).Format(time.DateOnly)
	wantIn(t, claude.Call("create_reminder", remind("Bins out", nextWeek, "weekly")), "Reminder 1", "09:00", "weekly")
	wantError(t, claude, "INVALID", "create_reminder", remind("Too late", "2020-01-01T09:00:00Z", ""))
	wantError(t, claude, "INVALID", "create_reminder", remind("Too often", nextWeek, "hourly"))
	wantError(t, claude, "INVALID", "create_reminder", remind(" ", nextWeek, ""))
	wantError(t, claude, "NOT_ALLOWED", "create_reminder", watest.Args{"text": "Hi", "due_at": nextWeek, "chat_id": watest.GuestNumber})
	claude.Call("create_reminder", remind("Call **Ada**", now.Format(time.RFC3339), ""))
	claude.Kill()

	claude = w.Session(t)
	w.Admin.WaitFor("⏰ Call *Ada*")
	w.Guest.Send("/reminders cancel 1")
	wantNext(t, claude, "/reminders cancel 1")
	w.Admin.Send("/reminders")
	list := w.Admin.Next().Text
	wantIn(t, list, "#1 ", "weekly: Bins out")
	wantNotIn(t, list, "Ada")
	w.Admin.Send("/reminders cancel 1")
	wantIn(t, w.Admin.Next().Text, "Reminder 1 is cancelled.")
	w.Admin.Send("/reminders")
	wantIn(t, w.Admin.Next().Text, "There are no reminders.")
}
