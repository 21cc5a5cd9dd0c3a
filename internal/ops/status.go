package ops

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

// Status is the state of the link, the sessions and the queues.
type Status struct {
	chat.LinkStatus
	Holder   int              `json:"holder,omitempty"` // the process that holds the link
	Sessions []session.Status `json:"sessions"`
	Backlog  store.Backlog    `json:"backlog"`
	Prompts  int              `json:"openPrompts"`
	Halted   string           `json:"halted,omitempty"` // why nothing is pushed or sent
	Warnings []string         `json:"warnings,omitempty"`

	Unconfirmed []store.Unconfirmed `json:"unconfirmed,omitempty"` // recent sends without a phone's receipt
	Barred      []store.Bar         `json:"barred,omitempty"`
}

// GetStatus says where everything stands.
var GetStatus = define(Op{
	Name: "get_status", Place: Either, ReadOnly: true,
	Summary: "Show the state of the WhatsApp link, the sessions and the queues, with advice if something is wrong.",
}, func(c *call, _ None) (Status, error) {
	status := Status{Sessions: []session.Status{}, Warnings: c.policy.Warnings()}
	if c.Hub != nil {
		status.LinkStatus, status.Holder, status.Sessions = c.Link.Status(), os.Getpid(), c.Hub.Sessions(c.Session)
		if numbers := c.Hub.Numbers.Unconfirmed(); len(numbers) > 0 {
			status.Warnings = append(status.Warnings, fmt.Sprintf("WhatsApp could not be asked about %d of the numbers in access.json, such as %s. "+
				"Until it answers, they match only as typed", len(numbers), chat.AddressOf(numbers[0])))
		}
	} else {
		status.LinkStatus = waclient.ReadStatus(c.Dir)
	}
	if err := c.policy.Halted(); err != nil {
		status.Halted = chat.AsError(err).Message
	}
	if _, err := config.LoadSettings(c.Dir); err != nil {
		status.Warnings = append(status.Warnings, chat.AsError(err).Message)
	}
	err := c.DB.View(func(tx *store.Tx) (err error) {
		if status.Backlog, err = tx.Backlog(); err != nil {
			return err
		}
		if status.Unconfirmed, err = tx.UnconfirmedSends(time.Now().Add(-unconfirmedLife)); err != nil {
			return err
		}
		if status.Barred, err = tx.Bars(); err != nil {
			return err
		}
		open, err := tx.OpenPrompts()
		status.Prompts = len(open)
		return err
	})
	if c.Grant != nil { // the rest names folders, and chats that it may not read
		status = Status{LinkStatus: status.LinkStatus, Sessions: []session.Status{}, Backlog: status.Backlog, Prompts: status.Prompts}
	}
	return status, err
})

// String is for a client, and names the state as JSON does.
func (s Status) String() string { return s.describe("Link: " + string(s.State)) }

// InWords is String for a person.
func (s Status) InWords() string {
	if s.Linked && s.Holder == 0 && s.Cause == "" {
		s.Advice = "Nothing is running, so messages wait at WhatsApp. To get them, run: " + claudecode.LaunchLine
		return s.describe("WhatsApp: linked")
	}
	return s.describe("WhatsApp: " + s.State.InWords())
}

func (s Status) describe(link string) string {
	var text strings.Builder
	line := func(when bool, format string, args ...any) {
		if when {
			fmt.Fprintf(&text, format+"\n", args...)
		}
	}
	if s.State == chat.Syncing {
		link += fmt.Sprintf(" (%d%% of history)", s.SyncPercent)
	}
	if s.Linked {
		link += ", as " + s.Account.String()
	}
	line(true, "%s", link)
	if !s.Linked {
		s.Advice = cmp.Or(s.Advice, chat.ErrNotLinked.Error())
	}
	line(s.Advice != "", "%s", s.Advice)
	line(!s.RetryAt.IsZero(), "Next attempt: %s", config.Local(s.RetryAt).Format(time.DateTime))
	line(time.Now().Before(s.Restricted), "No new chats can be started until %s (error 463).", config.Local(s.Restricted).Format(time.DateTime))
	for _, bar := range s.Barred {
		line(true, "No chat with %s can be started until %s, unless they write first (error 463).", bar.Chat, config.Local(bar.Until).Format(time.DateTime))
	}
	line(s.Linked && !s.PhoneSeen.IsZero(), "Phone last seen: %s", config.Local(s.PhoneSeen).Format(rowTime))
	line(s.Holder != 0, "Running as process %d", s.Holder)
	for _, one := range s.Sessions {
		if one.You {
			one.Name += " (this one)"
		}
		line(true, "Session %s %s", one.Name, one.InWords())
	}
	line(!s.Account.IsZero(), "Messages: %s", s.Backlog)
	line(s.Prompts > 0, "Questions that wait for an answer on the phone: %d", s.Prompts)
	for _, words := range s.receiptLines() {
		line(true, "%s", words)
	}
	line(s.Halted != "", "Stopped: %s", s.Halted)
	for _, warning := range s.Warnings {
		line(true, "Warning: %s", warning)
	}
	return strings.TrimSpace(text.String())
}

// Unlink logs the device out. The archive stays.
var Unlink = define(Op{Name: "unlink"}, func(c *call, _ None) (Text, error) {
	account := c.Link.Status().Account
	return Text("Unlinked from " + account.String() + ". The stored messages are kept."), c.Link.Logout(c.ctx)
})
