package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

// A shelf is a store whose every call is a transaction that must succeed.
type shelf struct {
	*Store
	t *testing.T
}

func shelfAt(t *testing.T, path string) shelf {
	t.Helper()
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return shelf{s, t}
}

func memoryShelf(t *testing.T) shelf { return shelfAt(t, "") }
func fileShelf(t *testing.T) shelf   { return shelfAt(t, filepath.Join(t.TempDir(), "archive.db")) }

func (s shelf) do(fn func(*Tx) error) {
	s.t.Helper()
	if err := s.Update(fn); err != nil {
		s.t.Fatal(err)
	}
}

// fetch returns the result of one call.
func fetch[T any](s shelf, fn func(*Tx) (T, error)) (v T) {
	s.t.Helper()
	s.do(func(tx *Tx) (err error) { v, err = fn(tx); return err })
	return v
}

// try gives m to Add, Edit or Delete.
func (s shelf) try(method func(*Tx, chat.Message) (Message, bool, error), m chat.Message) (stored Message, ok bool) {
	s.t.Helper()
	s.do(func(tx *Tx) (err error) { stored, ok, err = method(tx, m); return err })
	return stored, ok
}

func (s shelf) add(m chat.Message) Message {
	s.t.Helper()
	stored, fresh := s.try((*Tx).Add, m)
	if !fresh {
		s.t.Fatalf("%q was not fresh", m.Text)
	}
	return stored
}

func (s shelf) apply(u chat.Update) {
	s.t.Helper()
	s.do(func(tx *Tx) error { return tx.Apply(u) })
}

func (s shelf) load(in chat.Address, messages ...chat.Message) {
	s.t.Helper()
	s.do(func(tx *Tx) error { return tx.Import(chat.History{Chat: chat.Update{Address: in}, Messages: messages}) })
}

func (s shelf) meet(a chat.Address) Peer {
	s.t.Helper()
	return fetch(s, func(tx *Tx) (Peer, error) { return tx.UpsertPeer(a) })
}

func (s shelf) search(q Query) []Message {
	s.t.Helper()
	return fetch(s, func(tx *Tx) (found []Message, err error) {
		for q.Limit = limitOr(q.Limit); ; {
			more, err := tx.Search(q)
			stop, stopped := errors.AsType[*SearchStopped](err)
			found = append(found, more...)
			if !stopped {
				return found, err
			}
			q.Before.Row, q.Limit = stop.Row, q.Limit-len(more)
		}
	})
}

func (s shelf) wantTexts(got []Message, want ...string) {
	s.t.Helper()
	var texts []string
	for _, m := range got {
		texts = append(texts, m.Text)
	}
	if !slices.Equal(texts, want) {
		s.t.Errorf("got %q, want %q", texts, want)
	}
}

func (s shelf) wantPage(p Page, want ...string) {
	s.t.Helper()
	s.wantTexts(fetch(s, func(tx *Tx) ([]Message, error) { return tx.Messages(p) }), want...)
}

func (s shelf) wantChat(a chat.Address, want ...string) {
	s.t.Helper()
	s.wantPage(Page{Chat: s.meet(a).Key}, want...)
}

func (s shelf) wantFound(text string, want ...string) {
	s.t.Helper()
	s.wantTexts(s.search(Query{Text: text, Scope: chat.Scope{All: true}}), want...)
}

// wantExactIndex checks that the index holds each message's tokens and no others.
func (s shelf) wantExactIndex() {
	s.t.Helper()
	var want []string
	for _, m := range fetch(s, func(tx *Tx) ([]Message, error) { return tx.all(scanMessage, selectMessages) }) {
		for token := range bytes.FieldsSeq([]byte(tokensOf(m))) {
			want = append(want, fmt.Sprintf("%d %s", m.Row, token))
		}
	}
	got := fetch(s, func(tx *Tx) ([]string, error) {
		return tx.all(scalar[string], `SELECT doc || ' ' || term FROM search_tokens ORDER BY 1`)
	})
	slices.Sort(want)
	want = slices.Compact(want)
	if !slices.Equal(got, want) {
		s.t.Errorf("the index holds %d entries, want %d:\n%.500s\n%.500s", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
	if verdict := fetch(s, func(tx *Tx) ([]string, error) { return tx.all(scalar[string], `PRAGMA integrity_check`) }); verdict[0] != "ok" {
		s.t.Error(verdict)
	}
}

// onDisk reports whether any of the database's files holds text.
func (s shelf) onDisk(text string) bool {
	s.t.Helper()
	for _, suffix := range []string{"", "-wal"} {
		data, err := os.ReadFile(s.path + suffix)
		if err != nil && !os.IsNotExist(err) {
			s.t.Fatal(err)
		}
		if bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}

func numbered(n int) chat.Address {
	return chat.AddressOf(chat.JID(fmt.Sprintf("1555555%04d@s.whatsapp.net", n)))
}
func hidden(n int) chat.Address  { return chat.AddressOf(chat.JID(fmt.Sprintf("88%d@lid", n))) }
func grouped(n int) chat.Address { return chat.AddressOf(chat.JID(fmt.Sprintf("120363%d@g.us", n))) }
func paired(number, lid int) chat.Address {
	return chat.AddressOf(numbered(number).JID, hidden(lid).JID)
}

func atSecond(n int) time.Time { return time.Unix(900_000_000+int64(n), 0) }

// said returns a message whose id is its text.
func said(in, by chat.Address, second int, text string) chat.Message {
	return chat.Message{ID: text, Chat: in, Sender: by, Time: atSecond(second), Kind: chat.Text, Text: text}
}

func changeOf(kind chat.Kind, m chat.Message, by chat.Address, second int, text string) chat.Message {
	return chat.Message{ID: "change", Kind: kind, Target: m.ID, Chat: m.Chat, Sender: by, Time: atSecond(second), Text: text}
}
