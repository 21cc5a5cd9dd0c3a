package hub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/grant"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// prepare asks WhatsApp what Receive will need to know about a message.
func (h *Hub) prepare(ctx context.Context, m chat.Message) error {
	h.Numbers.Settle(ctx)
	return h.learnMembers(ctx, m)
}

// Receive takes messages from the link. Once it returns nil, they and all that
// follows from them are committed.
func (h *Hub) Receive(ctx context.Context, messages ...chat.Message) error {
	if err := ctx.Err(); err != nil {
		return err // the gate may not have had its answer
	}
	return h.step(func(st *step) error {
		if err := st.keepPins(); err != nil {
			return err
		}
		return st.receiveAll(messages)
	})
}

func (st *step) receiveAll(messages []chat.Message) error {
	for _, m := range messages {
		if err := st.receive(m); err != nil {
			return err
		}
	}
	return nil
}

// receive takes a message through the gate and the archive to its chat's queue.
func (st *step) receive(m chat.Message) error {
	in, sender, err := st.tx.UpsertParties(m)
	if err != nil {
		return err
	}
	m.Chat, m.Sender = in.Address, sender.Address // the archive may know a number that the stanza lacked
	if m.FromMe {
		if _, isEcho, err := st.tx.Send(m.ID); isEcho || err != nil {
			return err
		}
	}
	if m.Kind == chat.Call || m.Kind == chat.HDCopy {
		return st.archiveOnly(in, m)
	}
	m.Text = grant.In(st.dir).Conceal(m.Text)
	if err := st.observeSender(m); err != nil {
		return err
	}
	spelt := m
	spelt.Text = st.policy.SpellCall(m)
	verdict := st.policy.Admit(m)
	if opensGroup(st.policy, spelt) {
		verdict = access.Verdict{Allowed: true, Role: chat.Admin}
	}
	if verdict.Allowed { // anyone else's stays a mention, which catching up finds
		m = spelt
	}
	if verdict.Allowed && st.mayUnverified { // what they wrote before they were verified came first
		if err := st.receiveUnverified(in.Key, sender.Key); err != nil {
			return err
		}
	}
	if verdict.Allowed {
		if diverted, err := st.divertToCheck(in, m); diverted || err != nil {
			return err
		}
	}
	if !m.Chat.IsGroup() && !m.Kind.IsChange() {
		st.endRequests(in.Key, sender.Key)
	}
	if m.Kind == chat.Edit || m.Kind == chat.Deletion {
		if err := st.correct(in, sender, m); err != nil || verdict.Allowed || !st.policy.AwaitsLookup(m) {
			return err
		}
		return st.keepUnverified(in, sender, m)
	}
	var forClaude bool
	if verdict.Allowed {
		if forClaude, err = st.isInRequest(in, sender, m, verdict.Role); err != nil {
			return err
		}
	}
	stored, live, err := st.archive(in, m, forClaude)
	switch {
	case err != nil:
		return err
	case !verdict.Allowed && st.policy.AwaitsLookup(m):
		return st.keepUnverified(in, sender, m)
	case !verdict.Allowed:
		return st.refuse(in, m, verdict.Reason)
	case !forClaude:
		st.tallies.count(st.log, "not pushed", m, "it does not address Claude (requireMention)")
		return nil
	}
	earlier, repeat, err := st.tx.Delivery(in.Key, sender.Key, m.ID, m.Target)
	if replaces := earlier.Kind.IsPlaceholder() && !m.Kind.IsPlaceholder(); !live || repeat && !replaces || err != nil {
		return err
	}
	d := store.Delivery{
		ID: earlier.ID, Chat: in.Key, Sender: sender.Key, MessageID: m.ID, Target: m.Target, Kind: m.Kind, Role: verdict.Role,
		Row: stored.Row, Prepared: m.Kind != chat.Image && m.Kind != chat.Voice, SentAt: m.OurTime(), FreshAt: m.OurTime(),
	}
	if m.Kind.IsChange() || m.Kind == chat.Text && stored.Text != m.Text { // the archive lacks it, or its code
		d.Text = m.Text + hex.EncodeToString(bytes.Join(m.Votes, nil))
	}
	if err := st.countSkipped(&d, m); err != nil {
		return err
	}
	if st.mayPark || st.policy.Halted() != nil {
		st.mayPark = true
		st.wakeIn(writeDelay)
		return st.queue.Park(d)
	}
	if err := st.triage(in, d, m); err != nil {
		return err
	}
	return st.queue.Dispatch(in.Key)
}

// archive stores m or applies its change, if it may be kept. It returns the message
// that was stored or changed; live is false if there is nothing to act on.
func (st *step) archive(in store.Peer, m chat.Message, forClaude bool) (stored store.Message, live bool, err error) {
	keeps := st.policy.Keeps(m.Chat)
	if keeps {
		if m.Text, err = relay.Conceal(st.tx, st.policy, m); err != nil {
			return stored, false, err
		}
	}
	switch {
	case m.Kind == chat.Deletion:
		if has, err := st.tx.Has(in.Key, m.Target); !has && !keeps { // a hidden chat may not have been erased
			return stored, false, err
		}
		return st.tx.Delete(m)
	case m.Kind == chat.Reaction || m.Kind == chat.Vote:
		if keeps && (forClaude || m.FromMe || st.keepsUnaddressed(in)) {
			err = st.tx.Respond(m)
		}
		return stored, true, err
	case m.Kind == chat.Edit && keeps:
		return st.tx.Edit(m)
	case keeps && (forClaude || st.keepsUnaddressed(in)):
		var fresh bool
		if stored, fresh, err = st.tx.Add(m); fresh {
			stored, err = st.keepQuote(stored)
		}
		return stored, stored.Row != 0, err
	case m.Kind != chat.Edit:
		err = st.tx.RecordUnkept(m)
	}
	return stored, forClaude, err // the /listen that opens a group
}

// triage decides what a message for Claude is: a command, an answer to a prompt, or
// something for a session.
func (st *step) triage(in store.Peer, d store.Delivery, m chat.Message) error {
	m.Time, m.Skew = d.SentAt, 0 // prompts are timed by our clock
	d.NoReplyNeeded = m.Kind == chat.Reaction
	if m.Kind == chat.Text {
		d.Text = "" // it may hold a code
	}
	if o := orderIn(m, d.Role); o != nil {
		o.in, o.d = in, d
		return st.obey(o, m.Sender)
	}
	if why, err := st.whyUnanswerable(m, &d); why != "" || err != nil {
		return errors.Join(err, st.Outbox.Say(st.tx, in, store.Private, why), st.queue.Consume(d))
	}
	answer, err := st.relay.Hear(st.tx, in, m, d.Role)
	if err == nil {
		err = st.setWork(answer.Settled, m.Sender)
	}
	if answer.Rule.Key != "" {
		if s := st.sessions.Find(answer.Settled.Session); s != nil {
			s.Rules = append(slices.Clip(s.Rules), answer.Rule)
		}
	}
	switch p := answer.Settled; {
	case err != nil:
		return err
	case p != nil && p.Kind == relay.Held:
		return errors.Join(st.queue.EndHeld(*p), st.queue.Consume(d))
	case !answer.Taken, p != nil && st.outcomeFor(*p, &d):
		return st.queue.Accept(d)
	}
	return st.queue.Consume(d)
}

// unpark triages, in order, what arrived while all was halted.
func (st *step) unpark() error {
	if !st.mayPark || st.policy.Halted() != nil {
		return nil
	}
	parked, err := st.tx.Parked(delivery.LineLength)
	if err != nil {
		return err
	}
	for _, d := range parked {
		m, ok, err := st.queue.Readmit(&d)
		if err != nil {
			return err
		} else if !ok {
			continue
		}
		if m.Kind == chat.Vote {
			votes, _ := hex.DecodeString(d.Text) // receive wrote it
			m.Text, m.Votes = "", slices.Collect(slices.Chunk(votes, sha256.Size))
		} else if m.Kind == chat.Text && !m.Edited {
			m.Text = cmp.Or(d.Text, m.Text)
		}
		in, err := st.tx.Peer(d.Chat)
		if err == nil {
			err = st.triage(in, d, m.Message)
		}
		if err != nil {
			return err
		}
	}
	st.queue.Reconsider()
	st.wakeIn(0)
	st.tx.OnCommit(func() { st.mayPark = len(parked) == delivery.LineLength })
	return nil
}
