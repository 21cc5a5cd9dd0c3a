package holder

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallWaitsForAsLongAsTheHolderIsAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		conn, holder := &connection{wire: newWire(near), lost: make(chan struct{})}, newWire(far)
		go new(Client).listen(conn)
		go func() {
			call := must(holder.receive())
			holder.whileBusy(func() { time.Sleep(time.Hour) })
			holder.send(frame{Call: call.Call})
		}()
		if _, err := conn.call(t.Context(), frame{Call: "an hour's wait"}); err != nil {
			t.Fatal(err)
		}
		// From here on the holder does not even read.
		if _, err := conn.call(t.Context(), frame{Call: "unheard"}); err == nil || !strings.Contains(err.Error(), "suspended") {
			t.Errorf("the call ends with %v", err)
		}
	})
}
