package hub

import (
	"log/slog"
	"maps"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// observeSender shows the gate who has written. Someone who writes in a group is in
// it, whatever its list of members says.
func (st *step) observeSender(m chat.Message) error {
	in, sender := m.Sender, []chat.Address{m.Sender}
	if m.Chat.IsGroup() && st.policy.MayWrite(m.Chat).Allowed && !st.policy.OnlyAdmins(sender) {
		if err := st.tx.AddPeople(m.Chat, sender); err != nil {
			return err
		}
		in = m.Chat
	}
	defer st.readPolicy()
	return st.gate.Observe(in, m.Sender)
}

// keepPins pins new admins and trusted chats before the archive can learn of anyone
// else there, and tells the admins of each right that has lapsed.
func (st *step) keepPins() error {
	if st.policy == st.pinned {
		return nil
	}
	for _, name := range st.policy.Pinned() {
		in, err := st.tx.PeerAt(chat.AddressOf(name))
		if err != nil {
			return err
		}
		people, err := outbox.People(st.tx, in)
		if err == nil {
			err = st.gate.Observe(in.Address, people...)
		}
		if err != nil {
			return err
		}
	}
	st.readPolicy()
	for _, lapse := range st.policy.Lapses() {
		if err := st.Outbox.Warn(st.tx, "lapse "+string(lapse.Entry.JID+lapse.Newcomer.LID), time.Time{}, lapse.String()); err != nil {
			return err
		}
	}
	st.tx.OnCommit(func() { st.pinned = st.policy })
	return nil
}

func (st *step) refuse(in store.Peer, m chat.Message, reason string) error {
	st.tallies.count(st.log, "refused", m, reason)
	if m.FromMe && !in.Address.IsGroup() && !st.policy.IsSelf(in.Address) {
		return nil // the owner's own conversations would crowd out the list
	}
	return st.tx.Refuse(in.Key, reason)
}

// tallies count each chat's messages that were not for Claude. A line for each would
// let a busy group push the audit trail out of the log.
type tallies map[tallyKey]*tally

type tallyKey struct {
	chat      chat.JID
	what, why string
}

type tally struct {
	since time.Time
	more  int
}

// count logs the first such message, and counts the rest until they are flushed.
func (all tallies) count(log *slog.Logger, what string, m chat.Message, why string) {
	key := tallyKey{m.Chat.JID, what, why}
	if t := all[key]; t != nil {
		t.more++
		return
	}
	all[key] = &tally{since: time.Now()}
	log.Info(what, "chat", m.Chat, "from", m.Sender, "why", why)
}

// flush logs the counts that began before this time.
func (all tallies) flush(log *slog.Logger, before time.Time) {
	maps.DeleteFunc(all, func(key tallyKey, t *tally) bool {
		if t.more > 0 && !t.since.After(before) {
			log.Info(key.what, "chat", chat.AddressOf(key.chat), "more", t.more, "since", t.since.Format(time.RFC3339))
		}
		return !t.since.After(before)
	})
}
