package holder

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// idleAfter is how long the holder must have been quiet to count as idle.
	idleAfter = 2 * time.Second
	// quietBytes is more than the hub's clock allocates in that time.
	quietBytes = 256 << 10
)

// returnMemory hands back to the system, when work dies down, what that work
// left behind. The holder idles for days, and the runtime would keep it for
// minutes and some of it for good.
func returnMemory(ctx context.Context) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before uint64
	for worked := false; ; {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		busy := now-before > quietBytes
		if worked && !busy {
			debug.FreeOSMemory()
		}
		before, worked = now, busy
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleAfter):
		}
	}
}
