package store

import (
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestOnlyTheOwnersOwnWordsNameAnOutsider(t *testing.T) {
	db, err := Open("")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Update(func(tx *Tx) error {
		if err := tx.Apply(chat.Update{Address: chat.AddressOf("15555550109@s.whatsapp.net"), Name: "Dr Lee"}); err != nil {
			return err
		}
		const wire = "@15555550109"
		for name, c := range map[string]struct {
			m    Message
			want string
		}{
			"the owner":           {Message{Row: 1, FromMe: true, Text: wire}, "@+15555550109 (Dr Lee)"},
			"Claude":              {Message{Row: 1, FromMe: true, Ours: true, Text: wire}, wire},
			"an unverified quote": {Message{FromMe: true, Text: wire}, wire},
		} {
			if got, err := tx.NameMentions(c.m); got != c.want || err != nil {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAMentionIsFoundAsItIsShown(t *testing.T) {
	s := memoryShelf(t)
	ana := chat.AddressOf(numbered(1).JID, "142202536632957@lid")
	s.meet(ana)
	const byLID, byNumber = "hand it to @142202536632957", "ask @+15555550001"
	s.add(said(grouped(1), numbered(2), 1, byLID))
	s.add(said(grouped(1), numbered(2), 2, byNumber))
	s.add(said(grouped(1), numbered(2), 3, "hand it to @15555550003"))
	for _, query := range []string{"@+15555550001", "+15555550001", "@142202536632957@lid"} {
		s.wantFound(query, byNumber, byLID)
	}
	s.wantFound("hand it to @+15555550001", byLID)
}
