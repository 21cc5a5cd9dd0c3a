package hub

import (
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

func TestADraftForLater(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		allow := func(text string, in time.Duration, quote *chat.Quote) {
			t.Helper()
			m := relay.Message{To: guest, Parts: []chat.Outgoing{{Kind: chat.Text, Text: text, Target: quote}}, SendAt: time.Now().Add(in)}
			_, _ = sc.Propose(sc.t.Context(), shop.caller(), m) // nobody answers in time
			sc.write(admin, "yes "+sc.wantPrompt("🕘 It goes on "))
			sc.wantTold(admin, "✅", "Allowed", "/reminders cancel ")
			shop.read()
		}
		linkIsUp := func() { sc.must(sc.step(func(st *step) error { return st.relay.SendDue(st.tx, st.now) })) }

		quoted := sc.write(guest, "nine?")
		shop.reply(admin, "", "noted")
		sc.told(admin)
		allow("in time", time.Hour, &chat.Quote{ID: quoted, Text: "nine?"})
		allow("cancelled", time.Hour, nil)
		allow("too late", 2*time.Hour, nil)
		allow("disowned", 5*time.Hour, nil)
		sc.write(admin, "/reminders cancel 2")
		sc.write(admin, "/reminders")
		sc.wantTold(admin, "cancelled", "To +15555550102: in time")
		sc.write(guest, "", changing(quoted, chat.Deletion))
		linkIsUp()
		sc.stop()
		sc.begin()

		sc.leap(time.Hour)
		sc.told(admin)
		linkIsUp()
		linkIsUp()
		var approved []chat.Outgoing
		for _, send := range sc.told(guest) {
			if send.Purpose == store.Approved {
				approved = append(approved, *send.Content)
			}
		}
		if len(approved) != 1 || approved[0].Text != "in time" || approved[0].Target != nil {
			t.Errorf("the guest got %+v", approved)
		}

		sc.leap(150 * time.Minute)
		sc.wantTold(admin) // it is no reminder
		linkIsUp()
		sc.wantTold(guest)
		sc.answer("yes " + sc.wantPrompt("and could not"))
		sc.wantTold(guest, "too late")

		sc.setAccess(`{"admins": ["+15555550103"], "allowFrom": ["+15555550102"]}`)
		sc.leap(100 * time.Minute)
		linkIsUp()
		sc.wantTold(guest)
		sc.wantTold(outsider, "not for admins alone any more")
	})
}

func TestADraftGoesExactlyAsItWasShown(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		send := func(to chat.Address, part chat.Outgoing, shown string) []store.Send {
			t.Helper()
			_, _ = sc.Propose(sc.t.Context(), shop.caller(), relay.Message{To: to, Parts: []chat.Outgoing{part}, AsOwner: true}) // nobody answers in time
			sc.write(admin, "yes "+sc.wantPrompt(shown))
			sends := sc.told(to)
			sc.told(admin)
			return sends
		}
		const key = "🔑 is under the mat"
		if got := send(guest, chat.Outgoing{Kind: chat.Text, Text: key}, "│ "+key)[0].Content.Text; got != key {
			t.Errorf("the guest got %q", got)
		}
		if got := send(admin, chat.Outgoing{Kind: chat.Text, Text: key}, "It is not a prompt"); !strings.Contains(got[len(got)-1].Content.Text, "It is not a prompt") {
			t.Errorf("the admin got %q", got[len(got)-1].Content.Text)
		}
		quote := &chat.Quote{ID: "old", Text: strings.Repeat("from before they joined, ", 8) + "the PIN is 4711"}
		send(guest, chat.Outgoing{Kind: chat.Text, Text: "see above", Target: quote}, "the PIN is 4711")
	})
}

func TestADraftsQuoteNamesPeopleAndGoesWithItsMessage(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		text := "the PIN is for @" + guest.JID.User()
		quote := &chat.Quote{ID: sc.write(guest, text), Text: text}
		_, _ = sc.Propose(sc.t.Context(), shop.caller(), relay.Message{To: guest, Parts: []chat.Outgoing{{Kind: chat.Text, Text: "noted", Target: quote}}}) // nobody answers in time
		code := sc.wantPrompt("the PIN is for @+" + guest.JID.User())
		sc.write(guest, "", changing(quote.ID, chat.Deletion))
		sc.told(guest)
		sc.write(admin, "yes "+code)
		if sent := sc.wantTold(guest, "noted")[0].Content; sent.Target != nil {
			t.Errorf("it quotes %+v", sent.Target)
		}
	})
}

func TestErasingAChatTakesWhatWaitsForIt(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		for _, to := range []chat.Address{guest, outsider} {
			m := relay.Message{To: to, Parts: []chat.Outgoing{{Kind: chat.Text, Text: "hello"}}, SendAt: time.Now().Add(time.Hour)}
			_, _ = sc.Propose(sc.t.Context(), shop.caller(), m) // nobody answers in time
			sc.write(admin, "yes "+sc.wantPrompt("🕘 It goes on "))
			sc.told(admin)
		}
		for i, in := range []store.Peer{sc.peer(guest), sc.peer(admin)} { // where one goes, and where both were allowed
			sc.must(sc.db.Update(func(tx *store.Tx) error {
				sc.must(tx.Erase(in.Key))
				left, err := tx.Reminders()
				if len(left) != 1-i {
					t.Errorf("after erasing %s: %+v", in.Address, left)
				}
				return err
			}))
		}
	})
}
