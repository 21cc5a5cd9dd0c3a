package store

import (
	"cmp"
	"slices"

	"whatsapp-channel/internal/chat"
)

// Import stores stretches of history, with the changes in them. The
// unread count comes from each Chat alone. A message without an id or a sender is
// left out, so that it cannot keep the others from being stored.
func (tx *Tx) Import(histories ...chat.History) error {
	run := importer{tx: tx, peers: map[chat.Address]Peer{}}
	for _, h := range histories {
		if err := run.upsertPeers(h); err != nil {
			return err
		}
	}
	// Nobody is looked up until all are stored, since storing one can merge two.
	for a := range run.peers {
		var err error
		if run.peers[a], _, err = tx.lookUp(a); err != nil {
			return err
		}
	}
	for _, h := range histories {
		if err := run.put(h); err != nil {
			return err
		}
	}
	if err := run.index(); err != nil {
		return err
	}
	for _, h := range histories {
		if err := run.change(h); err != nil {
			return err
		}
	}
	return nil
}

// An importer stores first and indexes afterwards, all chats in one ascending
// run, which FTS5 writes as one segment.
type importer struct {
	tx        *Tx
	peers     map[chat.Address]Peer
	unindexed []Message
}

// upsertPeers stores a chat and everyone who wrote in it. An old push name only fills a gap.
func (run *importer) upsertPeers(h chat.History) error {
	for _, m := range h.Messages {
		p, seen := run.peers[m.Sender]
		if m.Sender.IsZero() || seen && (p.pushName != "" || m.SenderName == "") {
			continue
		}
		p, err := run.tx.UpsertPeer(m.Sender)
		if err != nil {
			return err
		}
		if err := run.tx.rename(&p, "", cmp.Or(p.pushName, m.SenderName)); err != nil {
			return err
		}
		run.peers[m.Sender] = p
	}
	key, err := run.tx.apply(h.Chat)
	if err == nil {
		run.peers[h.Chat.Address], err = run.tx.Peer(key)
	}
	return err
}

func (run *importer) put(h chat.History) error {
	var originals []*chat.Message
	for i, m := range h.Messages {
		if !m.Sender.IsZero() && m.ID != "" && !m.Kind.IsChange() {
			originals = append(originals, &h.Messages[i])
		}
	}
	slices.SortStableFunc(originals, func(a, b *chat.Message) int { return a.Time.Compare(b.Time) })
	in := run.peers[h.Chat.Address]
	var newest int64
	var theyWrote bool
	for _, m := range originals {
		stored, outcome, err := run.tx.put(newMessage(*m, in, run.peers[m.Sender]))
		if err != nil {
			return err
		}
		if outcome != inserted {
			continue
		}
		newest, theyWrote = stored.Row, theyWrote || !m.FromMe
		// A placeholder must be in the index before its content can replace it.
		run.unindexed = append(run.unindexed, stored)
		if m.Kind.IsPlaceholder() {
			if err := run.index(); err != nil {
				return err
			}
		}
	}
	if newest == 0 {
		return nil
	}
	return run.tx.noteNewest(in.Key, newest, in.Unread, theyWrote)
}

func (run *importer) index() error {
	slices.SortFunc(run.unindexed, func(a, b Message) int { return cmp.Compare(a.Row, b.Row) })
	for _, m := range run.unindexed {
		if err := run.tx.index(m.Row, tokensOf(m)); err != nil {
			return err
		}
	}
	run.unindexed = run.unindexed[:0]
	return nil
}

func (run *importer) change(h chat.History) (err error) {
	in := run.peers[h.Chat.Address]
	for _, m := range h.Messages {
		switch {
		case err != nil || m.Sender.IsZero():
		case m.Kind == chat.Edit:
			_, _, err = run.tx.edit(in, run.peers[m.Sender], m)
		case m.Kind == chat.Deletion:
			_, _, err = run.tx.delete(in, run.peers[m.Sender], m.Target)
		case m.Kind == chat.Reaction, m.Kind == chat.Vote:
			err = run.tx.respond(in, run.peers[m.Sender], m)
		case m.Kind == chat.HDCopy:
			err = run.tx.useHDCopy(in, run.peers[m.Sender], m)
		}
	}
	return err
}
