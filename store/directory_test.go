package store

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestDirectory(t *testing.T) {
	s := memoryShelf(t)
	s.apply(chat.Update{Address: paired(101, 1), Name: "José", PushName: "Pepe"})
	s.apply(chat.Update{Address: numbered(102), PushName: "Josefina Ruiz"})
	s.apply(chat.Update{Address: numbered(103), PushName: "Mum"})
	s.apply(chat.Update{Address: grouped(1), Name: "San Jose trip", Members: []chat.Member{{Address: numbered(103)}}})
	s.apply(chat.Update{Address: grouped(1), Members: []chat.Member{{Address: numbered(102)}, {Address: hidden(7), Admin: true}}})
	s.add(said(grouped(1), numbered(102), 2, "a"))
	s.add(said(numbered(101), numbered(101), 1, "b"))
	s.add(said(numbered(103), numbered(103), 3, "c"))
	s.apply(chat.Update{Address: numbered(103), Unread: new(0)})

	everything := chat.Scope{All: true}
	only := func(a chat.Address) chat.Scope { return chat.Scope{JIDs: map[chat.JID]bool{a.JID: true}} }
	labels := func(peers []Peer, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, p := range peers {
			names = append(names, p.Label())
		}
		return strings.Join(names, ", ")
	}
	want := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	s.do(func(tx *Tx) error {
		match := func(name string, scope chat.Scope) string {
			exact, loose, err := tx.Match(name, scope)
			return labels(exact, err) + "|" + labels(loose, err)
		}
		want(match("JOSE", everything), "José|San Jose trip, Josefina Ruiz")
		want(match("ruiz jo", everything), "|Josefina Ruiz")
		want(match("555-0103", everything), "|Mum")
		want(match("jose", only(hidden(1))), "José|")
		want(match("jose", chat.Scope{}), "|")
		want(match("%", everything), "|")
		want(match("", everything), "|")

		want(labels(tx.Chats(ChatQuery{Scope: everything})), "Mum, San Jose trip, José")
		want(labels(tx.Chats(ChatQuery{Scope: everything, Unread: true, Limit: 1})), "San Jose trip")
		want(labels(tx.Chats(ChatQuery{Scope: chat.Scope{Direct: true}, Query: "jos"})), "José")
		want(labels(tx.Chats(ChatQuery{})), "")

		want(labels(tx.Contacts("", only(grouped(1)), 0)), "Josefina Ruiz, 887@lid")
		want(labels(tx.Contacts("jos", everything, 0)), "José, Josefina Ruiz")
		want(labels(tx.Contacts(string(numbered(101).JID), everything, 0)), "José")
		want(labels(tx.Contacts(string(hidden(7).JID), everything, 0)), "887@lid")
		want(labels(tx.Contacts(string(numbered(101).JID), only(grouped(1)), 0)), "")
		want(labels(tx.Chats(ChatQuery{Scope: everything, Query: string(grouped(1).JID)})), "San Jose trip")
		want(labels(tx.Contacts("", chat.Scope{}, 0)), "")
		want(labels(tx.Groups()), "San Jose trip")
		return nil
	})
}
