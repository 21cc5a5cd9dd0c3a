package hub

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

const (
	// absentAfter gives a session that is starting or restarting time to attach.
	absentAfter = 2 * time.Second
	// silentAfter is how long a session may show no sign of life after a push.
	silentAfter = 2 * time.Minute
	// retellAfter is when a new message deserves a notice that the chat has had before.
	retellAfter = time.Hour
)

// The troubles that a chat can have been told of.
const (
	toldAbsent = "absent"
	toldSilent = "silent"
)

// explainSilence tells each chat whose message is getting nowhere, once for each
// stage at which it sticks.
func (h *Hub) explainSilence(tx *store.Tx) error {
	if h.policy.Halted() != nil {
		return nil
	}
	chats, err := tx.ChatsAt(store.Queued)
	for _, key := range chats {
		if err == nil {
			err = cmp.Or(h.dropStaleOffers(tx, key), h.explainAbsence(tx, key))
		}
	}
	for _, s := range h.sessions {
		if err == nil {
			err = h.explainSilenceOf(tx, s)
		}
	}
	return err
}

func (h *Hub) explainAbsence(tx *store.Tx, key store.Key) error {
	d, found, err := tx.FirstUntold(key)
	if !found || h.now.Sub(d.MovedAt) <= absentAfter {
		return err
	}
	m, ok, err := h.readmit(tx, &d)
	if !ok {
		return err
	}
	route, err := tx.Route(key)
	if err != nil {
		return err
	}
	if s, err := h.taker(tx, route, d, m); s != nil || err != nil {
		return err
	}
	return cmp.Or(
		h.tellOnce(tx, key, toldAbsent, "Claude is not available right now. Your message is kept.", absence(route, d)),
		tx.MarkTold(key, store.Queued, ""),
	)
}

// isSilent reports whether nothing shows that a session is at work on its pushes.
// One without the channel may be hard at work at the desk, and hear nothing.
func (h *Hub) isSilent(s *session) bool {
	return h.now.Sub(s.lastLife) > silentAfter || !s.Listening && s.Kind != Pull
}

func (h *Hub) explainSilenceOf(tx *store.Tx, s *session) error {
	if !h.isSilent(s) || s.gone || s.Kind == Agent {
		return nil
	}
	chats, err := tx.UntoldChats(s.ID, h.now.Add(-silentAfter))
	if len(chats) == 0 {
		return err
	}
	pushed, err := tx.PushedTo(s.ID)
	if err != nil {
		return err
	}
	waiting := map[store.Key]bool{}
	for _, d := range pushed {
		if slices.Contains(chats, d.Chat) && !d.Aside && h.now.Sub(d.MovedAt) > silentAfter {
			_, ok, err := h.readmit(tx, &d) // nobody waits for one that has been deleted
			if err != nil {
				return err
			}
			waiting[d.Chat] = waiting[d.Chat] || ok
		}
	}
	cause, err := silence(tx, s)
	for _, key := range chats {
		if err == nil && waiting[key] {
			err = cmp.Or(
				h.tellOnce(tx, key, toldSilent, "Claude has not answered yet. Your message is kept.", cause),
				tx.MarkTold(key, store.Pushed, s.ID),
			)
		}
	}
	return err
}

// tellOnce is tell, unless this trouble is the last that the chat has heard of.
func (h *Hub) tellOnce(tx *store.Tx, key store.Key, trouble, plain, withCause string) error {
	route, err := tx.Route(key)
	if err != nil || route.Told == trouble && h.now.Sub(route.ToldAt) <= retellAfter {
		return err
	}
	route.Told, route.ToldAt = trouble, h.now
	return cmp.Or(h.tell(tx, key, plain, withCause), tx.SaveRoute(route))
}

// dropStaleOffers gives up on what no session came back for within the hour.
func (h *Hub) dropStaleOffers(tx *store.Tx, key store.Key) error {
	line, err := tx.Line(store.Line{Stage: store.Queued, Chat: key, Limit: lineLength})
	for _, d := range line {
		if err == nil && (d.Offered || d.Aside) && h.now.Sub(d.FreshAt) > shelfLife {
			err = h.shelve(tx, d)
		}
	}
	return err
}

func absence(route store.Route, d store.Delivery) string {
	const start = " Start one with:\n```\n" + LaunchLine + "\n```"
	switch {
	case d.Project != "":
		return fmt.Sprintf("The session in %s ended before it answered. Your message is kept for an hour, for a new session in that folder.%s",
			folder(d.Project), start)
	case route.Chosen != "":
		return fmt.Sprintf("This chat is tied to %s, which has no session running. Your message is kept. "+
			"Start a session there, or pick another with /sessions and /use.", folder(route.Project))
	}
	return "No Claude Code session is listening. Your message is kept." + start
}

func folder(project string) string { return markup.Line(filepath.Base(project), 30) }

func silence(tx *store.Tx, s *session) (string, error) {
	open, err := tx.OpenPrompts()
	cause := cmp.Or(s.Doubt, "It may be busy with a long task, or waiting at a dialog in the terminal")
	if !s.Listening && s.Kind == Push {
		cause = "It was probably started without the channel. Start it with:\n```\n" + LaunchLine + "\n```\nOr run whatsapp-channel doctor"
	}
	for _, p := range open {
		if p.Session == s.ID && p.Kind == relay.Permission {
			cause = "It is waiting for a yes or no to a permission request: see /status"
		}
	}
	return fmt.Sprintf("No sign of life from %s for two minutes. Your message is kept. %s.", s.Name, cause), err
}

// tell gives a chat a notice: with its cause if only admins read there, else
// plain. What may not show in the chat itself goes to the admins.
func (h *Hub) tell(tx *store.Tx, key store.Key, plain, withCause string, borrowed ...string) error {
	in, err := tx.Peer(key)
	if err != nil {
		return err
	}
	h.log.Info("told why there is no answer", "chat", in.Address)
	switch audience, err := h.out.Audience(tx, in); {
	case err != nil:
		return err
	case audience == access.Admins:
		return h.out.Say(tx, in, store.Detail, "⚠️ "+withCause, borrowed...)
	case h.mayShow(in.Address):
		return h.out.Say(tx, in, store.Notice, "⚠️ "+plain, borrowed...)
	}
	return h.tellAdminsAbout(tx, in, withCause, borrowed...)
}

func (h *Hub) tellAdminsAbout(tx *store.Tx, in store.Peer, text string, borrowed ...string) error {
	return h.out.TellAdmins(tx, fmt.Sprintf("⚠️ About the chat with %s: %s", markup.Line(in.Label(), 60), text), borrowed...)
}

// tellTrouble is tell for what has gone wrong with a turn, whose cause the admins
// get in any case.
func (h *Hub) tellTrouble(tx *store.Tx, to chat.Address, cause string) error {
	if to.IsZero() {
		return nil
	}
	in, err := tx.Meet(to)
	if err != nil {
		return err
	}
	audience, err := h.out.Audience(tx, in)
	if err == nil && audience != access.Admins && h.mayShow(to) {
		err = h.tellAdminsAbout(tx, in, cause)
	}
	if err != nil {
		return err
	}
	return h.tell(tx, in.Key, "Claude could not answer. Try again later.", cause)
}
