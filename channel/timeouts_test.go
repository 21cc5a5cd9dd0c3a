package channel

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A pipeListener accepts connections in memory, where a fake clock can time them.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestAClientThatStallsIsDroppedAndALongCallIsNot(t *testing.T) {
	const post, longCall = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n", 2 * time.Hour
	for name, c := range map[string]struct {
		sends    string
		readsIn  time.Duration
		answered bool
	}{
		"silent":                       {},
		"half the headers":             {sends: post[:20]},
		"half the body":                {sends: post + "{"},
		"never takes the answer":       {sends: post + "{}", readsIn: longCall + 2*writeTime},
		"waits long, and then is idle": {sends: post + "{}", answered: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				listener := make(pipeListener)
				call := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if _, err := io.ReadAll(r.Body); err != nil {
						return
					}
					select {
					case <-time.After(longCall):
						fmt.Fprint(w, "a message")
					case <-r.Context().Done():
					}
				})
				go func() { _ = serveWeb(ctx, listener, call) }()
				client, server := net.Pipe()
				defer client.Close()
				listener <- server
				fmt.Fprint(client, c.sends)
				<-time.After(c.readsIn)
				_ = client.SetReadDeadline(time.Now().Add(2 * longCall)) // it may be closed already
				got, err := io.ReadAll(client)
				if err != nil || strings.Contains(string(got), "a message") != c.answered {
					t.Errorf("the client read %q, and then %v", got, err)
				}
			})
		})
	}
}
