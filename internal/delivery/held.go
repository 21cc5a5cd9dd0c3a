package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

const (
	// heldQuiet lets a whole backlog arrive, so that one prompt covers it.
	heldQuiet = time.Second
	// heldListed is how many messages a prompt spells out.
	heldListed = 30
	// heldLife is how long an admin has to release them.
	heldLife = 7 * 24 * time.Hour
)

// AskAboutHeld asks the admins, once, about the messages that waited too long or
// may be partly done.
func (st *Step) AskAboutHeld() error {
	held, err := st.Tx.HeldFor(0)
	recent := func(d store.Delivery) bool { return st.Now.Sub(d.MovedAt) < heldQuiet }
	if len(held) == 0 || len(st.Policy.Admins()) == 0 || slices.ContainsFunc(held, recent) {
		return err
	}
	begun := held[0].Offered // the other kind gets a prompt of its own
	held = slices.DeleteFunc(held, func(d store.Delivery) bool { return d.Offered != begun })
	var lines []string
	err = each(held, nil)(func(d store.Delivery) error {
		m, ok, err := st.Readmit(&d)
		if ok {
			m.Text, err = st.Tx.NameMentions(m)
			lines = append(lines, fmt.Sprintf("%s, %s: %s", config.Local(m.Time).Format("Jan 2 15:04"),
				markup.Line(cmp.Or(m.SenderName, m.Sender.String()), 30), markup.Line(m.Body(), 100)))
		}
		return err
	})
	if len(lines) == 0 || err != nil {
		return err
	}
	title, question := markup.Count(len(lines), "message")+" waited for over an hour", ". Pass on to Claude?\n"
	if begun {
		title, question = markup.Count(len(lines), "message")+" may be partly done", ": the session ended after work had begun. Pass on to Claude again?\n"
	}
	body := title + question + markup.Literal(strings.Join(lines[:min(len(lines), heldListed)], "\n"))
	if more := len(lines) - heldListed; more > 0 {
		body += fmt.Sprintf("\n… and %d more", more)
	}
	p, err := st.Relay.Ask(st.Tx, relay.Question{Kind: relay.Held, Heading: outbox.HeldHeading, Title: title, Body: body, Gist: title + ".", Life: heldLife})
	if err != nil {
		return err
	}
	return st.Tx.AskedAbout(p.ID, begun)
}

// EndHeld carries out an admin's answer about held messages.
func (st *Step) EndHeld(p store.Prompt) error {
	if p.Outcome != store.Allowed {
		return st.DropUnreleased()
	}
	st.WakeIn(0)
	return each(st.Tx.HeldFor(p.ID))(func(d store.Delivery) error {
		d.FreshAt, d.Prompt, d.Pushes = st.Now, 0, 0
		return st.move(d, release)
	})
}

// DropUnreleased finishes the held messages whose prompt has ended without a yes.
func (st *Step) DropUnreleased() error {
	return each(st.Tx.Unreleased())(func(d store.Delivery) error {
		if err := st.move(d, finish); err != nil {
			return err
		}
		return st.tellOfHeld(d.Chat, "dropped", "Your message was not passed on to Claude, because no admin agreed. Send it again if you still want it.")
	})
}

// tellOfHeld gives a chat with guests one notice for all its held messages.
func (st *Step) tellOfHeld(key store.Key, news, text string) error {
	in, err := st.Tx.Peer(key)
	if err != nil {
		return err
	}
	if first, err := st.Tx.FirstSince(news+" "+string(in.Address.JID), st.Now.Add(-time.Minute)); !first {
		return err
	}
	return st.Out.TellGuests(st.Tx, in, "⚠️ "+text)
}
