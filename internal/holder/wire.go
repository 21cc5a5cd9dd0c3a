package holder

import (
	"encoding/json"
	"net"
	"sync"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/session"
)

// protocol changes whenever a frame or an operation changes its meaning. Programs
// of different versions share a link as long as it is the same.
const protocol = 2

// beatEvery is how often a holder that is at work for a client says so.
const beatEvery = time.Second

// A frame is one line of JSON on the socket. The first in each direction is a
// greeting, whose Protocol and PID every version must keep.
type frame struct {
	Protocol int              `json:"protocol,omitempty"`
	PID      int              `json:"pid,omitempty"`
	Profile  *session.Profile `json:"profile,omitempty"` // the session to attach
	Caller   hub.Caller       `json:"caller,omitzero"`   // who makes the calls that follow
	Cursor   session.Cursor   `json:"cursor,omitzero"`

	Call     string          `json:"call,omitempty"`
	Op       string          `json:"op,omitempty"`
	Shown    int64           `json:"shown,omitempty"`
	Args     json.RawMessage `json:"args,omitempty"`
	Withdraw bool            `json:"withdraw,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    *chat.Error     `json:"error,omitempty"`

	Event *session.Event `json:"event,omitempty"`
	Wrote int64          `json:"wrote,omitempty"`

	Busy   bool `json:"busy,omitempty"`   // the holder is well, and has not answered yet
	Reopen bool `json:"reopen,omitempty"` // the holder goes because it has lost its files
}

// A wire is one end of a connection. One goroutine may read, and any may write.
type wire struct {
	net.Conn
	in  *json.Decoder
	mu  sync.Mutex
	out *json.Encoder
}

func newWire(conn net.Conn) *wire {
	w := &wire{Conn: conn, in: json.NewDecoder(conn), out: json.NewEncoder(conn)}
	w.out.SetEscapeHTML(false)
	return w
}

func (w *wire) receive() (f frame, err error) {
	err = w.in.Decode(&f)
	return f, err
}

// whileBusy runs work, and tells the other end for as long as that takes. So a call
// that waits for a person can be told from one to a process that is suspended.
func (w *wire) whileBusy(work func()) {
	done := make(chan struct{})
	defer close(done)
	defer time.AfterFunc(beatEvery, func() {
		for {
			w.send(frame{Busy: true})
			select {
			case <-done:
				return
			case <-time.After(beatEvery):
			}
		}
	}).Stop()
	work()
}

// send needs no error: a connection that cannot be written to soon fails its reader too.
func (w *wire) send(f frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.out.Encode(f)
}
