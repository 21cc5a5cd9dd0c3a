package hub

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// mostListed keeps a reply's result short. The rest stay unseen until the next.
const mostListed = 20

// A Speech is what a caller says in a chat: a reply or a reaction.
type Speech struct {
	To    store.Peer
	Parts []chat.Outgoing
	About string // the message that it names, if any
	// NoGuests is set if it needed no yes because the chat has no guests. It goes
	// only if that still holds.
	NoGuests bool
	// Posted is set if an admin's yes has posted the parts already: their ids.
	Posted []string
}

// An Unseen is a message that a session was sent and may have overlooked.
type Unseen struct {
	ID   string    `json:"id"`
	From string    `json:"from"`
	Role chat.Role `json:"role"`
	Text string    `json:"text"`
}

// Label returns what goes before a caller's words in a chat. It names the project
// when the reader could not otherwise tell which one is speaking.
func (h *Hub) Label(c Caller, to store.Key) (label string, err error) {
	err = h.step(func(tx *store.Tx) error {
		label, err = h.label(tx, h.session(c.Session), to)
		return err
	})
	return label, err
}

func (h *Hub) label(tx *store.Tx, s *session, to store.Key) (string, error) {
	if s == nil || s.Project == "" {
		return h.out.Label(""), nil
	}
	route, err := tx.Route(to)
	others := h.newest(func(other *session) bool { return other != s && other.Kind != Agent && h.listens(other) })
	if others != nil || route.Label != "" && route.Label != s.Project {
		return h.out.Label(s.Name), err
	}
	return h.out.Label(""), err
}

// Speak posts a reply or reaction, and marks seen what it answers. It returns the
// ids that it posted and the chat's other unseen messages, which the caller must
// show, because they now count as seen too.
func (h *Hub) Speak(c Caller, speech Speech) (ids []string, others []Unseen, err error) {
	err = h.step(func(tx *store.Tx) error {
		var listed []store.Delivery
		if ids = speech.Posted; len(ids) > 0 {
			listed, err = h.spoke(tx, c, speech)
		} else if ids, err = outbox.Posted(tx, c.Call); len(ids) > 0 {
			listed, err = tx.SeenBy(speech.To.Key, c.Call) // the last holder did all but answer
		} else if err == nil {
			letter := outbox.Letter{To: speech.To, Purpose: store.Answer, Parts: speech.Parts, Call: c.Call, Session: c.Session}
			if speech.NoGuests {
				letter.Purpose = store.Mirrored
			}
			if ids, err = h.out.Post(tx, letter); err == nil {
				listed, err = h.spoke(tx, c, speech)
			}
		}
		if err == nil {
			others, err = h.brief(tx, listed)
		}
		return err
	})
	return ids, others, h.warnOfCap(err)
}

// Revise posts an edit, which answers nothing.
func (h *Hub) Revise(c Caller, to store.Peer, edit chat.Outgoing) (ids []string, err error) {
	err = h.step(func(tx *store.Tx) error {
		ids, err = h.out.Post(tx, outbox.Letter{To: to, Purpose: store.Answer, Parts: []chat.Outgoing{edit}, Call: c.Call, Session: c.Session})
		return err
	})
	return ids, h.warnOfCap(err)
}

// warnOfCap tells the admins if err is the outbox's cap, and returns err.
func (h *Hub) warnOfCap(err error) error {
	capped, ok := errors.AsType[*outbox.CapError](err)
	if !ok {
		return err
	}
	return errors.Join(err, h.step(func(tx *store.Tx) error { return h.tellOfCap(tx, capped.To) }))
}

func (h *Hub) tellOfCap(tx *store.Tx, to store.Peer) error {
	text := fmt.Sprintf("Claude has reached the cap of %s to %s, and further ones are refused for now. Is it talking to another bot?",
		outbox.CapText, markup.Line(to.Label(), 60))
	return h.out.Warn(tx, "cap "+string(to.Address.JID), h.now.Add(-time.Hour), text)
}

// spoke records that a caller has answered in a chat, and returns the deliveries
// to list in its result.
func (h *Hub) spoke(tx *store.Tx, c Caller, speech Speech) ([]store.Delivery, error) {
	s, in := h.session(c.Session), speech.To
	if s == nil {
		return nil, nil
	}
	tx.OnCommit(func() { h.signs.answered(in.Address) })
	h.creditTurns(s, in.Address, len(speech.Parts) == 1 && speech.Parts[0].Kind == chat.Reaction)

	unseen, err := tx.Line(store.Line{Stage: store.Pushed, Chat: in.Key, Session: s.ID, NoAsides: true, Limit: mostListed + 1})
	if err != nil {
		return nil, err
	}
	// What is still on its way cannot have been seen, and may yet be lost with a process.
	unseen = slices.DeleteFunc(unseen, func(d store.Delivery) bool { return d.Seq > max(c.Shown, s.acked) })
	answered, found, err := answeredBy(tx, speech, slices.DeleteFunc(slices.Clone(unseen), s.isForNextTurn))
	if err != nil {
		return nil, err
	}
	// From a session that may lack the channel, late words that name no message are
	// as likely to be the desk's. They prove nothing and answer nothing.
	if unproven := answered.Session == s.ID && answered.Seq > 0 && !s.Listening; unproven {
		if speech.About == "" && h.now.Sub(answered.MovedAt) > silentAfter {
			answered, found = store.Delivery{}, false
		} else {
			s.Listening, s.dirty = true, true
			clear(h.skip)
		}
	}
	if found {
		answered.Session = s.ID
		if err := tx.Move(answered, store.Done); err != nil {
			return nil, err
		}
	}
	var listed []store.Delivery
	for _, d := range slices.DeleteFunc(unseen, func(d store.Delivery) bool { return d.ID == answered.ID }) {
		if sameAlbum := d.Seq > 0 && d.Seq == answered.Seq; !sameAlbum {
			d.SeenBy = c.Call
			listed = append(listed, d)
		}
		if err := tx.Move(d, store.Done); err != nil {
			return nil, err
		}
	}
	s.noteListed(in.Key, listed)
	return listed, cmp.Or(bindToGuests(tx, s, in.Key, listed), h.noteSpeaker(tx, s, in.Key))
}

// bindToGuests keeps a session's reading limited while it deals with the guests'
// messages that a result has listed: until it speaks there again, or their turn
// ends. Else a guest would need only to send a greeting ahead of a request.
func bindToGuests(tx *store.Tx, s *session, in store.Key, listed []store.Delivery) error {
	err := tx.UnbindChat(s.ID, in)
	for _, d := range listed {
		if err == nil && d.Role == chat.Guest {
			err = tx.Bind(d.ID)
		}
	}
	return err
}

// answeredBy returns the unseen delivery that a speech names, or with no name
// the oldest.
func answeredBy(tx *store.Tx, speech Speech, unseen []store.Delivery) (store.Delivery, bool, error) {
	if speech.About == "" && len(unseen) > 0 {
		return unseen[0], true, nil
	}
	m, found, err := tx.Message(speech.To.Key, speech.About)
	if !found {
		return store.Delivery{}, false, err
	}
	d, found, err := tx.Delivery(m.ChatKey, m.SenderKey, m.ID, "")
	if !found || d.Stage != store.Queued && d.Stage != store.Pushed {
		return store.Delivery{}, false, err
	}
	return d, true, nil
}

func (h *Hub) noteSpeaker(tx *store.Tx, s *session, in store.Key) error {
	route, err := tx.Route(in)
	was := route
	if h.listens(s) { // a passing script does not take over the conversation
		route.Spoke = s.ID
	}
	if s.Project != "" {
		route.Label = s.Project
	}
	if route.Told = ""; route == was || err != nil {
		return err
	}
	return tx.SaveRoute(route)
}

func (h *Hub) brief(tx *store.Tx, listed []store.Delivery) (briefs []Unseen, err error) {
	const shown = 200
	for _, d := range listed {
		m, found, err := h.messageOf(tx, d)
		if err != nil {
			return nil, err
		}
		if verdict := h.policy.Admit(m.Message); found && verdict.Allowed {
			text := m.Body()
			if m.Forwarded {
				text = "(forwarded) " + text
			}
			briefs = append(briefs, Unseen{markup.Line(m.ID, 0), m.Sender.String(), verdict.Role, markup.Line(text, shown)})
		}
	}
	return briefs, nil
}
