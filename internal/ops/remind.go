package ops

import (
	"fmt"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/worker"
	"whatsapp-channel/relay"
)

// RemindArgs are the arguments of Remind.
type RemindArgs struct {
	Text   string `json:"text" help:"What the reminder says"`
	DueAt  string `json:"due_at" help:"RFC 3339; without a zone it is local time, and a date alone is 09:00"`
	Repeat string `json:"repeat,omitempty" help:"daily or weekly; once if left out"`
	ChatID string `json:"chat_id,omitempty" help:"An admin's chat; the first admin's if left out"`
	Run    bool   `json:"run,omitempty" help:"Give the text to Claude as a task instead; needs the admin's yes"`
}

// Remind sets a reminder.
var Remind = define(Op{
	Name: "create_reminder", Right: AdminChat,
	Summary: "Send an admin a WhatsApp reminder at a set time, once, daily or weekly. They list and cancel them with /reminders.",
}, func(c *call, a RemindArgs) (Text, error) {
	if len(a.DueAt) == len(time.DateOnly) {
		a.DueAt += "T09:00" // nobody means midnight
	}
	due, ok := parseTime(a.DueAt)
	written, _ := parseTimeIn(a.DueAt, time.UTC)
	due = worker.FirstDue(due, written, config.Zone())
	days, known := map[string]int{"": 0, "once": 0, "daily": 1, "weekly": 7}[a.Repeat]
	switch now := time.Now(); {
	case !ok || due.Before(now.Add(-time.Minute)):
		return "", chat.Invalid.Errorf("due_at must be a time to come, in RFC 3339. It is now %s", config.Local(now).Format(time.RFC3339))
	case !known:
		return "", chat.Invalid.Errorf("repeat is daily or weekly, or left out")
	case !holdsText(a.Text, maxNote):
		return "", chat.Invalid.Errorf("text must be 1 to %d characters", maxNote)
	}
	if a.ChatID == "" {
		admins := c.policy.Admins()
		if len(admins) == 0 {
			return "", chat.NotAllowed.Errorf("there is no admin to remind. Run: whatsapp-channel access allow NUMBER --admin")
		}
		if err := c.authorise(AdminChat, string(admins[0].JID)); err != nil {
			return "", err
		}
	}
	if a.Run {
		work := relay.Work{Text: a.Text, DueAt: due, Days: days}
		return "The admin said yes, and the work is scheduled.", c.Hub.Schedule(c.ctx, c.Caller, c.chat, work)
	}
	r, err := c.Hub.Remind(c.Caller, c.chat, a.Text, due, days)
	return Text(fmt.Sprintf("Reminder %d is set for %s.", r.ID, worker.Schedule(r))), err
})
