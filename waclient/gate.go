package waclient

import (
	"io"
	"net/http"

	"whatsapp-channel/internal/durable"
)

// A gatedTransport opens a WebSocket whose output waits for settle. whatsmeow goes
// on to the next stanza meanwhile, so a slow disk makes batches larger and not the
// link slower.
type gatedTransport struct {
	http.RoundTripper
	settle func() error
}

func (t gatedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if conn, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
		response.Body = durable.Hold(conn, t.settle)
	}
	return response, nil
}

// gateOutput puts the gate between the client and WhatsApp.
func (c *connection) gateOutput() {
	client := &http.Client{Transport: gatedTransport{http.DefaultTransport.(*http.Transport).Clone(), c.settle}}
	c.client.SetWebsocketHTTPClient(client)
	c.client.SetPreLoginHTTPClient(client)
}

// settle returns nil once all that has been taken in or encrypted so far is on disk.
func (c *connection) settle() error {
	c.backlog.gather(c.ctx)
	err := c.backlog.flush(c.ctx)
	if err == nil {
		err = c.link.gate.Sync()
	}
	if err != nil && c.ctx.Err() == nil {
		c.link.storageFailed(err)
	}
	return err
}
