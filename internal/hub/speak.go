package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// mostListed keeps a reply's result short. The rest stay unseen until the next.
const mostListed = 20

// A Speech is what a caller says in a chat: a reply, a reaction or an edit.
type Speech struct {
	relay.Message
	In    store.Peer
	About string // the message that it names, if any
}

// awaitingYes is all that a guest learns of a draft.
const awaitingYes = "Claude's answer is waiting for an admin, who decides whether it is sent."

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
	in, err := tx.Peer(to)
	if err != nil {
		return "", err
	}
	if audience, err := h.out.Audience(tx, in); audience < access.Trusted {
		return h.out.Label(""), err
	}
	route, err := tx.Route(to)
	others := h.newest(func(other *session) bool { return other != s && other.Kind != Agent && h.listens(other) })
	if others != nil || route.Label != "" && route.Label != s.Project {
		return h.out.Label(s.Name), err
	}
	return h.out.Label(""), err
}

// Speak posts a speech, or waits a while for an admin's yes to it, and marks seen
// what it answers. It returns the ids that were posted and the chat's other unseen
// messages, which the caller must show, because they now count as seen too.
func (h *Hub) Speak(ctx context.Context, c Caller, speech Speech) (ids []string, others []Unseen, err error) {
	var draft store.Prompt
	err = h.step(func(tx *store.Tx) error {
		posted, err := outbox.Posted(tx, c.Call)
		if err != nil {
			return err
		}
		_, asked, err := tx.PromptByCall(c.Call)
		if err != nil {
			return err
		}
		if ids, draft, err = h.relay.Send(tx, h.asker(c), speech.Message); err != nil || speech.Parts[0].Kind == chat.Edit {
			return err
		}
		var listed []store.Delivery
		if len(posted) > 0 || asked { // the last holder did all but answer
			listed, err = tx.SeenBy(speech.In.Key, c.Call)
		} else {
			listed, err = h.spoke(tx, c, speech, draft.ID != 0)
		}
		if err == nil {
			others, err = h.brief(tx, h.session(c.Session), listed)
		}
		return err
	})
	if err != nil || draft.ID == 0 {
		return ids, others, h.warnOfCap(err)
	}
	if draft, err = h.await(ctx, draft.ID); err != nil {
		return nil, nil, err
	}
	ids, err = h.approved(c, draft)
	return ids, nil, err
}

// tellOfDraft lets a chat that waits for an answer know that it may be slow.
func (h *Hub) tellOfDraft(tx *store.Tx, in store.Peer) error {
	if audience, err := h.out.Audience(tx, in); audience == access.Admins || !h.mayShow(in.Address) || err != nil {
		return err
	}
	if waiting, err := relay.DraftsFor(tx, in.Address); waiting != 1 {
		return err // it has been told
	}
	return h.out.Say(tx, in, store.Notice, awaitingYes)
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
func (h *Hub) spoke(tx *store.Tx, c Caller, speech Speech, drafted bool) ([]store.Delivery, error) {
	s, in := h.session(c.Session), speech.In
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
	if drafted { // its result may be a refusal, which lists nothing
		if found {
			err = h.tellOfDraft(tx, in)
		}
		return nil, errors.Join(err, h.noteSpeaker(tx, s, in, found))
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
	return listed, h.noteSpeaker(tx, s, in, found || s.owes(in.Address))
}

// answeredBy returns the unseen delivery that a speech names, or with no name
// the oldest.
func answeredBy(tx *store.Tx, speech Speech, unseen []store.Delivery) (store.Delivery, bool, error) {
	if speech.About == "" && len(unseen) > 0 {
		return unseen[0], true, nil
	}
	m, found, err := tx.Message(speech.In.Key, speech.About)
	if !found {
		return store.Delivery{}, false, err
	}
	d, found, err := tx.Delivery(m.ChatKey, m.SenderKey, m.ID, "")
	if !found || d.Stage != store.Queued && d.Stage != store.Pushed {
		return store.Delivery{}, false, err
	}
	return d, true, nil
}

// noteSpeaker records who spoke in a chat, and whether that answered a turn begun there.
func (h *Hub) noteSpeaker(tx *store.Tx, s *session, in store.Peer, answers bool) error {
	route, err := tx.Route(in.Key)
	was := route
	if h.policy.IsSelf(in.Address) && (answers || h.now.Before(route.OpenUntil)) {
		route.OpenUntil = h.now.Add(followUpTime)
	}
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

func (h *Hub) brief(tx *store.Tx, s *session, listed []store.Delivery) (briefs []Unseen, err error) {
	const shown = 200
	for _, d := range listed {
		m, found, err := h.messageOf(tx, d)
		if err != nil {
			return nil, err
		}
		if verdict := h.policy.Admit(m.Message); found && verdict.Allowed {
			if err := h.reveal(tx, s, m); err != nil {
				return nil, err
			}
			text := m.Body()
			if m.Forwarded {
				text = "(forwarded) " + text
			}
			briefs = append(briefs, Unseen{markup.Line(m.ID, 0), m.Sender.String(), verdict.Role, markup.Line(text, shown)})
		}
	}
	return briefs, nil
}
