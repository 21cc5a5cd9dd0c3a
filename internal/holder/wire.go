package holder

import (
	"encoding/json"
	"net"
	"sync"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/session"
)

// protocol changes whenever a frame or an operation changes its meaning. Programs
// of different versions share a link as long as it is the same.
const protocol = 2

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

// send needs no error: a connection that cannot be written to soon fails its reader too.
func (w *wire) send(f frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.out.Encode(f)
}
