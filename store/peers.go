package store

import (
	"cmp"
	"time"

	"whatsapp-channel/internal/chat"
)

// A Key stands for one person or group. It is never reused.
type Key int64

// A Peer is a person or a group, and the chat with them.
type Peer struct {
	Key     Key
	Address chat.Address
	Name    string // from the address book or the subject, else the push name
	Saved   bool   // Name is not the person's own claim
	Unread  int
	LastAt  time.Time // of the newest stored message
	Timer   chat.Timer

	pushName string
	lastRow  int64
}

// Label returns the name, else the address.
func (p Peer) Label() string { return cmp.Or(p.Name, p.Address.String()) }

// PushName returns the name that a person has chosen, whatever the address book says.
func (p Peer) PushName() string { return p.pushName }

const selectPeers = `SELECT id, coalesce(jid, lid), coalesce(lid, ''), name, push_name, unread, last_row, timer, timer_at FROM peers `

func scanPeer(s scanner) (Peer, error) {
	var p Peer
	var timer, timerAt int64
	err := s.Scan((*int64)(&p.Key), (*string)(&p.Address.JID), (*string)(&p.Address.LID),
		&p.Name, &p.pushName, &p.Unread, &p.lastRow, &timer, &timerAt)
	p.Saved = p.Name != ""
	p.Name = cmp.Or(p.Name, p.pushName)
	p.LastAt = timeAt(p.lastRow >> seqBits)
	p.Timer = chat.Timer{After: time.Duration(timer) * time.Second, SetAt: timeAt(timerAt)}
	return p, err
}

// Peer returns the peer with this key. A key that was merged away is NotFound.
func (tx *Tx) Peer(k Key) (Peer, error) {
	p, found, err := tx.one(scanPeer, selectPeers+`WHERE id = ?`, k)
	if err == nil && !found {
		err = chat.NotFound.Errorf("the archive has no chat or person with key %d", k)
	}
	return p, err
}

// Find returns the peer that has this name.
func (tx *Tx) Find(j chat.JID) (Peer, bool, error) {
	if j.IsLID() {
		return tx.one(scanPeer, selectPeers+`WHERE lid = ?`, string(j))
	}
	return tx.one(scanPeer, selectPeers+`WHERE jid = ?`, string(j))
}

// lookUp finds a peer without recording anything about it.
func (tx *Tx) lookUp(a chat.Address) (Peer, bool, error) {
	p, found, err := tx.Find(a.JID)
	if err != nil || found || a.LID == "" {
		return p, found, err
	}
	return tx.Find(a.LID)
}

// UpsertPeer returns the peer at a. It creates one for a stranger, and merges two
// that a shows to be one person. It writes nothing when nothing is new.
func (tx *Tx) UpsertPeer(a chat.Address) (Peer, error) {
	a = chat.AddressOf(a.JID, a.LID)
	if a.IsZero() {
		return Peer{}, chat.Invalid.Errorf("a chat or sender has no address")
	}
	if a.IsGroup() {
		a.LID = ""
	}
	p, found, err := tx.Find(a.JID)
	if err != nil || found && (a.LID == "" || a.LID == p.Address.LID) {
		return p, err
	}
	var key Key
	if a.LID == "" || a.LID == a.JID {
		key, err = tx.createPeer(a)
	} else {
		key, err = tx.joinNumberAndLID(a, p)
	}
	if err != nil {
		return Peer{}, err
	}
	return tx.Peer(key)
}

// PeerAt returns the peer at an address that has been kept for a while. Its number
// may have passed to someone else since, and is not paired with its LID again.
func (tx *Tx) PeerAt(a chat.Address) (Peer, error) {
	if p, found, err := tx.Find(cmp.Or(a.LID, a.JID)); found || err != nil {
		return p, err
	}
	return tx.UpsertPeer(a)
}

func (tx *Tx) createPeer(a chat.Address) (Key, error) {
	id, err := tx.insert(`INSERT INTO peers (jid, lid) VALUES (nullif(?1, ?2), nullif(?2, ''))`, a.JID, a.LID)
	return Key(id), err
}

// Apply records news about a person or chat.
func (tx *Tx) Apply(u chat.Update) error {
	_, err := tx.apply(u)
	return err
}

func (tx *Tx) apply(u chat.Update) (Key, error) {
	p, err := tx.UpsertPeer(u.Address)
	if err != nil {
		return 0, err
	}
	if err := tx.rename(&p, u.Name, u.PushName); err != nil {
		return 0, err
	}
	if u.Unread != nil && *u.Unread != p.Unread {
		if err := tx.exec(`UPDATE peers SET unread = ? WHERE id = ?`, max(*u.Unread, 0), p.Key); err != nil {
			return 0, err
		}
	}
	if u.Read != nil {
		if err := tx.markRead(p, *u.Read); err != nil {
			return 0, err
		}
	}
	if u.Flagged {
		if err := tx.exec(`UPDATE peers SET unread = max(unread, 1) WHERE id = ?`, p.Key); err != nil {
			return 0, err
		}
	}
	if u.Timer != nil {
		if err := tx.setTimer(p.Key, *u.Timer); err != nil {
			return 0, err
		}
	}
	if len(u.Members) == 0 || !p.Address.IsGroup() {
		return p.Key, nil
	}
	return p.Key, tx.setMembers(p.Key, u.Members)
}

// rename sets those of p's names that are not empty, in the table and in p.
func (tx *Tx) rename(p *Peer, saved, push string) error {
	if saved == "" && p.Saved {
		saved = p.Name
	}
	push = cmp.Or(push, p.pushName)
	shown := cmp.Or(saved, push)
	if shown == p.Name && push == p.pushName && p.Saved == (saved != "") {
		return nil
	}
	p.Name, p.pushName, p.Saved = shown, push, saved != ""
	return tx.exec(`UPDATE peers SET name = ?, push_name = ?, folded_name = ? WHERE id = ?`, saved, push, fold(shown), p.Key)
}

func (tx *Tx) setTimer(k Key, t chat.Timer) error {
	return tx.exec(`UPDATE peers SET timer = ?1, timer_at = ?2 WHERE id = ?3 AND timer_at <= ?2 AND (timer, timer_at) != (?1, ?2)`,
		int64(t.After/time.Second), secondsOf(t.SetAt), k)
}

func (tx *Tx) setMembers(group Key, members []chat.Member) error {
	var keys []Key
	for _, m := range members {
		if m.Address.IsZero() {
			continue
		}
		p, err := tx.UpsertPeer(m.Address)
		if err != nil {
			return err
		}
		// Nothing says who chose a member's name, so it counts as their own claim.
		if p.Name == "" {
			if err := tx.rename(&p, "", m.Name); err != nil {
				return err
			}
		}
		keys = append(keys, p.Key)
		err = tx.exec(`INSERT INTO members VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET admin = ?3 WHERE admin != ?3`, group, p.Key, m.Admin)
		if err != nil {
			return err
		}
	}
	return tx.exec(`DELETE FROM members WHERE chat = ? AND member NOT IN (SELECT value FROM json_each(?))`, group, jsonList(keys))
}

// AddPeople records that these people are in a chat, among others.
func (tx *Tx) AddPeople(in chat.Address, people []chat.Address) error {
	for _, person := range people {
		p, err := tx.UpsertPeer(person)
		if err == nil && in.IsGroup() {
			err = tx.exec(`INSERT OR IGNORE INTO members SELECT id, ?, 0 FROM peers WHERE jid = ?`, p.Key, in.JID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Members returns a group's members: admins first, then by name.
func (tx *Tx) Members(group Key) ([]chat.Member, error) {
	return tx.all(func(s scanner) (m chat.Member, err error) {
		err = s.Scan(&m.Address.JID, &m.Address.LID, &m.Name, &m.Admin)
		return m, err
	}, `SELECT coalesce(jid, lid), coalesce(lid, ''), iif(name = '', push_name, name), admin
		FROM members JOIN peers ON id = member WHERE chat = ?
		ORDER BY admin DESC, folded_name = '', folded_name, id`, group)
}

// HasWritten reports whether the other side has ever written in the chat.
func (tx *Tx) HasWritten(chatKey Key) (bool, error) {
	written, _, err := tx.one(scalar[bool], `SELECT has_written FROM peers WHERE id = ?`, chatKey)
	return written, err
}
