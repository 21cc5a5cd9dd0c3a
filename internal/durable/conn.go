package durable

import (
	"io"
	"net"
	"sync"
	"time"
)

const (
	// mostHeld bounds the buffer. It has room for several hundred acknowledgements.
	mostHeld = 64 << 10
	// closeTime is how long Close gives the last bytes to get out.
	closeTime = 25 * time.Millisecond
)

// Hold returns conn with a Write that only appends to a buffer. A goroutine takes
// what has gathered, calls settle, and then writes it. If either fails, the buffer
// is dropped and the connection closed.
func Hold(conn io.ReadWriteCloser, settle func() error) io.ReadWriteCloser {
	c := &heldConn{ReadWriteCloser: conn, done: make(chan struct{})}
	c.changed.L = &c.mu
	go c.release(settle)
	return c
}

type heldConn struct {
	io.ReadWriteCloser
	done chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	held    []byte
	closed  bool
}

func (c *heldConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.held) >= mostHeld && !c.closed {
		c.changed.Wait()
	}
	if c.closed {
		return 0, net.ErrClosed
	}
	c.held = append(c.held, p...)
	c.changed.Broadcast()
	return len(p), nil
}

// take waits for bytes. It returns none only after the last.
func (c *heldConn) take() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.held) == 0 && !c.closed {
		c.changed.Wait()
	}
	taken := c.held
	c.held = nil
	c.changed.Broadcast()
	return taken
}

func (c *heldConn) release(settle func() error) {
	defer close(c.done)
	defer c.ReadWriteCloser.Close()
	defer c.refuseWrites()
	for {
		taken := c.take()
		if len(taken) == 0 || settle() != nil {
			return
		}
		if _, err := c.ReadWriteCloser.Write(taken); err != nil {
			return
		}
	}
}

func (c *heldConn) refuseWrites() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.changed.Broadcast()
}

func (c *heldConn) Close() error {
	c.refuseWrites()
	select {
	case <-c.done:
		return nil
	case <-time.After(closeTime):
		return c.ReadWriteCloser.Close()
	}
}
