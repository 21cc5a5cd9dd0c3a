package main

import (
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/simdisk"
)

const (
	// slowSync is about what a hard disk or a memory card takes.
	slowSync    = 10 * time.Millisecond
	slowPings   = 30
	slowBacklog = 1000
)

// slow compares the product with the baseline on a disk whose syncs are slow.
func slow(t watest.TB) {
	p, b := product(t), baseline(t)
	for _, c := range []*contender{p, b} {
		c.w.Setenv(simdisk.Variable, simdisk.Disk{Delay: slowSync}.String())
		_, await, kill := c.run()
		c.timePings(slowPings, 4*slowSync, await)
		c.w.WaitAcked()
		kill()
		c.w.WaitOffline()
		c.timeBacklog(slowBacklog)
	}
	heading("With syncs of 10 ms", "whatsapp-channel", "Bare baseline", "Ratio")
	times("Phone to push, median", median(p.pings), median(b.pings))
	numbers("Backlog, messages a second", "%.0f", p.rates[0], b.rates[0])
}
