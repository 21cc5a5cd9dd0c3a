package main

import (
	"fmt"
	"slices"
	"time"

	"whatsapp-channel/internal/watest"
)

// instantAgent is the least that passes for claude, and takes no time.
const instantAgent = `
case $1 in --version) echo "2.1.300 (Claude Code)"; exit;; esac
while read -r line; do
	case $line in *'"subtype":"initialize"'*) continue;; esac
	echo '{"type":"system","subtype":"init","session_id":"only"}'
	echo '{"type":"user","uuid":'"${line##*\"uuid\":}"
	echo '{"type":"result","result":"pong"}'
done`

// agent times a warm turn, from the phone to its answer on the phone. That is our
// share of a turn, plus the loopback server's and the phone's.
func agent(t watest.TB) {
	const chats, turns = 6, 50 // a chat's turns stay under its cap of 60 a minute
	w := start(t, watest.NoAccess())
	w.SetConfig(fmt.Sprintf(`{"agent": {"root": %q, "command": ["sh", "-c", %q, "claude"]}}`, w.Temp, instantAgent))
	w.Serve("--agent", "claude")
	var times []time.Duration
	for n := range chats {
		number := fmt.Sprint(15555551000 + n)
		phone := w.NewPhone(number, "Ben Bench")
		w.SetAccess(`{"selfChat": false, "allowFrom": ["+` + number + `"]}`)
		turn := func() {
			phone.Send("ping")
			phone.WaitFor("pong")
		}
		turn() // it starts the child
		for range turns {
			times = append(times, timed(turn))
		}
		phone.Send("/reset") // it closes the child, and so frees its place
		phone.WaitFor("starts afresh")
	}
	slices.Sort(times)
	heading("Agent that takes no time", "Median", "99th percentile")
	row("Warm turn, from the phone and back", ms(median(times)), ms(times[len(times)*99/100]))
}
