package hub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// Receive takes messages from the link. Once it returns nil, they and all that
// follows from them are on disk, and WhatsApp may be acknowledged.
func (h *Hub) Receive(ctx context.Context, messages ...chat.Message) error {
	h.settleSpellings(ctx)
	if err := ctx.Err(); err != nil {
		return err // the gate may not have had its answer
	}
	return h.step(func(tx *store.Tx) error { return h.receiveAll(tx, messages) })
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

	verdict := h.policy.Admit(m)
	if verdict.Allowed && h.doubting { // what they wrote while in doubt came first
		if err := h.receiveDoubted(tx, in.Key, sender.Key); err != nil {
			return err
		}
	}
	stored, live, err := h.archive(tx, m)
	if err != nil {
		return err
	}
	if !verdict.Allowed && h.policy.InDoubt(m) {
		return h.doubt(tx, in, sender, m)
	}
	if m.Kind == chat.Edit || m.Kind == chat.Deletion {
		if !live {
			return nil
		}
		return h.correct(tx, m, stored)
	}
	if !verdict.Allowed {
		return h.refuse(tx, in, m, verdict.Reason)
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
	if m.Kind.IsChange() {
		d.Note = m.Text + hex.EncodeToString(bytes.Join(m.Votes, nil))
	}
	// Mentions are not archived, so this cannot wait until the message is unparked.
	if forClaude, err := h.isForClaude(tx, &d, m); !forClaude {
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

// archive stores m or applies its change, if its chat may be read. It returns
// the message that was stored or changed; live is false if there is none.
func (h *Hub) archive(tx *store.Tx, m chat.Message) (stored store.Message, live bool, err error) {
	switch {
	case m.Kind == chat.Deletion: // also in a chat that is hidden but not erased
		if stored, live, err = tx.Delete(m); stored.Media != nil {
			tx.OnCommit(func() { media.Remove(h.dir, stored.Media.File) })
		}
		return stored, live, err
	case m.Kind == chat.Reaction || m.Kind == chat.Vote:
		return stored, true, nil
	case !h.policy.Keeps(m.Chat):
		if m.Kind != chat.Edit {
			err = tx.Note(m)
		}
		return stored, false, err
	case m.Kind == chat.Edit:
		return tx.Edit(m)
	}
	stored, _, err = tx.Add(m)
	return stored, stored.Row != 0, err
}

func (h *Hub) refuse(tx *store.Tx, in store.Peer, m chat.Message, reason string) error {
	h.log.Info("refused", "chat", m.Chat, "from", m.Sender, "why", reason)
	if m.FromMe && !in.Address.IsGroup() && !h.policy.IsSelf(in.Address) {
		return nil // the owner's own conversations would crowd out the list
	}
	return tx.Refuse(in.Key, reason)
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
		// A guest's edit can ask anything, so it binds the session as a new message would.
		Aside: had.Role == chat.Admin || m.Kind == chat.Deletion,
	}
	if m.Kind == chat.Deletion {
		d.Row, d.Note = 0, "(The sender deleted this message. Do not act on it.)"
		// A session at work hears of this only after its turn, so until it answers or
		// falls silent, a guest's request goes on limiting what it may read.
		if had.Stage == store.Pushed && (had.Role == chat.Admin || h.isSilent(s) && h.now.Sub(had.MovedAt) > silentAfter) {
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

// isForClaude sets aside what is admitted but not meant for us: talk among a
// group's members, reactions to other people, and another linked copy's output.
func (h *Hub) isForClaude(tx *store.Tx, d *store.Delivery, m chat.Message) (bool, error) {
	if fromAnotherCopy(m) {
		h.log.Info("refused", "chat", m.Chat, "why", "it is labelled as Claude's, so another linked program wrote it")
		// That copy will say the same of this warning, so it must be rare.
		return false, h.out.Warn(tx, "labelled", h.now.Add(-time.Hour), "A message from another linked device begins as Claude's do, "+
			"so it was not passed on. If you wrote it, send it from the phone or begin it otherwise.")
	}
	if m.Kind == chat.Reaction && !markup.IsEmoji(m.Text) {
		return false, nil // taken back, or words that would pass for needing no answer
	}
	if !m.Kind.IsChange() && !m.Chat.IsGroup() {
		return true, nil
	}
	_, toClaude, err := ourMessage(tx, d.Chat, m.Target+m.ReplyTo)
	if m.Kind.IsChange() || err != nil {
		return toClaude && d.Note != "", err
	}
	route, err := tx.Route(d.Chat)
	if err != nil {
		return false, err
	}
	tied := route.Chosen != ""
	if _, command := commandIn(m, d.Role); command || h.policy.Addressed(chat.Message{Chat: m.Chat}, false, tied) {
		return true, nil
	}
	if !h.policy.Addressed(m, toClaude, tied) {
		h.log.Info("not pushed", "chat", m.Chat, "from", m.Sender, "why", "it does not address Claude (requireMention)")
		return false, nil
	}
	if d.Row <= route.LastRow {
		return true, nil
	}
	const mostCounted = 1000
	if d.Skipped, err = tx.CountSince(d.Chat, route.LastRow, d.Row, mostCounted); err != nil {
		return false, err
	}
	route.LastRow = d.Row
	return true, tx.SaveRoute(route)
}

// fromAnotherCopy reports whether a second copy of this program, linked to the same
// account, may have written m. The two would answer each other for ever.
func fromAnotherCopy(m chat.Message) bool {
	labelled := strings.HasPrefix(m.Text, outbox.Mark) && m.Text != outbox.Mark || strings.HasPrefix(m.Text, relay.PermissionHeading)
	return labelled && m.FromMe && !m.FromPhone && !m.Forwarded && !m.Kind.IsChange()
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
	if c, ok := commandIn(m, d.Role); ok {
		if err := h.obey(tx, in, &d, c); err != nil {
			return err
		}
	} else if answer, err := h.relay.Hear(tx, in, m, d.Role); err != nil {
		return err
	} else if answer.Taken {
		d.Stage, d.Note = store.Done, ""
		if answer.Settled != nil {
			if err := h.carryOut(tx, in, &d, *answer.Settled); err != nil {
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
