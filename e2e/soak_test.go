package e2e

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
)

var soakMessages = flag.Int("soak", 1000, "how many messages TestSoak sends")

const (
	// soakBurst is as many messages as one reply marks seen.
	soakBurst = 20
	// soakReplies for each chat stay under the cap on sends.
	soakReplies = 50
	soakSamples = 10
)

type vitals struct{ memoryKiB, goroutines, threads, descriptors int }

// measure reads a process from outside, but for its goroutines, which only the
// test build's own socket can tell.
func measure(t *testing.T, pid int, socket string) (v vitals) {
	t.Helper()
	check := func(_ int, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	conn, err := net.Dial("unix", socket)
	check(0, err)
	defer conn.Close()
	check(fmt.Fscan(conn, &v.goroutines))
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(0, err)
	for field, value := range map[string]*int{"RssAnon:": &v.memoryKiB, "Threads:": &v.threads} {
		_, rest, _ := strings.Cut(string(status), field)
		check(fmt.Sscan(rest, value))
	}
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	check(0, err)
	v.descriptors = len(open)
	return v
}

// TestSoak has one process take messages, answer them, reconnect and serve passing
// sessions, and compares its last measure with the one at three tenths, by when
// its caches are full.
func TestSoak(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	bursts := *soakMessages / soakBurst / soakSamples
	w, phones := manyAdmins(t, bursts*soakSamples/soakReplies+1)
	w.Server.Retain(1000)
	socket := filepath.Join(w.Temp, "vitals")
	claude := attached(t, w, watest.WithEnv(watest.VitalsVariable+"="+socket))

	var samples []vitals
	for sent := 0; len(samples) < soakSamples; {
		w.Server.Drop()
		for range 3 {
			attached(t, w, watest.Headless()).Close()
		}
		for range bursts {
			phone := phones[sent/soakBurst%len(phones)]
			for i := range soakBurst {
				phone.Send(fmt.Sprint("message number ", sent+i))
			}
			var last watest.Event
			for range soakBurst {
				last = wantNext(t, claude, fmt.Sprint("message number ", sent))
				sent++
			}
			claude.Reply(last, "noted")
		}
		w.WaitAcked()
		samples = append(samples, measure(t, claude.Pid(), socket))
		t.Logf("%6d messages: %+v", sent, samples[len(samples)-1])
	}
	wantIn(t, claude.Call("get_status", nil), "Messages: none waiting")

	// The margins are less than one leak for each reconnection or passing session
	// would add, and a page cache that is still filling in a short run.
	warm, end := samples[2], samples[soakSamples-1]
	if end.memoryKiB > warm.memoryKiB*5/4+4096 || end.goroutines > warm.goroutines+6 ||
		end.threads > warm.threads+6 || end.descriptors > warm.descriptors+6 {
		t.Errorf("it grew from %+v to %+v", warm, end)
	}
}
