package hub

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

const (
	// heldQuiet lets a whole backlog arrive, so that one prompt covers it.
	heldQuiet = time.Second
	// heldListed is how many old messages a prompt spells out.
	heldListed = 30
	// heldLife is how long an admin has to release them.
	heldLife = 7 * 24 * time.Hour
)

// hold keeps back a message that is too old to be acted on without an admin's yes.
func (h *Hub) hold(tx *store.Tx, d store.Delivery) error {
	h.lastHeld = h.now
	return cmp.Or(tx.Move(d, store.Held), h.tellOfHeld(tx, d.Chat, "held",
		"Your message waited for over an hour, so it goes to Claude only if an admin agrees. One that you send now goes at once."))
}

// askAboutHeld asks the admins, once, about the messages that waited too long.
func (h *Hub) askAboutHeld(tx *store.Tx) error {
	if h.now.Sub(h.lastHeld) < heldQuiet || len(h.policy.Admins()) == 0 {
		return nil
	}
	held, err := tx.Unasked()
	if len(held) == 0 {
		return err
	}
	var lines []string
	for _, d := range held {
		m, ok, err := h.readmit(tx, &d)
		if err != nil {
			return err
		} else if ok {
			lines = append(lines, fmt.Sprintf("%s, %s: %s", m.Time.Local().Format("Jan 2 15:04"),
				markup.Line(cmp.Or(m.SenderName, m.Sender.String()), 30), markup.Line(m.Body(), 100)))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	title := count(len(lines), "message") + " waited for over an hour"
	body := title + ". Pass on to Claude?\n" + markup.Literal(strings.Join(lines[:min(len(lines), heldListed)], "\n"))
	if more := len(lines) - heldListed; more > 0 {
		body += fmt.Sprintf("\n… and %d more", more)
	}
	p, err := h.relay.Ask(tx, relay.Question{
		Kind: relay.Held, Heading: outbox.HeldHeading, Title: title, Body: body, Gist: title + ".", Life: heldLife,
	})
	if err != nil {
		return err
	}
	return tx.AskedAbout(p.ID)
}

// endHeld carries out an admin's answer about held messages.
func (h *Hub) endHeld(tx *store.Tx, p store.Prompt) error {
	if p.Outcome != store.Allowed {
		return h.dropHeld(tx)
	}
	clear(h.skip)
	h.wakeIn(0)
	return tx.Release(p.ID)
}

// dropHeld finishes the held messages whose prompt has ended without a yes.
func (h *Hub) dropHeld(tx *store.Tx) error {
	dropped, err := tx.Unreleased()
	for _, d := range dropped {
		if err == nil {
			err = cmp.Or(tx.Move(d, store.Done), h.tellOfHeld(tx, d.Chat, "dropped",
				"Your message had waited for over an hour, and was not passed on to Claude. Send it again if you still want it."))
		}
	}
	return err
}

// tellOfHeld gives a chat one notice for all its held messages. An admin's has
// the prompt, and so has the owner, who would get what may not show elsewhere.
func (h *Hub) tellOfHeld(tx *store.Tx, key store.Key, news, text string) error {
	in, err := tx.Peer(key)
	if err != nil || h.policy.IsAdminChat(in.Address) || !h.mayShow(in.Address) {
		return err
	}
	if first, err := tx.FirstSince(news+" "+string(in.Address.JID), h.now.Add(-time.Minute)); !first {
		return err
	}
	return h.tell(tx, key, text, text)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
