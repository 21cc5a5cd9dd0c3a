package outbox

import (
	"fmt"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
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

// checkCap refuses n more answers that a chat has no room for. It counts in the
// outbox itself, so a loop cannot outrun it by starting a new holder each time.
func checkCap(tx *store.Tx, to store.Peer, n int) error {
	for span, most := range map[time.Duration]int{time.Minute: perMinute, time.Hour: perHour} {
		posted, err := tx.AnswersSince(to.Key, time.Now().Add(-span))
		if err != nil {
			return err
		} else if posted+n > most {
			return &CapError{To: to}
		}
	}
	return nil
}

// A Cap sets the same limits on what comes in. The zero Cap is ready for use, by
// one goroutine at a time.
type Cap struct {
	times map[store.Key][]time.Time
}

// Reached reports whether a chat has no room for another message.
func (c *Cap) Reached(in store.Key, now time.Time) bool {
	times := c.times[in]
	return len(since(times, now.Add(-time.Minute))) >= perMinute || len(since(times, now.Add(-time.Hour))) >= perHour
}

// Count counts one message.
func (c *Cap) Count(in store.Key, now time.Time) {
	if c.times == nil {
		c.times = map[store.Key][]time.Time{}
	}
	c.times[in] = append(since(c.times[in], now.Add(-time.Hour)), now)
}

func since(times []time.Time, start time.Time) []time.Time {
	i, _ := slices.BinarySearchFunc(times, start, time.Time.Compare)
	return times[i:]
}

// A CapError is Post's refusal of a letter that would pass its chat's cap.
type CapError struct{ To store.Peer }

func (e *CapError) Error() string { return e.Unwrap().Error() }

// Unwrap gives the error its code.
func (e *CapError) Unwrap() error {
	return chat.Unavailable.Errorf("not sent: %s has reached its cap of %s, which is there to stop loops with other bots. "+
		"Stop answering this chat for now", e.To.Address, CapText)
}
