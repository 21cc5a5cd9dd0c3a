package store

import (
	"slices"
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestLateMappingMakesOneConversation(t *testing.T) {
	s := memoryShelf(t)
	number, lid, everything := numbered(1), hidden(1), chat.Scope{All: true}
	s.add(said(number, number, 1, "plan one"))
	second := said(lid, lid, 2, "plan two")
	second.SenderName = "Ana"
	before := s.add(second)
	s.add(said(grouped(1), lid, 3, "plan three"))
	s.apply(chat.Update{Address: grouped(1), Members: []chat.Member{{Address: lid}, {Address: number}}})
	s.do(func(tx *Tx) error {
		return tx.conn.script(`CREATE TABLE elsewhere (who REFERENCES peers(id) ON DELETE CASCADE);
			INSERT INTO elsewhere SELECT id FROM peers WHERE lid IS NOT NULL`)
	})

	p := s.meet(paired(1, 1))
	if p.Address != paired(1, 1) || p.Name != "Ana" || p.Unread != 2 || !p.LastAt.Equal(atSecond(2)) || s.meet(lid).Key != p.Key {
		t.Errorf("%+v", p)
	}
	s.wantChat(number, "plan one", "plan two")
	s.wantTexts(s.search(Query{Text: "plan", Scope: everything, Chat: p.Key}), "plan two", "plan one")
	s.wantTexts(s.search(Query{Text: "plan", Scope: everything, From: p.Key}), "plan three", "plan two", "plan one")
	if after, fresh := s.try((*Tx).Add, second); fresh || after.Row != before.Row {
		t.Errorf("redelivered: %+v, %v", after, fresh)
	}
	if got := fetch(s, func(tx *Tx) ([]Key, error) { return tx.all(scalar[Key], `SELECT who FROM elsewhere`) }); !slices.Equal(got, []Key{p.Key}) {
		t.Errorf("another table has %v", got)
	}
	team := s.meet(grouped(1)).Key
	if got := fetch(s, func(tx *Tx) ([]chat.Member, error) { return tx.Members(team) }); len(got) != 1 {
		t.Error(got)
	}
	s.wantExactIndex()
}

func TestMergeSettlesCopiesAndDeletions(t *testing.T) {
	s := memoryShelf(t)
	number, lid := numbered(1), hidden(1)
	s.add(said(number, number, 1, "twice"))
	s.add(said(lid, lid, 1, "twice"))
	s.add(chat.Message{ID: "late", Chat: number, Sender: number, Time: atSecond(2), Kind: chat.Undecryptable})
	s.add(said(lid, lid, 2, "late"))
	s.add(said(number, number, 3, "regretted"))
	s.try((*Tx).Delete, changeOf(chat.Deletion, said(lid, lid, 3, "regretted"), lid, 4, ""))
	inGroup := said(grouped(1), number, 3, "regretted too")
	s.add(inGroup)
	s.try((*Tx).Delete, changeOf(chat.Deletion, inGroup, lid, 4, ""))

	s.meet(paired(1, 1))
	s.wantChat(number, "twice", "late")
	s.wantChat(grouped(1))
	s.wantExactIndex()
}

func TestMovedNameMergesNobody(t *testing.T) {
	for name, moved := range map[string]chat.Address{"number": paired(1, 3), "lid": paired(3, 1), "both": paired(1, 2)} {
		t.Run(name, func(t *testing.T) {
			s := memoryShelf(t)
			first := s.add(said(paired(1, 1), paired(1, 1), 1, "first"))
			second := s.add(said(paired(2, 2), paired(2, 2), 1, "second"))
			if p := s.meet(moved); p.Address != moved {
				t.Errorf("%+v", p)
			}
			s.wantChat(moved)
			s.wantPage(Page{Chat: first.ChatKey}, "first")
			s.wantPage(Page{Chat: second.ChatKey}, "second")
		})
	}
}

func TestMergeKeepsEveryonesLatestResponse(t *testing.T) {
	s := memoryShelf(t)
	number, lid, me := numbered(1), hidden(1), numbered(2)
	react := func(to chat.Message, by chat.Address, second int, emoji string) {
		s.do(func(tx *Tx) error { return tx.Respond(changeOf(chat.Reaction, to, by, second, emoji)) })
	}
	first, second, inGroup := said(number, number, 1, "twice"), said(lid, lid, 1, "twice"), said(grouped(1), me, 1, "lunch?")
	kept := []Message{s.add(first), s.add(inGroup)}
	s.add(second)
	react(second, me, 2, "👀")
	react(inGroup, number, 2, "👍")
	react(inGroup, lid, 3, "👎")

	s.meet(paired(1, 1))
	got := fetch(s, func(tx *Tx) ([][]Response, error) { return tx.Responses(kept) })
	for i, want := range []string{"👀", "👎"} {
		if len(got[i]) != 1 || got[i][0].Text != want {
			t.Errorf("%q has %v, want %s", kept[i].Text, got[i], want)
		}
	}
}

func TestMergeKeepsWhatOnlyTheLaterCopyHas(t *testing.T) {
	s := memoryShelf(t)
	number, lid := numbered(1), hidden(1)
	first := s.add(chat.Message{ID: "1", Chat: number, Sender: number, Time: atSecond(1), Kind: chat.Undecryptable})
	later := s.add(chat.Message{ID: "1", Chat: lid, Sender: lid, Time: atSecond(1), Kind: chat.Unsupported, ReplyTo: "0", Original: []byte("new")})
	fetch(s, func(tx *Tx) (Message, error) { return tx.KeepQuote(later, said(lid, lid, 0, "before")) })

	s.meet(paired(1, 1))
	for _, table := range []string{"originals", "quotes"} {
		if got := fetch(s, func(tx *Tx) ([]int64, error) { return tx.all(scalar[int64], `SELECT message FROM `+table) }); !slices.Equal(got, []int64{seqOf(first.Row)}) {
			t.Errorf("%s has %v", table, got)
		}
	}
}
