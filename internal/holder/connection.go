package holder

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"whatsapp-channel/internal/chat"
)

// mostMissedBeats is how many make a holder silent. They are counted and not timed,
// so that a computer that wakes from sleep does not take its holder for suspended.
const mostMissedBeats = int(reachTime / beatEvery)

const silentHolder = "the process that is connected to WhatsApp does not answer. It may be suspended: resume or close it"

// errLost means that the holder went before it answered.
var errLost = errors.New("the process that was connected to WhatsApp has ended")

// A connection joins a client to one holder.
type connection struct {
	*wire
	calls sync.Map     // call id to the channel for its answer
	heard atomic.Int64 // frames of any kind
	lost  chan struct{}
}

func (conn *connection) isLost() bool {
	select {
	case <-conn.lost:
		return true
	default:
		return false
	}
}

// call waits for the answer for as long as the holder shows signs of life.
func (conn *connection) call(ctx context.Context, call frame) (frame, error) {
	answer := make(chan frame, 1)
	conn.calls.Store(call.Call, answer)
	defer conn.calls.Delete(call.Call)

	// A write to a holder that is suspended may block.
	sent := make(chan struct{})
	go func() {
		conn.send(call)
		close(sent)
	}()
	withdraw := func() {
		<-sent
		conn.send(frame{Call: call.Call, Withdraw: true})
	}

	beat := time.NewTicker(beatEvery)
	defer beat.Stop()
	heard, missed := conn.heard.Load(), 0
	for missed < mostMissedBeats {
		select {
		case f := <-answer:
			return f, nil
		case <-conn.lost:
			if len(answer) > 0 {
				return <-answer, nil
			}
			return frame{}, errLost
		case <-ctx.Done():
			go withdraw()
			return frame{}, ctx.Err()
		case <-beat.C:
			missed++
			if now := conn.heard.Load(); now != heard {
				heard, missed = now, 0
			}
		}
	}
	go withdraw()
	return frame{}, chat.Unavailable.Errorf(silentHolder + ". It may still carry out this call then")
}
