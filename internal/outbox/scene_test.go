package outbox

import (
	"fmt"
	"log/slog"
	"os"
	"testing"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

var (
	account  = person(100)
	admin    = person(101)
	partner  = person(102) // trusted
	guest    = person(103)
	stranger = person(104)
	team     = chat.AddressOf("120363000000000001@g.us")
)

func person(n int) chat.Address {
	return chat.AddressOf(chat.JID(fmt.Sprintf("15555550%d@s.whatsapp.net", n)))
}

// A scene is an Outbox on a real archive and gate. It has no link until connect.
type scene struct {
	*testing.T
	*Outbox
}

func newScene(t *testing.T) *scene {
	dir := config.Dir(t.TempDir())
	db := must(store.Open(""))
	t.Cleanup(func() { db.Close() })
	s := &scene{t, New(dir, db, access.Open(dir), nil, slog.New(slog.DiscardHandler))}
	s.gate.SetAccount(account)
	s.allow(team)
	return s
}

// allow writes an access.json that admits the three people and one group.
func (s *scene) allow(group chat.Address) {
	s.ok(os.WriteFile(s.dir.Access(), fmt.Appendf(nil,
		`{"allowFrom": [%[1]q, %[2]q, %[3]q], "admins": [%[1]q], "trustedChats": [%[2]q], "selfChat": false, "allowGroups": true, "allowedGroups": [%[4]q]}`,
		admin.JID, partner.JID, guest.JID, group.JID), 0o600))
}

func (s *scene) update(change func(*store.Tx) error) {
	s.Helper()
	s.ok(s.db.Update(change))
}

func (s *scene) setMembers(group chat.Address, people ...chat.Address) {
	news := chat.Update{Address: group}
	for _, person := range people {
		news.Members = append(news.Members, chat.Member{Address: person})
	}
	s.update(func(tx *store.Tx) error { return tx.Apply(news) })
}

// post posts a letter in a transaction of its own.
func (s *scene) post(to chat.Address, l Letter) (ids []string, err error) {
	err = s.db.Update(func(tx *store.Tx) (err error) {
		l.To = must(tx.UpsertPeer(to))
		ids, err = s.Post(tx, l)
		return err
	})
	return ids, err
}

// queued takes out of the outbox all that waits for a chat.
func (s *scene) queued(to chat.Address) (sends []store.Send) {
	s.update(func(tx *store.Tx) error {
		for {
			send, found, err := tx.NextSend(must(tx.UpsertPeer(to)).Key)
			if err != nil || !found {
				return err
			}
			sends = append(sends, send)
			s.ok(tx.FinishSend(send.ID, nil))
		}
	})
	return sends
}

func letter(purpose store.Purpose, texts ...string) Letter {
	l := Letter{Purpose: purpose}
	for _, text := range texts {
		l.Parts = append(l.Parts, chat.Outgoing{Kind: chat.Text, Text: text})
	}
	return l
}

func (s *scene) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
