package store

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestOnlyTheAuthorEditsAndTheNewestWins(t *testing.T) {
	s := memoryShelf(t)
	ana, admin := numbered(1), numbered(2)
	s.apply(chat.Update{Address: grouped(1), Members: []chat.Member{{Address: admin, Admin: true}}})
	m := said(grouped(1), ana, 1, "monday")
	s.add(m)
	for _, step := range []struct {
		by     chat.Address
		second int
		text   string
		want   bool
	}{{admin, 2, "never", false}, {ana, 4, "friday", true}, {ana, 4, "friday", false}, {ana, 3, "tuesday", false}} {
		if got, ok := s.try((*Tx).Edit, changeOf(chat.Edit, m, step.by, step.second, step.text)); ok != step.want || got.Edited != ok {
			t.Errorf("%+v: %v", step, ok)
		}
	}
	s.wantFound("monday")
	s.wantFound("friday", "friday")
	s.wantExactIndex()
}

func TestDeletedStaysDeleted(t *testing.T) {
	s := memoryShelf(t)
	team, ana, bo, admin := grouped(1), numbered(1), numbered(2), numbered(3)
	s.apply(chat.Update{Address: team, Members: []chat.Member{{Address: bo}, {Address: admin, Admin: true}}})
	deleteAs := func(by chat.Address, m chat.Message) bool {
		_, ok := s.try((*Tx).Delete, changeOf(chat.Deletion, m, by, 9, ""))
		return ok
	}
	var m []chat.Message
	for i, text := range []string{"kept", "by author", "by admin", "kept too", "early by author", "early by admin"} {
		m = append(m, said(team, ana, i, text))
	}
	s.add(m[0])
	s.add(m[1])
	last := s.add(m[2])
	got := []bool{deleteAs(bo, m[0]), deleteAs(ana, m[1]), deleteAs(admin, m[2]), deleteAs(bo, m[3]), deleteAs(ana, m[4]), deleteAs(admin, m[5])}
	if !slices.Equal(got, []bool{false, true, true, false, false, false}) {
		t.Error(got)
	}
	if p := s.meet(team); p.Unread != 1 || !p.LastAt.Equal(m[0].Time) {
		t.Errorf("%+v", p)
	}
	if next := s.add(said(team, bo, 2, "same second")); next.Row <= last.Row {
		t.Errorf("row %d follows %d", next.Row, last.Row)
	}
	for _, again := range m {
		s.try((*Tx).Add, again)
	}
	s.load(team, m...)
	s.wantChat(team, "kept", "same second", "kept too")
	s.wantExactIndex()
}

func TestRemovedTextLeavesTheDisk(t *testing.T) {
	ana := numbered(1)
	erase := func(tx *Tx, m Message) error { return tx.Erase(m.ChatKey) }
	for name, c := range map[string]struct {
		others int
		remove func(*Tx, Message) error
	}{
		"delete": {50, func(tx *Tx, m Message) error {
			_, _, err := tx.Delete(changeOf(chat.Deletion, m.Message, ana, 2, ""))
			return err
		}},
		"edit": {50, func(tx *Tx, m Message) error {
			_, _, err := tx.Edit(changeOf(chat.Edit, m.Message, ana, 2, "harmless"))
			return err
		}},
		"expire":     {50, func(tx *Tx, m Message) error { return tx.Expire(m.Time.Add(m.Timer)) }},
		"erase":      {50, erase},
		"erase many": {eraseBatch + 50, erase},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := fileShelf(t)
				secret := s.add(chat.Message{ID: "1", Chat: ana, Sender: ana, Time: time.Now(), Timer: time.Hour, Text: "the Xylophone"})
				var others []chat.Message
				for i := range c.others {
					others = append(others, said(ana, ana, i, fmt.Sprint("the filler ", i)))
				}
				s.load(ana, others...)
				s.add(said(numbered(2), numbered(2), 1, "the bystander"))
				if !s.onDisk("Xylophone") || !s.onDisk("xylophone") {
					t.Fatal("the text and its token should be on disk at first")
				}
				// A reader keeps the log from being emptied at the first try.
				_ = s.View(func(tx *Tx) error {
					_, _ = tx.Groups()
					s.do(func(tx *Tx) error { return c.remove(tx, secret) })
					time.Sleep(scrubDelay * 3 / 2)
					return nil
				})
				synctest.Sleep(scrubDelay)
				if s.onDisk("ylophone") {
					t.Error("still on disk")
				}
				s.wantFound("bystander", "the bystander")
				s.wantExactIndex()
			})
		})
	}
}

func TestDisappearingMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memoryShelf(t)
		ana := numbered(1)
		m := chat.Message{ID: "1", Chat: ana, Sender: ana, Time: time.Now(), Timer: time.Hour, Kind: chat.Voice, Media: &chat.Media{}}
		row := s.add(m).Row
		s.do(func(tx *Tx) error { return tx.SetFile(row, "1.ogg") })
		s.do(func(tx *Tx) error { return tx.SetTranscript(row, "call me") })
		expire := func() (files []string) {
			s.RemoveFilesBy(func(name string) { files = append(files, name) })
			s.do(func(tx *Tx) error { return tx.Expire(time.Now()) })
			return files
		}

		time.Sleep(time.Hour - time.Second)
		if files, found := expire(), s.search(Query{Text: "call", Scope: chat.Scope{All: true}}); files != nil || len(found) != 1 || !found[0].Transcribed {
			t.Errorf("a second early: %v, %+v", files, found)
		}
		time.Sleep(time.Second)
		s.wantFound("call")
		s.wantChat(ana)
		if err := s.Update(func(tx *Tx) error { return tx.SetFile(row, "2.ogg") }); !chat.NotFound.Is(err) {
			t.Error(err)
		}
		if files := expire(); !slices.Equal(files, []string{"1.ogg"}) {
			t.Error(files)
		}
		if _, fresh := s.try((*Tx).Add, m); fresh || s.meet(ana).Unread != 0 {
			t.Error("it came back")
		}
		s.wantExactIndex()
	})
}
