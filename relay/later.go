package relay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

// keepForLater stores a draft that was allowed in some chat before its time.
func (r *Relay) keepForLater(tx *store.Tx, in, to store.Peer, p store.Prompt, m Message) error {
	if quote := m.Parts[0].Target; quote != nil {
		quote.Text = "" // its author may delete it meanwhile
	}
	text := "To " + Identify(to) + ": " + cmp.Or(m.Parts[0].Text, "a file")
	id, err := tx.AddLater(fmt.Sprint("draft/", p.Code, "/", p.AskedAt.UnixMilli()), to.Key, store.Later{
		Reminder: store.Reminder{Chat: in.Key, Text: text, DueAt: m.SendAt}, Session: p.Session, Draft: config.Encode(m),
	})
	if err != nil {
		return err
	}
	return r.out.Say(tx, in, store.Private, fmt.Sprintf("It goes on %s, if this computer is on then. To cancel: /reminders cancel %d", config.Moment(m.SendAt), id))
}

// SendDue sends the drafts whose time has come. Call it only while they can go at once.
func (r *Relay) SendDue(tx *store.Tx, now time.Time) error {
	due, err := tx.DueLater(now)
	for _, later := range due {
		if err == nil {
			_, err = tx.DropReminder(later.Reminder.ID)
		}
		if err == nil {
			err = r.sendLater(tx, later, now)
		}
	}
	return err
}

// sendLater sends one, or asks again if its yes may not hold any more.
func (r *Relay) sendLater(tx *store.Tx, later store.Later, now time.Time) error {
	var m Message
	if err := json.Unmarshal(later.Draft, &m); err != nil {
		return err
	}
	to, err := tx.PeerAt(m.To)
	if err != nil {
		return err
	}
	if err := m.refreshQuote(tx, to); err != nil {
		return err
	}
	allowedIn, err := tx.Peer(later.Reminder.Chat)
	if err != nil {
		return err
	}
	switch audience, err := r.out.Audience(tx, allowedIn); {
	case err != nil:
		return err
	case audience != access.Admins:
		m.Why = "It was allowed in a chat that is not for admins alone any more."
	case now.Sub(m.SendAt) > proposalLife:
		m.Why = "It was to go on " + config.Moment(m.SendAt) + ", and could not."
	default:
		_, err = r.out.Post(tx, m.approved(to, later.Session))
		return err
	}
	m.SendAt = time.Time{}
	_, err = r.Propose(tx, Asker{Name: "Claude", Session: later.Session, In: allowedIn.Address}, m)
	return err
}
