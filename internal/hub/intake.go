package hub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// Receive takes messages from the link. Once it returns nil, they and all that
// follows from them are on disk, and WhatsApp may be acknowledged.
func (h *Hub) Receive(ctx context.Context, messages ...chat.Message) error {
	h.settleSpellings(ctx)
	if err := cmp.Or(h.learnMembers(ctx, messages), ctx.Err()); err != nil {
		return err // the gate may not have had its answer
	}
	return h.step(func(tx *store.Tx) error {
		if err := h.keepPins(tx); err != nil {
			return err
		}
		return h.receiveAll(tx, messages)
	})
}

func (h *Hub) receiveAll(tx *store.Tx, messages []chat.Message) error {
	for _, m := range messages {
		if err := h.receive(tx, m); err != nil {
			return err
		}
	}
	return nil
}

// receive takes a message through the gate and the archive to its chat's queue.
func (h *Hub) receive(tx *store.Tx, m chat.Message) error {
	in, err := tx.Meet(m.Chat)
	if err != nil {
		return err
	}
	sender := in
	if m.Sender != m.Chat {
		if sender, err = tx.Meet(m.Sender); err != nil {
			return err
		}
	}
	m.Chat, m.Sender = in.Address, sender.Address // the archive may know a number that the stanza lacked
	if ours, err := isEcho(tx, m); ours || err != nil {
		return err
	}

	if err := h.gate.Observe(m.Sender, m.Sender); err != nil {
		return err
	}
	h.policy = h.gate.Policy()
	verdict := h.policy.Admit(m)
	if opensGroup(h.policy, m) {
		verdict = access.Verdict{Allowed: true, Role: chat.Admin}
	}
	if verdict.Allowed && h.doubting { // what they wrote while in doubt came first
		if err := h.receiveDoubted(tx, in.Key, sender.Key); err != nil {
			return err
		}
	}
	corrects := m.Kind == chat.Edit || m.Kind == chat.Deletion
	var forClaude bool
	if verdict.Allowed && !corrects {
		if forClaude, err = h.isForClaude(tx, in, m, verdict.Role); err != nil {
			return err
		}
	}
	kept, err := h.concealed(tx, m)
	if err != nil {
		return err
	}
	stored, live, err := h.archive(tx, in, kept, forClaude)
	switch {
	case err != nil:
		return err
	case !verdict.Allowed && h.policy.InDoubt(m):
		return h.doubt(tx, in, sender, m)
	case corrects && live:
		return h.correct(tx, m, stored)
	case corrects:
		return nil
	case !verdict.Allowed:
		return h.refuse(tx, in, m, verdict.Reason)
	case !forClaude:
		h.logOncePerHour("not pushed", m, "it does not address Claude (requireMention)")
		return nil
	}
	earlier, repeat, err := tx.Delivery(in.Key, sender.Key, m.ID, m.Target)
	if replaces := earlier.Kind.IsPlaceholder() && !m.Kind.IsPlaceholder(); !live || repeat && !replaces || err != nil {
		return err
	}
	d := store.Delivery{
		ID: earlier.ID, Chat: in.Key, Sender: sender.Key, MessageID: m.ID, Target: m.Target, Kind: m.Kind, Role: verdict.Role,
		Row: stored.Row, Prepared: m.Kind != chat.Image && m.Kind != chat.Voice,
		SentAt: m.Time, FreshAt: m.Time, MovedAt: h.now,
	}
	if m.Kind.IsChange() || m.Kind == chat.Text && (kept.Text != m.Text || d.Row == 0) {
		d.Note = m.Text + hex.EncodeToString(bytes.Join(m.Votes, nil))
	}
	if err := h.countSkipped(tx, &d, m); err != nil {
		return err
	}
	if h.parked || h.policy.Halted() != nil {
		h.parked = true
		h.wakeIn(writeDelay)
		return tx.Enqueue(d)
	}
	if err := h.triage(tx, in, d, m); err != nil {
		return err
	}
	return h.dispatch(tx, in.Key)
}

// isEcho reports whether m is one of our own sends, come back.
func isEcho(tx *store.Tx, m chat.Message) (bool, error) {
	if !m.FromMe {
		return false, nil
	}
	_, ours, err := tx.Send(m.ID)
	return ours, err
}

// concealed returns m without the prompts and codes that an admin has put in it.
func (h *Hub) concealed(tx *store.Tx, m chat.Message) (_ chat.Message, err error) {
	if m.Text != "" && (m.FromMe || h.policy.IsAdminChat(m.Sender)) {
		m.Text, err = relay.Conceal(tx, m)
	}
	return m, err
}

// archive stores m or applies its change, if it may be kept. It returns the message
// that was stored or changed; live is false if there is nothing to act on.
func (h *Hub) archive(tx *store.Tx, in store.Peer, m chat.Message, forClaude bool) (stored store.Message, live bool, err error) {
	keeps := h.policy.Keeps(m.Chat)
	switch {
	case m.Kind == chat.Deletion:
		if has, err := tx.Has(in.Key, m.Target); !has && !keeps { // a hidden chat may not have been erased
			return stored, false, err
		}
		if stored, live, err = tx.Delete(m); stored.Media != nil {
			tx.OnCommit(func() { media.Remove(h.dir, stored.Media.File) })
		}
		return stored, live, err
	case m.Kind == chat.Reaction || m.Kind == chat.Vote:
		return stored, true, nil
	case m.Kind == chat.Edit && keeps:
		return tx.Edit(m)
	case keeps && (forClaude || h.policy.KeepsAll(m.Chat) || !h.policy.NeedsAddressing(m.Chat)):
		stored, _, err = tx.Add(m)
		return stored, stored.Row != 0, err
	case m.Kind != chat.Edit:
		err = tx.Note(m)
	}
	return stored, forClaude, err // the /listen that opens a group
}

// countSkipped notes how many of a group's messages went by since the last that was
// for Claude.
func (h *Hub) countSkipped(tx *store.Tx, d *store.Delivery, m chat.Message) error {
	if _, isCommand := commandIn(m, d.Role); isCommand || !m.Chat.IsGroup() || !h.policy.NeedsAddressing(m.Chat) {
		return nil
	}
	route, err := tx.Route(d.Chat)
	if err != nil || d.Row <= route.LastRow || route.Chosen != "" {
		return err
	}
	const mostCounted = 1000
	if d.Skipped, err = tx.CountSince(d.Chat, route.LastRow, d.Row, mostCounted); err != nil {
		return err
	}
	route.LastRow = d.Row
	return tx.SaveRoute(route)
}

// correct tells the session that had a message of its edit or deletion. One that
// is still queued needs no telling: it is read from the archive when it is pushed.
func (h *Hub) correct(tx *store.Tx, m chat.Message, original store.Message) error {
	had, found, err := tx.Delivery(original.ChatKey, original.SenderKey, original.ID, "")
	s := h.session(had.Session)
	if !found || had.Stage < store.Pushed || s == nil {
		return err
	}
	if _, repeat, err := tx.Delivery(had.Chat, had.Sender, m.ID, m.Target); repeat || err != nil {
		return err
	}
	d := store.Delivery{
		Chat: had.Chat, Sender: had.Sender, MessageID: m.ID, Target: m.Target, Kind: m.Kind, Role: had.Role, Row: had.Row,
		Prepared: true, SentAt: m.Time, FreshAt: h.now, MovedAt: h.now, Stage: store.Queued, Session: had.Session,
		// A guest's edit can ask anything, so it wants an answer as a new message would.
		Aside: had.Role == chat.Admin || m.Kind == chat.Deletion,
	}
	if m.Kind == chat.Deletion {
		d.Row, d.Note = 0, "(The sender deleted this message. Do not act on it.)"
		if had.Stage == store.Pushed {
			if err := tx.Move(had, store.Done); err != nil {
				return err
			}
		}
	}
	if err := tx.Enqueue(d); err != nil {
		return err
	}
	return h.dispatch(tx, d.Chat)
}

// ourMessage reports whether this program wrote a message, and for which session.
func ourMessage(tx *store.Tx, in store.Key, id string) (session string, ours bool, err error) {
	if id == "" {
		return "", false, nil
	}
	if send, found, err := tx.Send(id); found || err != nil {
		return send.Session, found && send.Chat == in, err
	}
	m, _, err := tx.Message(in, id) // older than the outbox remembers
	return "", m.Ours, err
}

// triage decides what an admitted message is: a command, an answer to a prompt,
// or something for a session. It stores the delivery, which from then on makes
// any repeat of the message count for nothing.
func (h *Hub) triage(tx *store.Tx, in store.Peer, d store.Delivery, m chat.Message) error {
	d.Stage, d.Aside = store.Queued, m.Kind == chat.Reaction
	if m.Kind == chat.Text {
		d.Note = "" // it may hold a code
	}
	if c, ok := commandIn(m, d.Role); ok {
		if err := h.obey(tx, in, m.Sender, &d, c); err != nil {
			return err
		}
	} else if answer, err := h.relay.Hear(tx, in, m, d.Role); err != nil {
		return err
	} else if answer.Taken {
		d.Stage, d.Note = store.Done, ""
		if answer.Settled != nil {
			if err := h.carryOut(tx, &d, *answer.Settled); err != nil {
				return err
			}
		}
	}
	return tx.Enqueue(d)
}

// unpark triages, in order, what arrived while all was halted.
func (h *Hub) unpark(tx *store.Tx) error {
	if !h.parked || h.policy.Halted() != nil {
		return nil
	}
	parked, err := tx.Parked(lineLength)
	if err != nil {
		return err
	}
	for _, d := range parked {
		m, ok, err := h.readmit(tx, &d)
		if err != nil {
			return err
		} else if !ok {
			continue
		}
		if m.Kind == chat.Text && !m.Edited {
			m.Text = cmp.Or(d.Note, m.Text)
		}
		if m.Kind == chat.Vote {
			votes, _ := hex.DecodeString(d.Note) // receive wrote it
			m.Text, m.Votes = "", slices.Collect(slices.Chunk(votes, sha256.Size))
		}
		in, err := tx.Peer(d.Chat)
		if err != nil {
			return err
		}
		d.MovedAt = h.now
		if err := h.triage(tx, in, d, m.Message); err != nil {
			return err
		}
	}
	clear(h.skip)
	h.wakeIn(0)
	tx.OnCommit(func() { h.parked = len(parked) == lineLength })
	return nil
}
