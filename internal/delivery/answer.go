package delivery

import (
	"slices"
	"strings"
	"sync"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/store"
)

// mostListed keeps a reply's result short. The rest stay unseen until the next.
const mostListed = 20

// Take records that a session's model has been given the pushes that fit, and
// returns them.
func (st *Step) Take(s *session.Session, fits func(store.Delivery) bool) ([]store.Delivery, error) {
	handed, err := st.Tx.HandedTo(s.ID)
	taken := slices.DeleteFunc(handed, func(d store.Delivery) bool { return d.Stage != store.Pushed || d.NoReplyNeeded || !fits(d) })
	return taken, each(taken, err)(func(d store.Delivery) error { return st.move(d, take) })
}

// TakePushes is Take for the pushes that a prompt holds. It also returns those that
// need no reply, or that a reply's result has listed.
func (st *Step) TakePushes(s *session.Session, pushes []claudecode.Push) (found []store.Delivery, _ error) {
	err := each(pushes, nil)(func(push claudecode.Push) error {
		taken, err := st.Take(s, func(d store.Delivery) bool { return names(push, d) })
		if len(taken) > 0 || err != nil {
			found = append(found, taken...)
			return err
		}
		d, ok, err := st.Tx.PushedAs(s.ID, push["message_id"])
		if ok {
			found = append(found, d)
		}
		return err
	})
	return found, err
}

// TakeIfSeen is Take for the pushes that seen returns. It calls that only if need be.
func (st *Step) TakeIfSeen(s *session.Session, seen func() []claudecode.Push) ([]store.Delivery, error) {
	seen = sync.OnceValue(seen)
	return st.Take(s, func(d store.Delivery) bool {
		return slices.ContainsFunc(seen(), func(push claudecode.Push) bool { return names(push, d) })
	})
}

func names(push claudecode.Push, d store.Delivery) bool {
	id := markup.Attribute(d.MessageID)
	return push["message_id"] == id || slices.Contains(strings.Fields(push["attachment_ids"]), id)
}

// MarkBegun records that work has begun on what a session has taken from a chat.
func (st *Step) MarkBegun(s *session.Session, in store.Key) error {
	return st.moveAll(s, in, work, store.Taken)
}

// Settle finishes what a session has taken from a chat.
func (st *Step) Settle(s *session.Session, in store.Key) error {
	return st.moveAll(s, in, finish, store.Taken, store.Begun)
}

func (st *Step) moveAll(s *session.Session, in store.Key, on move, from ...store.Stage) error {
	return each(st.Tx.HandedTo(s.ID))(func(d store.Delivery) error {
		if d.Chat != in || !slices.Contains(from, d.Stage) {
			return nil
		}
		return st.move(d, on)
	})
}

// Claim finishes the deliveries of one event in the agent's stream, before it acts
// on them, so that a crash cannot make them run twice. It returns the event as it
// stands now, or nil if it was deleted or its sender is no longer admitted.
func (st *Step) Claim(s *session.Session, in store.Key, seq int64, call string) (*session.Event, error) {
	handed, err := st.Tx.HandedTo(s.ID)
	handed = slices.DeleteFunc(handed, func(d store.Delivery) bool { return d.Seq != seq })
	if len(handed) == 0 && err == nil { // the last holder may have done all but answer
		handed, err = st.Tx.SeenBy(in, call)
	}
	var all []loaded
	err = each(handed, err)(func(d store.Delivery) error {
		m, ok, err := st.Readmit(&d)
		if !ok {
			return err
		}
		d.SeenBy = call
		all = append(all, loaded{d, m})
		return st.move(d, finish)
	})
	if len(all) == 0 || err != nil {
		return nil, err
	}
	e, err := st.eventOf(s, all)
	return &e, err
}

// An Answer is a session's reply or reaction.
type Answer struct {
	In    store.Key
	About string // the message that it names, if any
	Call  string
	Shown int64 // the last event that the session had written when it called
	// Lists is set if its result shows the chat's other unseen messages, which then count as seen too.
	Lists bool
}

// Answered finishes the message that an answer names, else the chat's oldest that
// the model has been given, and reports whether there was one.
func (st *Step) Answered(s *session.Session, a Answer) (found bool, _ error) {
	unseen, err := st.Tx.Line(store.Line{Stage: store.Pushed, Chat: a.In, Session: s.ID, NeedingReply: true, Limit: mostListed + 1})
	if err != nil {
		return false, err
	}
	// What is still on its way cannot have been seen, and may yet be lost with a process.
	unseen = slices.DeleteFunc(unseen, func(d store.Delivery) bool { return d.Stage == store.Pushed && d.Seq > max(a.Shown, s.Acked()) })
	answered, found, err := st.answeredBy(s, a, unseen)
	if err != nil {
		return false, err
	}
	// From a session that may lack the channel, late words that name no message are
	// as likely to be the desk's. They prove nothing and answer nothing. Even prompt
	// ones may be, so they count only if their result shows the message.
	if answered.Session == s.ID && answered.Seq > 0 && !s.Listening {
		if found = a.About != "" || a.Lists && st.Now.Sub(answered.MovedAt) <= turn.SilentAfter; found {
			st.Hears(s)
		}
		if a.About == "" {
			answered.SeenBy = a.Call
		}
	}
	if found {
		answered.Session = s.ID
		if err := st.move(answered, finish); err != nil {
			return false, err
		}
	}
	return found, each(unseen, nil)(func(d store.Delivery) error {
		switch {
		case found && d.ID == answered.ID:
			return nil
		case found && d.Seq > 0 && d.Seq == answered.Seq: // the same album
		case a.Lists:
			d.SeenBy = a.Call
		default:
			return nil
		}
		return st.move(d, finish)
	})
}

func (st *Step) answeredBy(s *session.Session, a Answer, unseen []store.Delivery) (store.Delivery, bool, error) {
	if a.About == "" {
		// What came during a turn has not reached the model, unless a hook has said so.
		if len(unseen) == 0 || unseen[0].Stage == store.Pushed && unseen[0].Seq > 0 && s.Listening && len(s.LiveTurns()) > 0 {
			return store.Delivery{}, false, nil
		}
		return unseen[0], true, nil
	}
	m, found, err := st.Tx.Message(a.In, a.About)
	if !found {
		return store.Delivery{}, false, err
	}
	d, found, err := st.Tx.Delivery(m.ChatKey, m.SenderKey, m.ID, "")
	if !found || d.Stage != store.Queued && !d.Stage.IsHanded() {
		return store.Delivery{}, false, err
	}
	return d, true, nil
}

// Hears records that a session has shown that it gets pushes.
func (st *Step) Hears(s *session.Session) {
	if !s.Listening {
		s.Listening, s.ChannelOff, s.Process.Logs = true, "", ""
		st.Reconsider()
	}
}

// An Unseen is a message that a session was sent and may have overlooked.
type Unseen struct {
	ID   string    `json:"id"`
	From string    `json:"from"`
	Role chat.Role `json:"role"`
	Text string    `json:"text"`
}

// Listed returns the messages that an answer's result is to show a conversation.
func (st *Step) Listed(a Answer, to claudecode.Conversation) (list []Unseen, _ error) {
	const shown = 200
	err := each(st.Tx.SeenBy(a.In, a.Call))(func(d store.Delivery) error {
		m, found, err := st.messageOf(d)
		verdict := st.Policy.Admit(m.Message)
		if !found || !verdict.Allowed {
			return err
		}
		if m.Text, err = st.Tx.NameMentions(m); err != nil {
			return err
		}
		text := m.Body()
		if m.Forwarded {
			text = "(forwarded) " + text
		}
		list = append(list, Unseen{markup.Line(m.ID, 0), m.Sender.String(), verdict.Role, markup.Line(text, shown)})
		return Reveal(st.Tx, st.Policy, st.Dir, to, m)
	})
	return list, err
}

// Correct tells the session that had a message of its edit or deletion. One that is
// still queued needs no telling: it is read from the archive when it is pushed.
func (st *Step) Correct(m chat.Message, original store.Message) error {
	had, found, err := st.Tx.Delivery(original.ChatKey, original.SenderKey, original.ID, "")
	if !found || had.Stage < store.Pushed || st.Sessions.Find(had.Session) == nil {
		return err
	}
	if _, repeat, err := st.Tx.Delivery(had.Chat, had.Sender, m.ID, m.Target); repeat || err != nil {
		return err
	}
	d := store.Delivery{
		Chat: had.Chat, Sender: had.Sender, MessageID: m.ID, Target: m.Target, Kind: m.Kind, Role: had.Role, Row: had.Row,
		Prepared: true, SentAt: m.OurTime(), FreshAt: st.Now, Session: had.Session,
		NoReplyNeeded: had.Role == chat.Admin || m.Kind == chat.Deletion, // a guest's edit can ask anything
	}
	if m.Kind == chat.Deletion {
		d.Row, d.Text = 0, "(The sender deleted this message. Do not act on it.)"
		if err := st.move(had, finish); err != nil {
			return err
		}
	}
	if err := st.Accept(d); err != nil {
		return err
	}
	return st.Dispatch(d.Chat)
}
