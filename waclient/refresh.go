package waclient

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"sync"

	"go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/store"
)

// A refresher answers companion_reg_refresh. After a scan, WhatsApp may retire
// the secret in the QR code and wait for a scan of the same code with a new one.
// whatsmeow ignores that notice and raises no event for it, so it is caught on
// its way to the debug log. This file can go when whatsmeow handles it.
type refresher struct {
	device   *store.Device
	happened chan struct{}

	mu      sync.Mutex
	secret  string // as it stands in a code; empty until the first refresh
	settled bool   // another step has taken the secret over
}

func newRefresher(device *store.Device) *refresher {
	return &refresher{device: device, happened: make(chan struct{}, 1)}
}

// see is called with each stanza before whatsmeow handles it, so the secret has
// changed before anything that follows is checked against it.
func (r *refresher) see(stanza *binary.Node) {
	if stanza.Tag != "notification" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch stanza.Attrs["type"] {
	case "link_code_companion_reg", "passkey_prologue_request":
		r.settled = true
	case "companion_reg_refresh":
		if r.settled {
			return
		}
		secret := make([]byte, len(r.device.AdvSecretKey))
		rand.Read(secret)
		r.device.AdvSecretKey, r.secret = secret, base64.StdEncoding.EncodeToString(secret)
		signal(r.happened)
	}
}

// apply puts the current secret into a code, whose fields are the reference, two
// keys, the secret and the kind of client.
func (r *refresher) apply(code string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.secret == "" {
		return code
	}
	fields := strings.Split(code, ",")
	fields[len(fields)-2] = r.secret
	return strings.Join(fields, ",")
}
