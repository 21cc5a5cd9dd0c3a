package outbox

import (
	"fmt"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

// A Notice tells a chat why it has had no answer.
type Notice struct {
	Plain string // for a chat with guests
	Cause string // for admins
	// Urgent has the admins get the cause even if the chat itself can be told.
	Urgent bool
	// Borrowed are words of someone's message in it, which are sent but not kept.
	Borrowed []string
}

// Tell gives a chat a notice: with its cause if only admins read there, else plain.
// What may not show in the chat itself goes to the admins.
func (o *Outbox) Tell(tx *store.Tx, in store.Peer, n Notice) error {
	o.log.Info("told why there is no answer", "chat", in.Address)
	audience, err := o.Audience(tx, in)
	switch shows := o.gate.Policy().ShowsSigns(in.Address); {
	case err != nil:
		return err
	case audience == access.Admins:
		return o.Say(tx, in, store.Detail, n.Cause, n.Borrowed...)
	case shows:
		if err := o.Say(tx, in, store.Notice, n.Plain, n.Borrowed...); err != nil || !n.Urgent {
			return err
		}
	}
	return o.TellAdmins(tx, fmt.Sprintf("About the chat with %s: %s", markup.Line(in.Label(), 60), n.Cause), n.Borrowed...)
}

// TellGuests gives a chat with guests a plain notice, if it may show there. Admins
// need none, since they have the prompt that it is about.
func (o *Outbox) TellGuests(tx *store.Tx, in store.Peer, text string) error {
	if audience, err := o.Audience(tx, in); audience == access.Admins || !o.gate.Policy().ShowsSigns(in.Address) || err != nil {
		return err
	}
	return o.Say(tx, in, store.Notice, text)
}
