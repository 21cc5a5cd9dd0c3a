package store

import (
	"slices"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestAKeptQuoteGoesWithItsMessage(t *testing.T) {
	team, ana := grouped(1), numbered(1)
	secret := said(team, ana, 1, "the secret")
	secret.Timer = time.Since(secret.Time) + time.Hour
	for name, remove := range map[string]func(shelf){
		"deleted in history": func(s shelf) { s.load(team, changeOf(chat.Deletion, secret, ana, 3, "")) },
		"deleted under another name": func(s shelf) {
			s.try((*Tx).Delete, changeOf(chat.Deletion, secret, hidden(1), 3, ""))
			s.meet(paired(1, 1))
		},
		"fetched and expired": func(s shelf) {
			s.load(team, secret)
			s.do(func(tx *Tx) error { return tx.Expire(time.Now().Add(2 * time.Hour)) })
		},
		"fetched and cleared": func(s shelf) {
			s.load(team, secret)
			in := s.meet(team)
			s.do(func(tx *Tx) error { return tx.Clear(in.Key, secret.Time) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := memoryShelf(t)
			var gone []string
			s.RemoveFilesBy(func(name string) { gone = append(gone, name) })
			answer, quote := said(team, numbered(2), 2, "look"), secret
			answer.ReplyTo, quote.Media = secret.ID, &chat.Media{Name: "plan.pdf"}
			reply := s.add(answer)
			reply = fetch(s, func(tx *Tx) (Message, error) { return tx.KeepQuote(reply, quote) })
			s.do(func(tx *Tx) error { return tx.SetFile(reply.Row, "1.pdf") })
			remove(s)
			quoted := fetch(s, func(tx *Tx) (Message, error) { m, _, err := tx.Quoted(reply); return m, err })
			if quoted.Text != "" || !slices.Equal(gone, []string{"1.pdf"}) {
				t.Errorf("the quote is %q, and the files that went are %q", quoted.Text, gone)
			}
			s.wantFound("plan")
			s.wantExactIndex()
		})
	}
}
