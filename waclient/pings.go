package waclient

import (
	"sync"
	"time"

	"go.mau.fi/whatsmeow"
)

// maxLatePings in a row, with nothing heard between them, mean that the socket is
// dead and not just behind an upload.
const maxLatePings = 3

// latePings excuses the pings that an upload holds up by filling the line.
type latePings struct {
	mu         sync.Mutex
	uploads    int
	lastUpload time.Time // when it ended
	late       int       // since anything was last heard
}

func (p *latePings) beginUpload() (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.uploads++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.uploads--
		p.lastUpload = time.Now()
	}
}

// heard notes that a stanza has come, if only the answer to an earlier ping.
func (p *latePings) heard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.late = 0
}

// excuse counts a late ping, and reports whether the connection may stay.
func (p *latePings) excuse() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.late++
	behindUpload := p.uploads > 0 || time.Since(p.lastUpload) < whatsmeow.KeepAliveResponseDeadline
	return behindUpload && p.late < maxLatePings
}
