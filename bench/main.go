// Bench times the built program against the loopback WhatsApp, through each of
// its interfaces, and prints the tables of docs/performance.md. It reads memory
// and CPU time from /proc, so it runs on Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/watest"
)

// patience is how long the slowest step may take on a slow machine.
const patience = time.Minute

var million = flag.Bool("million", false, "also time an archive and an import of 1,000,000 messages")

var parts = map[string]func(watest.TB){
	"core": core, "slow": slow, "reply": reply, "calls": calls, "hooks": hooks, "phone": phone,
	"agent": agent, "large": large, "archive": archive, "import": history,
}

func main() {
	only := flag.String("only", "core,slow,reply,calls,hooks,phone,agent,large,archive,import", "the parts to run")
	flag.Parse()
	_ = os.Setenv("CGO_ENABLED", "0") // build the program as it is released
	exit := 0
	for name := range strings.SplitSeq(*only, ",") {
		part := parts[name]
		if part == nil {
			fmt.Fprintf(os.Stderr, "there is no part %q. See: go run ./bench -h\n", name)
			os.Exit(2)
		}
		exit = max(exit, watest.Main(part))
	}
	os.Exit(exit)
}

func start(t watest.TB, opts ...watest.Option) *watest.World {
	w := watest.Start(t, opts...)
	w.Patience = patience
	return w
}

// listening returns a session that has had a first push, and so is under way.
func listening(t watest.TB, w *watest.World) *watest.Session {
	claude := w.Session(t)
	w.Admin.Send("ready?")
	claude.Reply(claude.WaitFor("ready?"), "ready")
	return claude
}

func check(t watest.TB, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func median[T time.Duration | float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// typical returns the median time of n runs.
func typical(n int, do func(i int)) time.Duration {
	times := make([]time.Duration, n)
	for i := range times {
		times[i] = timed(func() { do(i) })
	}
	return median(times)
}

func ms(d time.Duration) string {
	switch n := d.Seconds() * 1000; {
	case n < 2:
		return fmt.Sprintf("%.2f ms", n)
	case n < 100:
		return fmt.Sprintf("%.1f ms", n)
	case n < 1000:
		return fmt.Sprintf("%.0f ms", n)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func heading(cells ...string) {
	fmt.Println()
	row(cells...)
	row(slices.Repeat([]string{"---"}, len(cells))...)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
