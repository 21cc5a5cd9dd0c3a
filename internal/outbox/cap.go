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

// A Cap counts each chat's messages in the last minute and hour. The zero Cap is
// ready for use, by one goroutine at a time.
type Cap struct {
	times map[store.Key][]time.Time
}

// Fits reports whether a chat has room for n more messages.
func (c *Cap) Fits(in store.Key, n int, now time.Time) bool {
	times := c.times[in]
	return len(since(times, now.Add(-time.Minute)))+n <= perMinute && len(since(times, now.Add(-time.Hour)))+n <= perHour
}

// Take counts n messages if they fit.
func (c *Cap) Take(in store.Key, n int, now time.Time) bool {
	if !c.Fits(in, n, now) {
		return false
	}
	if c.times == nil {
		c.times = map[store.Key][]time.Time{}
	}
	c.times[in] = append(since(c.times[in], now.Add(-time.Hour)), slices.Repeat([]time.Time{now}, n)...)
	return true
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
