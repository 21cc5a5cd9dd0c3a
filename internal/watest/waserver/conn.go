package waserver

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	waBinary "go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/proto/waWa6"
	"go.mau.fi/whatsmeow/socket"
)

// closeGrace is the time between a last stanza and the close. whatsmeow misses
// a stanza that has the close right behind it.
const closeGrace = 500 * time.Millisecond

// A conn is one socket from the client: either a pairing or a login.
type conn struct {
	noiseKey []byte
	drop     context.CancelFunc
	wake     chan struct{}

	// Guarded by the server's mutex.
	unsent  []node
	ending  bool // its last stanza is on the way
	silent  bool
	active  bool // it has asked for deliveries
	pairing *pairing
}

func (c *conn) send(n node) {
	if c.silent || c.ending {
		return
	}
	c.unsent = append(c.unsent, n)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// end sends a last stanza and then closes.
func (c *conn) end(last node) {
	c.send(last)
	c.ending = true
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer ws.CloseNow() //nolint:errcheck // often closed already
	ws.SetReadLimit(socket.FrameMaxSize)
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, drop := context.WithCancel(r.Context())
	defer drop()

	noise := &noiseSocket{ws: ws}
	key, payload, err := noise.handshake(ctx)
	if err != nil {
		return
	}
	c := &conn{noiseKey: key, drop: drop, wake: make(chan struct{}, 1)}
	s.greet(c, payload)
	defer s.forget(c)
	writer.Go(func() { s.write(ctx, c, noise) })
	for {
		data, err := noise.read(ctx)
		if err == nil {
			data, err = waBinary.Unpack(data)
		}
		if err != nil {
			return
		}
		n, err := waBinary.Unmarshal(data)
		if err != nil {
			return
		}
		s.handle(c, *n)
	}
}

func (s *Server) write(ctx context.Context, c *conn, noise *noiseSocket) {
	defer c.drop()
	var grace <-chan time.Time
	for {
		select {
		case <-c.wake:
		case <-grace:
			return
		case <-ctx.Done():
			return
		}
		s.mu.Lock()
		batch, ending := c.unsent, c.ending
		c.unsent = nil
		s.mu.Unlock()
		for _, n := range batch {
			if noise.write(ctx, must(waBinary.Marshal(n))) != nil {
				return
			}
		}
		if ending {
			grace = time.After(closeGrace)
		}
	}
}

// greet starts a pairing, accepts a login or refuses.
func (s *Server) greet(c *conn, payload *waWa6.ClientPayload) {
	defer s.lock().unlock()
	s.conns[c] = true
	refuse := func(why attrs) {
		s.stats.RefusedLogins++
		c.end(el("failure", why))
	}
	d, ban := s.device, time.Until(s.faults.bannedUntil)
	switch {
	case s.faults.down:
		c.ending = true
		c.drop()
	case payload.GetUserAgent().GetAppVersion().GetTertiary() < s.faults.oldest:
		refuse(attrs{"reason": 405})
	case payload.DevicePairingData != nil:
		s.offerCodes(c, payload.DevicePairingData)
	case d == nil || !bytes.Equal(c.noiseKey, d.noiseKey) ||
		payload.GetUsername() != d.owner.PN.UserInt() || payload.GetDevice() != uint32(d.lid.Device):
		refuse(attrs{"reason": 401})
	case ban > 0:
		refuse(attrs{"reason": 402, "code": 101, "expire": int((ban + time.Second - 1) / time.Second)})
	case s.faults.loginFailure != 0:
		refuse(attrs{"reason": s.faults.loginFailure})
	default:
		d.disconnect(replaced())
		d.conn = c
		s.stats.Logins++
		c.send(el("success", attrs{"t": s.clock().Unix(), "lid": d.lid}))
	}
}

func replaced() node { return el("stream:error", nil, el("conflict", attrs{"type": "replaced"})) }

func (s *Server) forget(c *conn) {
	defer s.lock().unlock()
	delete(s.conns, c)
	if d := s.device; d != nil && d.conn == c {
		d.detach()
	}
}

func (s *Server) handle(c *conn, n node) {
	defer s.lock().unlock()
	switch {
	case c.silent || c.ending:
	case c.pairing != nil:
		s.handlePairing(c, n)
	case n.Tag == "iq":
		s.handleIQ(c, n)
	case n.Tag == "message":
		s.handleMessage(c, n)
	case n.Tag == "receipt":
		s.handleReceipt(c, n)
	case n.Tag == "ack":
		s.acknowledge(attr(n, "class"), n)
	case n.Tag == "chatstate":
		s.handleTyping(n)
	case n.Tag == "presence" && jidAttr(n, "to").IsEmpty():
		s.device.owner.notice(Signal{Kind: attr(n, "type")})
	}
}
