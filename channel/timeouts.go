package channel

import (
	"context"
	"net"
	"net/http"
	"time"
)

// Each limit is on the client alone. None runs while a call is at work, so
// wait_for_messages may take as long as it was asked to.
const (
	headTime    = 10 * time.Second // to send a request's headers
	requestTime = time.Minute      // to send all of it
	writeTime   = time.Minute      // to take each piece of the answer
	keepTime    = 2 * time.Minute  // to begin another request on the same connection
)

// maxHead bounds what a request can make the server hold before it has shown a token.
// It leaves room for the cookies of a proxy.
const maxHead = 32 << 10

// serveWeb answers requests until ctx ends, and hangs up on clients that stall.
func serveWeb(ctx context.Context, listener net.Listener, handler http.Handler) error {
	web := &http.Server{Handler: handler, ReadHeaderTimeout: headTime, ReadTimeout: requestTime, IdleTimeout: keepTime, MaxHeaderBytes: maxHead}
	defer context.AfterFunc(ctx, func() { web.Close() })()
	if err := web.Serve(timedListener{listener}); ctx.Err() == nil {
		return err
	}
	return nil
}

// A timedListener gives each write a deadline of its own. The server's WriteTimeout
// would count from the request.
type timedListener struct{ net.Listener }

func (l timedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return timedConn{conn}, nil
}

type timedConn struct{ net.Conn }

func (c timedConn) Write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTime)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// CloseWrite lets the server end a refused request without losing its answer.
func (c timedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
