package waclient

import (
	"sync"
	"time"

	"go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
)

// peerPatience outlasts a wait for a busy database. It bounds the hold on a
// receipt whose message whatsmeow never shows us.
const peerPatience = 15 * time.Second

// peerReceipts holds back the receipts for what the account's phone sends to this
// device alone: notices of history, and its copies of messages that we could not
// read. whatsmeow sends those receipts from a goroutine that it starts before it
// calls the handler, and has no setting for that. But it logs each stanza before
// it writes it, so that is where the receipt waits. If storing fails, the
// connection has ended by the time it goes on, and it is never written.
type peerReceipts struct {
	mu      sync.Mutex
	handled map[string]chan struct{} // by message id; a connection sees only a few
}

// gate returns the channel that is closed once a message has been handled. It needs mu.
func (p *peerReceipts) gate(id string) chan struct{} {
	if p.handled == nil {
		p.handled = map[string]chan struct{}{}
	}
	if p.handled[id] == nil {
		p.handled[id] = make(chan struct{})
	}
	return p.handled[id]
}

// release lets the receipt for a handled message go, if it is of that kind.
func (p *peerReceipts) release(e *events.Message) {
	if e.Info.Category != "peer" && e.Info.Type != string(types.ReceiptTypePeerMsg) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	gate := p.gate(e.Info.ID)
	select {
	case <-gate:
	default:
		close(gate)
	}
}

func (c *connection) holdPeerReceipt(stanza *binary.Node) {
	// Only what goes out has no sender.
	if stanza.Tag != "receipt" || stanza.Attrs["type"] != string(types.ReceiptTypePeerMsg) || stanza.Attrs["from"] != nil {
		return
	}
	id, _ := stanza.Attrs["id"].(string)
	c.peers.mu.Lock()
	handled := c.peers.gate(id)
	c.peers.mu.Unlock()
	select {
	case <-handled:
	case <-c.ctx.Done():
	case <-time.After(peerPatience):
	}
}
