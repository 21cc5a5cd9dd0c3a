package holder

import (
	"errors"

	"whatsapp-channel/internal/ops"
)

// ErrHeld means that another process is connected to WhatsApp.
var ErrHeld = errors.New("another process is connected to WhatsApp")

// Hold makes this process the holder until Close, and returns what the holder runs on.
func (n *Node) Hold() (ops.Env, error) {
	took, err := n.tryToHold()
	if err != nil {
		return ops.Env{}, err
	}
	if !took {
		return ops.Env{}, ErrHeld
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.server.env, nil
}
