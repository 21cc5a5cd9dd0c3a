package hub

import (
	"cmp"
	"context"
	"errors"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// A Speech is what a caller says in a chat: a reply, a reaction or an edit.
type Speech struct {
	relay.Message
	In    store.Peer
	About string // the message that it names, if any
}

// Label returns what goes before a caller's words in a chat. It names the project
// when the reader could not otherwise tell which one is speaking, and may know.
func (h *Hub) Label(c Caller, to store.Peer) (label string, err error) {
	err = h.step(func(st *step) error {
		label, err = st.label(st.sessions.Find(c.Session), to)
		return err
	})
	return label, err
}

func (st *step) label(s *session.Session, to store.Peer) (string, error) {
	audience, err := st.Outbox.Audience(st.tx, to)
	if s == nil || s.Project == "" || audience < access.Trusted {
		return st.Outbox.Label(""), err
	}
	route, err := st.tx.Route(to.Key)
	other := st.sessions.Newest(func(other *session.Session) bool {
		return other != s && other.Kind != session.Agent && st.sessions.Listens(other)
	})
	if other != nil || route.Label != "" && route.Label != s.Project {
		return st.Outbox.Label(s.Name), err
	}
	return st.Outbox.Label(""), err
}

// Speak posts a speech, or waits a while for an admin's yes to it, and marks seen
// what it answers. It returns the ids that were posted and the chat's other unseen
// messages, which the caller must show, because they now count as seen too.
func (h *Hub) Speak(ctx context.Context, c Caller, speech Speech) (ids []string, others []delivery.Unseen, err error) {
	var draft store.Prompt
	err = h.step(func(st *step) error {
		repeated, err := relay.HasSent(st.tx, c.Call) // the last holder did all but answer
		if err != nil {
			return err
		}
		if ids, draft, err = st.relay.Send(st.tx, st.asker(c), speech.Message); err != nil || speech.Parts[0].Kind == chat.Edit {
			return err
		}
		// A draft's result may be a refusal, which lists nothing.
		answer := delivery.Answer{In: speech.In.Key, About: speech.About, Call: c.Call, Shown: c.Shown, Lists: draft.ID == 0}
		s := st.sessions.Find(c.Session)
		if s == nil {
			return nil
		}
		if !repeated {
			if err := st.spoke(s, c, speech.In, answer); err != nil {
				return err
			}
		}
		others, err = st.queue.Listed(answer, c.Conversation(st.dir))
		return err
	})
	if err != nil || draft.ID == 0 {
		return ids, others, h.warnOfCap(err)
	}
	ids, err = h.awaitDraft(ctx, c, draft)
	return ids, nil, err
}

// spoke records that a session has answered in a chat.
func (st *step) spoke(s *session.Session, c Caller, in store.Peer, answer delivery.Answer) (err error) {
	var answered bool
	if s.Kind != session.Agent {
		answered, err = st.queue.Answered(s, answer)
	} else if !c.Chat.Is(in.Address) {
		return nil // a turn there is another thread's
	}
	if err == nil && answered && len(s.LiveTurns()) > 0 { // the message has joined them
		err = st.apply(s, in.Address, turn.Event{Kind: turn.Prompted})
	}
	if err != nil {
		return err
	}
	st.tx.OnCommit(func() { st.typing.End(in.Address) })
	answered = answered || s.Turn(in.Address).Live()
	if answered && !answer.Lists {
		err = st.relay.TellOfDraft(st.tx, in)
	}
	return errors.Join(err, st.apply(s, in.Address, turn.Event{Kind: turn.Replied}), st.noteSpeaker(s, in, answered))
}

// noteSpeaker records who spoke in a chat, and whether that was for a turn begun there.
func (st *step) noteSpeaker(s *session.Session, in store.Peer, answers bool) error {
	st.endRequests(in.Key, 0)
	route, err := st.tx.Route(in.Key)
	was := route
	if st.policy.IsSelf(in.Address) && (answers || st.now.Before(route.OpenUntil)) {
		route.OpenUntil = st.now.Add(followUpTime)
	}
	if st.sessions.Listens(s) { // a passing script does not take over the conversation
		route.Spoke = s.ID
	}
	route.Label, route.Told = cmp.Or(s.Project, route.Label), ""
	if route == was || err != nil {
		return err
	}
	return st.tx.SaveRoute(route)
}

// warnOfCap tells the admins if err is the outbox's cap, and returns err.
func (h *Hub) warnOfCap(err error) error {
	if capped, ok := errors.AsType[*outbox.CapError](err); ok {
		return errors.Join(err, h.db.Update(func(tx *store.Tx) error { return h.Outbox.WarnOfCap(tx, capped.To) }))
	}
	return err
}
