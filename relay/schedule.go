package relay

import (
	"fmt"
	"time"

	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// Work is a text that is to be given to Claude at a set time.
type Work struct {
	Text  string    `json:"text"`
	DueAt time.Time `json:"dueAt"`
	Days  int       `json:"days,omitempty"` // between repeats
}

// ProposeWork puts work to the admin in whose name it would run. when says its times.
func (r *Relay) ProposeWork(tx *store.Tx, from Asker, admin store.Peer, work Work, when string) (store.Prompt, error) {
	from.In = admin.Address
	shown, whole := show([]passage{{text: work.Text}})
	body := fmt.Sprintf("%s wants Claude to be given this in your name, on %s.\n", from.Name, when)
	if whole != "" {
		body += "⚠️ This is only the start. The whole of it is in the document above.\n"
	}
	return r.Ask(tx, Question{
		Asker: from, Kind: Schedule, Heading: outbox.ScheduleHeading, Title: "scheduled work from " + from.Name,
		Body: body + shown, Document: whole, Subject: work, Life: proposalLife,
	})
}
