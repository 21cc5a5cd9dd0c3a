package store

import (
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestPaging(t *testing.T) {
	s := memoryShelf(t)
	ana := numbered(1)
	row := map[string]int64{}
	for _, m := range []chat.Message{
		said(ana, ana, 4, "f"), said(ana, ana, 2, "b"), said(ana, ana, 2, "c"),
		said(ana, ana, 2, "d"), said(ana, ana, 1, "a"), said(ana, numbered(9), 3, "e"),
	} {
		m.FromMe = m.Text == "e"
		row[m.Text] = s.add(m).Row
	}
	s.add(said(grouped(2), ana, 2, "elsewhere"))
	k := s.meet(ana).Key
	s.wantPage(Page{Chat: k, Limit: 2}, "e", "f")
	s.wantPage(Page{Chat: k, Limit: 2, Forward: true}, "a", "b")
	s.wantPage(Page{Chat: k, Limit: 2, Before: Bound{Row: row["d"]}}, "b", "c")
	s.wantPage(Page{Chat: k, Limit: 2, After: Bound{Row: row["b"]}, Forward: true}, "c", "d")
	s.wantPage(Page{Chat: k, After: Bound{Time: atSecond(2)}, Before: Bound{Time: atSecond(4)}}, "b", "c", "d", "e")
	s.wantPage(Page{Chat: k, Limit: 1, Around: row["c"]}, "c")
	s.wantPage(Page{Chat: k, Limit: 3, Around: row["d"]}, "c", "d", "e")
	s.wantPage(Page{Chat: k, Limit: 3, Around: row["a"]}, "a", "b", "c")
	s.wantPage(Page{Chat: k, Limit: 3, Around: row["f"]}, "d", "e", "f")
	for limit, want := range map[int]int{2: 2, 9: 3} {
		if n := fetch(s, func(tx *Tx) (int, error) { return tx.CountSince(k, row["a"], row["f"], limit) }); n != want {
			t.Errorf("counted %d up to %d", n, limit)
		}
	}
}
