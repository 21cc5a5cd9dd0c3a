package store

import (
	"errors"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestAClearingCoversBothNamesAndAllThatIsKept(t *testing.T) {
	db, err := Open("")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	number, lid := chat.AddressOf("15555550101@s.whatsapp.net"), chat.AddressOf("100000000000101@lid")
	last := time.Now().Add(-time.Hour).Truncate(time.Second)
	for _, names := range [][2]chat.Address{{number, lid}, {lid, number}} {
		cleared, written := names[0], names[1]
		undo := errors.New("roll back")
		err := db.Update(func(tx *Tx) error {
			check := func(_ any, err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			say := func(id string, from chat.Address, at time.Time) chat.Message {
				return chat.Message{ID: id, Chat: from, Sender: from, Time: at, Kind: chat.Text, Text: id}
			}
			old, later := say("old", written, last), say("later", written, last.Add(time.Second))
			check(nil, tx.Import(chat.History{Chat: chat.Update{Address: written, Unread: new(2)}, Messages: []chat.Message{old, later}}))
			in, err := tx.UpsertPeer(cleared)
			check(nil, err)
			for _, m := range []chat.Message{old, later, say("named", cleared, time.Now())} {
				check(nil, tx.KeepUnverified(in.Key, in.Key, m))
			}
			check(nil, tx.Clear(in.Key, last))
			_, _, err = tx.DeleteForMe(in.Key, chat.MessageKey{ID: "named", Sender: cleared})
			check(nil, err)
			if waiting, err := tx.TakeUnverified(in.Key, in.Key); len(waiting) != 1 || waiting[0].ID != "later" {
				t.Errorf("still unverified: %+v, %v", waiting, err)
			}

			in, err = tx.UpsertPeer(chat.AddressOf(number.JID, lid.JID))
			check(nil, err)
			check(nil, tx.Import(chat.History{Chat: chat.Update{Address: written}, Messages: []chat.Message{old, say("named", written, time.Now())}}))
			for id, want := range map[string]bool{"old": false, "named": false, "later": true} {
				if has, err := tx.Has(in.Key, id); has != want {
					t.Errorf("cleared as %s, has %q: %v, %v", cleared, id, has, err)
				}
			}
			if in.Unread != 1 {
				t.Errorf("%d unread, want 1", in.Unread)
			}
			return undo
		})
		if !errors.Is(err, undo) {
			t.Fatal(err)
		}
	}
}
