package outbox

import (
	"fmt"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

// No conversation between people comes near these, and a loop between two
// programs reaches them at once.
const (
	perMinute = 60
	perHour   = 600
)

// CapText names the limits for people.
var CapText = fmt.Sprintf("%d messages a minute or %d an hour", perMinute, perHour)

// Room returns how many more messages the limits allow, given a count of those since
// a time. They are counted in the database, so a loop cannot outrun the limits by
// starting a new holder each time.
func Room(now time.Time, since func(time.Time) (int, error)) (int, error) {
	hour, err := since(now.Add(-time.Hour))
	if hour == 0 {
		return perMinute, err
	}
	minute, err := since(now.Add(-time.Minute))
	return min(perHour-hour, perMinute-minute), err
}

// checkCap refuses n more answers that a chat has no room for.
func checkCap(tx *store.Tx, to store.Peer, n int) error {
	room, err := Room(time.Now(), func(start time.Time) (int, error) { return tx.AnswersSince(to.Key, start) })
	if err == nil && n > room {
		return &CapError{To: to}
	}
	return err
}

// WarnOfCap tells the admins that a chat has reached the cap.
func (o *Outbox) WarnOfCap(tx *store.Tx, to store.Peer) error {
	return o.Warn(tx, "cap "+string(to.Address.JID), time.Now().Add(-time.Hour), fmt.Sprintf(
		"Claude has reached the cap of %s to %s, and further ones are refused for now. Is it talking to another bot?", CapText, markup.Line(to.Label(), 60)))
}

// A CapError is Post's refusal of a letter that would pass its chat's cap.
type CapError struct{ To store.Peer }

func (e *CapError) Error() string { return e.Unwrap().Error() }

// Unwrap gives the error its code.
func (e *CapError) Unwrap() error {
	return chat.Unavailable.Errorf("not sent: %s has reached its cap of %s, which is there to stop loops with other bots. "+
		"Stop answering this chat for now", e.To.Address, CapText)
}
