package waclient

import (
	"context"
	"strconv"
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestABatchThatIsNotStoredIsNotAcknowledged(t *testing.T) {
	s := linked(t)
	s.stop()
	s.ok(s.server.WaitOffline(s.ctx))
	const n, stuck = 3 * backlogBatch, longBacklog + 5
	for i := range n {
		must(s.ada.Send(strconv.Itoa(i)))
	}
	before(s, func(_ context.Context, m chat.Message) error {
		if m.Text != strconv.Itoa(stuck) {
			return nil
		}
		return errDiskFull
	})
	s.start()
	s.cause(chat.Storage)
	s.stop()
	s.ok(s.server.WaitOffline(s.ctx))
	s.equal(s.server.Stats().UnackedMessages >= n-stuck, true)
	must(s.bob.Send(strconv.Itoa(n)))

	before[chat.Message](s, nil)
	s.start()
	for want := 0; want <= n; {
		// The batch that failed comes again whole.
		if got := must(strconv.Atoi(s.next().Text)); got >= want {
			s.equal(got, want)
			want++
		}
	}
}
