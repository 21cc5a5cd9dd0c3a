package waclient

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/types"

	"whatsapp-channel/internal/chat"
)

// WhatsApp accepts a message that leaves out some of a chat's devices. whatsmeow
// notices two ways in which that happens, but only writes a warning. This file
// reads those warnings, so that the message can be sent once more.

const (
	otherDevicesWarning = "Server returned different participant list hash" // ours, WhatsApp's, the chat
	encryptionWarning   = "Failed to encrypt %s for %s"                     // the message, the device
	// firstMessagePatience is how long the first send waits for the phone's first message.
	firstMessagePatience = 5 * time.Second
)

// A gap is a reason to think that a message has missed a device.
type gap struct {
	hash   string    // of the chat's devices as WhatsApp has them, which is not as we do
	device types.JID // for which encryption failed
}

// gaps collects those of one send.
type gaps struct {
	mu    sync.Mutex
	found []gap
}

func (g *gaps) add(one gap) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.found = append(g.found, one)
}

func (g *gaps) all() []gap {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.found)
}

// noteGap gives a warning of whatsmeow's to the send that it is about, if any.
func (c *connection) noteGap(format string, args []any) {
	if len(args) != 3 {
		return
	}
	for id, value := range c.audiences.sending.Range {
		send := value.(permittedSend)
		switch {
		case strings.HasPrefix(format, otherDevicesWarning) && args[2] == send.destination:
			send.gaps.add(gap{hash: fmt.Sprint(args[1])})
		case strings.HasPrefix(format, encryptionWarning) && args[0] == id:
			device, _ := args[1].(types.JID)
			send.gaps.add(gap{device: device})
		}
	}
}

// sendToAll sends a message, and once more under the same id if it may have missed
// a device. Those that have it already show it once. A gap that outlasts a second
// send, such as a device that has no keys left, causes no more on this connection.
func (c *connection) sendToAll(ctx context.Context, m sending) (acceptance, error) {
	first, err := c.sendPermitted(ctx, m)
	isNew := func(g gap) bool {
		_, known := c.audiences.lastingGaps.Load(g)
		return !known
	}
	if err != nil || !slices.ContainsFunc(first.gaps, isNew) {
		return first, err
	}
	if slices.ContainsFunc(first.gaps, func(g gap) bool { return g.hash != "" }) {
		c.forgetDevices(ctx, append([]chat.Address{c.link.people.self}, first.audience...))
	}
	second, err := c.sendPermitted(ctx, m)
	if err != nil { // WhatsApp has the first, so the message counts as sent
		c.link.log.Warn("a message may have missed a device, and cannot be sent again", "id", m.id, "error", redact(err))
	}
	for _, g := range second.gaps {
		c.audiences.lastingGaps.Store(g, true)
	}
	return first, nil
}

// forgetDevices has these people's devices listed afresh. By itself whatsmeow
// keeps the lists of a group's members and of the account, even when one is wrong.
func (c *connection) forgetDevices(ctx context.Context, people []chat.Address) {
	for _, person := range people {
		for _, name := range []chat.JID{person.JID, person.LID} {
			if name == "" {
				continue
			}
			notice := binary.Node{Attrs: binary.Attrs{"from": jidOf(name)}, Content: []binary.Node{{Tag: "update"}}}
			//nolint:staticcheck // A notice of changed devices is the only thing that empties that cache.
			c.client.DangerousInternals().HandleDeviceNotification(ctx, &notice)
		}
	}
}

// awaitFirstMessage waits briefly for the phone to begin its session with a newly
// linked device. Every send is also encrypted for the phone. One that crossed that
// message would overwrite the session, and the notices of history could not be read.
func (c *connection) awaitFirstMessage(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstMessagePatience)
	defer cancel()
	arrived := c.link.senders.expect(ctx, c.link.people.isPhone)
	for _, name := range []chat.JID{c.link.people.self.LID, c.link.people.self.JID} {
		if begun, err := c.link.device.ContainsSession(ctx, jidOf(name).SignalAddress()); begun || err != nil {
			return
		}
	}
	c.link.log.Info("the first send waits for the phone's first message")
	select {
	case <-arrived:
	case <-ctx.Done():
	}
}
