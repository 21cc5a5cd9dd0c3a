package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"whatsapp-channel/internal/watest"
)

const (
	// rounds alternate the product and the baseline, so that both meet the same noise.
	rounds   = 5
	starts   = 5
	pings    = 200
	backlog  = 5000
	settling = 5 * time.Second
	// pause lets a process finish with one message before the next is timed.
	pause = 3 * time.Millisecond
)

// A contender is a program that prints the messages of its World.
type contender struct {
	w       *watest.World
	startUp func() time.Duration
	run     func() (pid int, await func(text string), kill func())

	starts, pings []time.Duration
	memory, rates []float64
	idle          []float64
}

// core compares the product with the baseline.
func core(t watest.TB) {
	both := []*contender{product(t), baseline(t)}
	for range rounds {
		for _, c := range both {
			c.measure(t)
		}
	}
	p, b := both[0], both[1]
	heading("", "whatsapp-channel", "Bare baseline", "Ratio")
	times("Start to `tools/list` (baseline: to connected)", median(p.starts), median(b.starts))
	numbers("Memory, linked and idle", "%.1f MiB", median(p.memory), median(b.memory))
	times("Phone to push, median", median(p.pings), median(b.pings))
	numbers("Backlog, messages a second", "%.0f", median(p.rates), median(b.rates))
	row("CPU when idle, of one core", fmt.Sprintf("%.2f%%", median(p.idle)), fmt.Sprintf("%.2f%%", median(b.idle)), "")
}

func ratio(a, b float64) string { return fmt.Sprintf("%.2f×", a/b) }

func times(name string, a, b time.Duration) { row(name, ms(a), ms(b), ratio(a.Seconds(), b.Seconds())) }

func numbers(name, format string, a, b float64) {
	row(name, fmt.Sprintf(format, a), fmt.Sprintf(format, b), ratio(a, b))
}

func (c *contender) measure(t watest.TB) {
	w := c.w
	for range starts {
		c.starts = append(c.starts, c.startUp())
	}

	pid, await, kill := c.run()
	w.Admin.Send("first")
	await("first")
	time.Sleep(settling)
	before := cpu(t, pid)
	time.Sleep(settling)
	c.idle = append(c.idle, 100*(cpu(t, pid)-before).Seconds()/settling.Seconds())
	c.memory = append(c.memory, memory(t, pid, "VmRSS"))
	c.timePings(pings, pause, await)
	w.WaitAcked()
	kill()
	w.WaitOffline()

	c.timeBacklog(backlog)
}

func (c *contender) timePings(n int, pause time.Duration, await func(string)) {
	for i := range n {
		text := fmt.Sprintf("ping %d.", i)
		c.pings = append(c.pings, timed(func() { c.w.Admin.Send(text); await(text) }))
		time.Sleep(pause)
	}
}

// timeBacklog times n messages, from the start of the process to the last push.
func (c *contender) timeBacklog(n int) {
	for i := range n {
		c.w.Admin.Send(fmt.Sprintf("This message waited while nothing was running. It is number %d.", i+1))
	}
	var await func(string)
	var kill func()
	took := timed(func() {
		_, await, kill = c.run()
		await(fmt.Sprintf("number %d.", n))
	})
	c.rates = append(c.rates, float64(n)/took.Seconds())
	c.w.WaitAcked()
	kill()
	c.w.WaitOffline()
}

func product(t watest.TB) *contender {
	c := &contender{}
	c.w = start(t)
	c.startUp = func() time.Duration { return toTools(t, c.w) }
	c.run = func() (int, func(string), func()) {
		claude := c.w.Session(t)
		var last watest.Event
		await := func(text string) { last = claude.WaitFor(text) }
		return claude.Pid(), await, func() {
			// Seen through a turn's end, so that the next run is not offered them again.
			claude.Hook("Stop", nil)
			claude.Hook("Stop", nil)
			claude.Reply(last, "done")
			claude.Close()
		}
	}
	return c
}

func baseline(t watest.TB) *contender {
	w := start(t)
	root, err := watest.Root()
	check(t, err)
	source, binary := filepath.Join(root, "bench", "baseline"), filepath.Join(w.Bin, "baseline")
	overlay, err := watest.Overlay(source)
	check(t, err)
	if out, err := exec.Command("go", "build", "-C", source, "-overlay", overlay, "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	c := &contender{w: w}
	c.run = func() (int, func(string), func()) {
		cmd := exec.Command(binary, w.Dir.Keys())
		cmd.Env = w.Env()
		p := spawn(t, cmd)
		return cmd.Process.Pid, p.await, p.kill
	}
	c.startUp = func() time.Duration {
		began := time.Now()
		_, await, kill := c.run()
		await("connected")
		defer w.WaitOffline()
		defer kill()
		return time.Since(began)
	}
	return c
}
