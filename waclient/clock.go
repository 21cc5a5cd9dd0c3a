package waclient

import (
	"time"

	"go.mau.fi/whatsmeow/binary"
)

// leastSkew is more than whole seconds and a slow network can account for.
const leastSkew = 4 * time.Second

// readClock compares the computer's clock with WhatsApp's, at each login. A clock
// that is set while connected brings on another login.
func (l *Link) readClock(stanza *binary.Node) {
	if stanza.Tag != "success" {
		return
	}
	theirs, ok := stanza.AttrGetter().GetUnixTime("t", false)
	if !ok || theirs.IsZero() {
		return
	}
	skew := time.Since(theirs).Truncate(time.Second)
	if skew.Abs() < leastSkew {
		skew = 0
	}
	l.skew.Store(int64(skew))
}

// Skew is how far the computer's clock was ahead of WhatsApp's at the last login.
func (l *Link) Skew() time.Duration { return time.Duration(l.skew.Load()) }

// Now is the time by WhatsApp's clock, which is what the archive's times are by.
func (l *Link) Now() time.Time { return time.Now().Add(-l.Skew()) }
