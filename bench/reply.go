package main

import (
	"time"

	"whatsapp-channel/internal/watest"
)

// replies stays under a chat's cap of 60 a minute.
const replies = 50

// reply compares a reply with one by the first release, which is built from git history.
func reply(t watest.TB) {
	var now, first []time.Duration
	for range rounds {
		now = append(now, timeReplies(t, start(t))...)
		first = append(first, timeReplies(t, start(t, watest.Released(t)))...)
	}
	heading("", "Now", "First release", "Ratio")
	times("`reply` to WhatsApp's acknowledgement", median(now), median(first))
}

func timeReplies(t watest.TB, w *watest.World) (took []time.Duration) {
	claude := listening(t, w)
	defer claude.Close()
	time.Sleep(settling) // an access.json that has just been written is read again for each decision
	for range replies {
		time.Sleep(pause)
		took = append(took, timed(func() {
			claude.Call("reply", watest.Args{"chat_id": watest.AdminNumber, "text": "**Done.** All tests pass."})
		}))
	}
	return took
}
