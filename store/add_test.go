package store

import (
	"reflect"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestMessageReadsBackAsStored(t *testing.T) {
	s := memoryShelf(t)
	for _, id := range []string{"3EB0C0FFEE", "3eb0c0ffee", "123", "12", "a\x00b"} {
		m := chat.Message{
			ID: id, Chat: grouped(1), Sender: paired(1, 1), SenderName: "Ana", Time: time.Unix(time.Now().Unix(), 0),
			FromMe: true, Ours: true, Kind: chat.Document, Text: "see\x00this", Forwarded: true, Edited: true,
			Media:   &chat.Media{Name: "a.pdf", MIME: "application/pdf", Size: 9, Ref: []byte{0, 1}, File: "1-a.pdf"},
			ReplyTo: id, Album: "x", Timer: time.Hour,
		}
		stored := s.add(m)
		got := fetch(s, func(tx *Tx) (Message, error) { m, _, err := tx.Message(stored.ChatKey, id); return m, err })
		if !reflect.DeepEqual(got, stored) || !reflect.DeepEqual(got.Message, m) {
			t.Errorf("got %+v\nwant %+v", got, stored)
		}
	}
}

func TestAddOnceAndPlaceholders(t *testing.T) {
	s := memoryShelf(t)
	m := said(grouped(1), numbered(1), 1, "hello")
	placeholder := m
	placeholder.Kind, placeholder.Text = chat.Undecryptable, ""
	first := s.add(placeholder)
	if filled := s.add(m); filled.Row != first.Row || filled.Kind != chat.Text {
		t.Errorf("%+v", filled)
	}
	for _, again := range []chat.Message{m, placeholder} {
		if got, fresh := s.try((*Tx).Add, again); fresh || got.Text != "hello" {
			t.Errorf("%+v, %v", got, fresh)
		}
	}
	if p := s.meet(m.Chat); p.Unread != 1 {
		t.Errorf("%d unread", p.Unread)
	}

	shadow := said(grouped(1), numbered(2), 0, "hello")
	shadow.Text = "forged"
	s.add(shadow)
	if got := fetch(s, func(tx *Tx) (Message, error) { m, _, err := tx.Message(first.ChatKey, "hello"); return m, err }); got.Row != first.Row {
		t.Errorf("shadowed by %+v", got)
	}
	s.wantExactIndex()
}

func TestAddKeepsTheChatCurrent(t *testing.T) {
	s := memoryShelf(t)
	ana, me := numbered(1), numbered(9)
	key := s.meet(ana).Key
	want := func(unread int, written bool) {
		t.Helper()
		if p, w := s.meet(ana), fetch(s, func(tx *Tx) (bool, error) { return tx.HasWritten(key) }); p.Unread != unread || w != written {
			t.Errorf("%d unread, written %v", p.Unread, w)
		}
	}
	own := func(second int, text string, ours bool) {
		m := said(ana, me, second, text)
		m.FromMe, m.Ours = true, ours
		s.add(m)
	}
	own(1, "z", false)
	want(0, false)
	s.add(said(ana, ana, 1, "y"))
	s.add(said(ana, ana, 1, "x"))
	own(2, "by Claude", true)
	want(2, true)
	own(3, "on the phone", false)
	want(0, true)
	s.wantChat(ana, "z", "y", "x", "by Claude", "on the phone")

	m := said(ana, ana, 0, "vanishing")
	m.Time, m.Timer, m.SenderName = time.Now(), 24*time.Hour, "Ana"
	s.add(m)
	s.apply(chat.Update{Address: ana, Timer: &chat.Timer{SetAt: atSecond(5)}})
	if p := s.meet(ana); p.Timer.After != m.Timer || p.Name != "Ana" || p.Saved {
		t.Errorf("%+v", p)
	}
}

func TestImportInAnyOrder(t *testing.T) {
	s := memoryShelf(t)
	team, ana, bo := grouped(1), paired(1, 1), numbered(2)
	live := said(team, ana, 9, "live")
	live.SenderName = "Ana now"
	s.add(live)
	edited, deleted, expired := said(team, ana, 2, "tpyo"), said(team, bo, 3, "oops"), said(team, bo, 4, "gone")
	edited.SenderName, expired.Timer = "Ana then", time.Hour
	history := []chat.Message{
		changeOf(chat.Edit, edited, ana, 6, "typo"), changeOf(chat.Edit, edited, ana, 5, "tyop"),
		changeOf(chat.Deletion, deleted, bo, 5, ""), changeOf(chat.Reaction, edited, bo, 5, "👍"),
		{ID: "first", Sender: bo, Time: atSecond(1), Kind: chat.Undecryptable}, {ID: "nobody's"},
		live, expired, deleted, edited, said(team, bo, 1, "first"), said(team, hidden(1), 2, "tpyo"),
	}
	for range 2 {
		s.load(team, history...)
		s.wantChat(team, "first", "typo", "live")
		s.wantExactIndex()
	}
	if p := s.meet(team); p.Unread != 1 || !p.LastAt.Equal(live.Time) || s.meet(ana).Name != "Ana now" {
		t.Errorf("%+v, %+v", p, s.meet(ana))
	}
}

func TestNoteKeepsOnlyAnAnchor(t *testing.T) {
	s := fileShelf(t)
	ana := numbered(1)
	for second, id := range map[int]string{1: "A", 3: "C", 2: "B"} {
		m := said(ana, ana, second, "confidential")
		m.ID, m.SenderName = id, "Ana"
		s.do(func(tx *Tx) error { return tx.RecordUnkept(m) })
	}
	p := s.meet(ana)
	anchor := func() chat.Message {
		return fetch(s, func(tx *Tx) (chat.Message, error) { m, _, err := tx.Anchor(p.Key); return m, err })
	}
	if m := anchor(); m.ID != "C" || m.Chat != ana || !m.Time.Equal(atSecond(3)) || p.Name != "Ana" || s.onDisk("confidential") {
		t.Errorf("%+v, %+v", m, p)
	}
	s.load(ana, said(ana, ana, 5, "later"), said(ana, ana, 4, "oldest"))
	if m := anchor(); m.ID != "oldest" {
		t.Errorf("%+v", m)
	}
}
