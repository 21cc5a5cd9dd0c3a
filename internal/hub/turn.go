package hub

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// progressAfter is how long a turn works before it shows progress, and the
// least time between two changes of that line.
const progressAfter = 10 * time.Second

// A turn is one stretch of a model's work, as far as hooks or the agent reveal
// it. One that was typed at the desk has no Mirror and owes nothing.
type turn struct {
	Through   int64          // the last push that it took
	Owed      []chat.Address // the chats that began it and have had no reply
	Mirror    chat.Address   // the chat that may watch it, if any
	Began     time.Time
	ForGuests bool      // it runs in the agent's thread for guests, which has no tools
	Working   bool      // it has shown itself, and is not merely expected
	Reacted   bool      // a reaction is the last thing that it did
	Stop      bool      // an admin wants it ended
	Line      string    // the id of its progress message
	LineAt    time.Time // when that was sent

	doing, shown string
	shownAt      time.Time
	blocked      bool // the phone knows that it waits at the terminal
}

// atDesk reports whether no push began the turn.
func (t *turn) atDesk() bool { return t.Began.IsZero() }

// beginTurn starts the turn that these pushes set off.
func (h *Hub) beginTurn(tx *store.Tx, s *session, pushes []store.Delivery) error {
	t := &turn{Began: h.now}
	for _, d := range pushes {
		in, err := tx.Peer(d.Chat)
		if err != nil {
			return err
		}
		if t.Through = max(t.Through, d.Seq); !slices.Contains(t.Owed, in.Address) {
			t.Owed = append(t.Owed, in.Address)
		}
	}
	s.Turn, s.dirty = t, true
	if len(t.Owed) == 1 {
		return h.mirrorIfAllowed(tx, s, t, pushes[0].Chat)
	}
	// Its words may draw on all of those chats, so only an admin gets them.
	watchers := append(slices.Clone(t.Owed), h.policy.Admins()...)
	if i := slices.IndexFunc(watchers, h.policy.IsAdminChat); i >= 0 {
		t.Mirror = watchers[i]
	}
	return nil
}

// mirrorIfAllowed lets the one chat that began a turn watch it, if it may.
func (h *Hub) mirrorIfAllowed(tx *store.Tx, s *session, t *turn, key store.Key) error {
	may, err := h.mayWatch(tx, s, key, t.Owed[0])
	if may {
		t.Mirror = t.Owed[0]
	}
	return err
}

// mayWatch reports whether a chat is an admin's, or is tied to the session.
func (h *Hub) mayWatch(tx *store.Tx, s *session, key store.Key, in chat.Address) (bool, error) {
	route, err := tx.Route(key)
	if err != nil {
		return false, err
	}
	audience, err := h.out.Audience(tx, store.Peer{Key: key, Address: in})
	return audience == access.Admins || h.isTied(route, s), err
}

// checkMirror takes a turn away from a chat that has lost the right to watch it.
func (h *Hub) checkMirror(tx *store.Tx, s *session, t *turn) error {
	if t.Mirror.IsZero() || s.gone { // nothing is tied to a session that has ended, and it has only its line to close
		return nil
	}
	in, err := tx.Meet(t.Mirror)
	if err != nil {
		return err
	}
	may, err := h.mayWatch(tx, s, in.Key, in.Address)
	if !may && err == nil {
		t.Mirror, s.dirty = chat.Address{}, true
	}
	return err
}

// creditTurns notes that a session has answered in a chat. The agent's child is
// a session of its own, so its words count for the agent's turn there.
func (h *Hub) creditTurns(speaker *session, in chat.Address, onlyReacted bool) {
	for _, s := range h.sessions {
		t, _ := s.turnIn(in)
		if s == speaker && s.Turn != nil {
			t = s.Turn
		} else if speaker.Project != AgentProject {
			continue
		}
		if t == nil || !slices.ContainsFunc(t.Owed, in.Is) {
			continue
		}
		if t.Reacted, s.dirty = onlyReacted, true; !onlyReacted {
			t.Owed = slices.DeleteFunc(t.Owed, in.Is)
		}
	}
}

// isForNextTurn reports whether the hooks show that a push came during the running
// turn, whose model has therefore not been handed it. Only a session that is known
// to listen has its turns tied to pushes.
func (s *session) isForNextTurn(d store.Delivery) bool {
	return s.Listening && s.Turn != nil && s.Turn.Working && d.Seq > max(s.Turn.Through, s.Taken)
}

// noteListed remembers the pushes that a reply's result lists ahead of their turn,
// which is then still the phone's. A further reply in their chat has dealt with them.
func (s *session) noteListed(in store.Key, listed []store.Delivery) {
	s.listed = slices.DeleteFunc(s.listed, func(d store.Delivery) bool { return d.Chat == in || d.Seq <= s.Taken })
	for _, d := range listed {
		if s.isForNextTurn(d) {
			s.listed = append(s.listed, d)
		}
	}
}

// turns returns a session's running turns.
func (s *session) turns() []*turn {
	turns := slices.Collect(maps.Values(s.Turns))
	if s.Turn != nil {
		turns = append(turns, s.Turn)
	}
	return turns
}

// use notes the tool that a turn has turned to.
func (t *turn) use(tool string, input []byte) {
	if !claudecode.IsOurTool(tool) {
		t.doing, t.Reacted = activity(tool, input), false
	}
}

func (h *Hub) showProgress(tx *store.Tx) error {
	for _, s := range h.sessions {
		for _, t := range s.turns() {
			if t.doing == t.shown || t.doing == "" || min(h.now.Sub(t.Began), h.now.Sub(t.shownAt)) < progressAfter {
				continue
			}
			// A line below an open prompt would bury it, and claim that the tool runs.
			if open, err := openPermissions(tx, s.ID); err != nil {
				return err
			} else if len(open) > 0 && s.Kind != Agent {
				continue
			}
			t.shown, t.shownAt = t.doing, h.now
			if err := h.setLine(tx, s, t, "⏳ "+t.doing, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// setLine edits a turn's progress message. If there is none that can still be
// edited, it sends one only when told to.
func (h *Hub) setLine(tx *store.Tx, s *session, t *turn, text string, start bool) error {
	if err := h.checkMirror(tx, s, t); err != nil {
		return err
	}
	editable := t.Line != "" && h.now.Sub(t.LineAt) < outbox.EditWindow-time.Minute
	if t.Mirror.IsZero() || h.policy.Halted() != nil || !editable && !start {
		return nil
	}
	to, err := tx.Meet(t.Mirror)
	if err != nil {
		return err
	}
	label, err := h.label(tx, s, to.Key)
	if err != nil {
		return err
	}
	letter := outbox.Letter{To: to, Purpose: store.Progress, Session: s.ID}
	text = outbox.Disclaimed(text)
	letter.Parts = []chat.Outgoing{outbox.Revision(t.Line, label+text)}
	if !editable {
		letter.Call, letter.Parts = rand.Text(), []chat.Outgoing{{Kind: chat.Text, Text: label + text}}
		t.Line, t.LineAt, s.dirty = outbox.ID(letter.Call, 0), h.now, true
	}
	_, err = h.out.Post(tx, letter)
	return err
}

// forward sends a turn's last words, or has an admin asked about them.
func (h *Hub) forward(tx *store.Tx, s *session, t *turn, in chat.Address, call, markdown string) error {
	if in.IsZero() || strings.TrimSpace(markdown) == "" || !h.policy.MayWrite(in).Allowed {
		return nil
	}
	to, err := tx.Meet(in)
	if err != nil {
		return err
	}
	label, err := h.label(tx, s, to.Key)
	if err != nil {
		return err
	}
	parts, err := h.out.ComposeMarkdown(label, markdown)
	if err != nil {
		return err
	}
	var draft store.Prompt
	call = cmp.Or(call, rand.Text())
	if t.ForGuests {
		_, err = h.out.Post(tx, outbox.Letter{To: to, Purpose: store.GuestAnswer, Parts: parts, Call: call, Session: s.ID})
	} else {
		_, draft, err = h.relay.Send(tx, relay.Asker{Name: s.Name, Call: call, Session: s.ID}, relay.Message{To: in, Parts: parts})
	}
	if full, ok := errors.AsType[*outbox.CapError](err); ok {
		return h.tellOfCap(tx, full.To) // the turn is over all the same
	} else if refused, ok := errors.AsType[*chat.Error](err); ok {
		return h.tellTrouble(tx, in, "Claude's answer was not sent: "+refused.Message)
	}
	if err == nil && draft.ID != 0 {
		err = h.tellOfDraft(tx, to)
	}
	if err != nil {
		return err
	}
	return h.noteSpeaker(tx, s, to, true)
}

// owes reports whether the session's turn was begun in this chat.
func (s *session) owes(in chat.Address) bool { return s.Turn != nil && s.Turn.Mirror.Is(in) }

// An Ending is how a turn ended.
type Ending struct {
	Answer  string `json:"answer,omitempty"`  // the model's last words, sent unless it has replied
	Trouble string `json:"trouble,omitempty"` // what went wrong, always sent
	Stopped bool   `json:"stopped,omitempty"`
}

// finishTurn closes a turn's progress line and says what is left to say.
func (h *Hub) finishTurn(tx *store.Tx, s *session, t *turn, to chat.Address, call string, end Ending) error {
	for _, in := range t.Owed {
		tx.OnCommit(func() { h.signs.answered(in) })
	}
	line, words := "✔️ Done in", end.Answer
	switch {
	case end.Stopped:
		line, words = "⏹️ Stopped after", ""
	case end.Trouble != "":
		line, words = "✖️ Failed after", ""
	case len(t.Owed) == 0 || t.Reacted:
		words = ""
	}
	if err := h.setLine(tx, s, t, fmt.Sprint(line, " ", h.now.Sub(t.Began).Round(time.Second)), t.Stop && end.Stopped); err != nil {
		return err
	}
	if end.Trouble != "" {
		return h.tellTrouble(tx, to, markup.Format(end.Trouble))
	}
	return h.forward(tx, s, t, to, call, words)
}

// cutTurns closes the turns of a session that has ended.
func (h *Hub) cutTurns(tx *store.Tx, s *session) (err error) {
	if s.Turn != nil {
		err = h.finishTurn(tx, s, s.Turn, chat.Address{}, "", Ending{Stopped: true})
	}
	for in, t := range s.Turns {
		err = errors.Join(err, h.finishTurn(tx, s, t, chat.AddressOf(in), "", Ending{
			Trouble: "The agent was shut down while it worked on your message. It may be partly done, so it is not run again. " +
				"Send it again if you want that.",
		}))
	}
	return err
}
