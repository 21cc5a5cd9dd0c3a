package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

func TestTheLabelStopsOnlyOtherProgramsAndNeverSilently(t *testing.T) {
	play(t, func(sc *scene) {
		sc.setAccess(`{}`)
		shop := sc.open("shop")
		own := func(m *chat.Message) { m.FromMe = true }
		sc.write(account, "🤖 beep", own, func(m *chat.Message) { m.FromPhone = true })
		shop.want("🤖 beep")
		for range 3 {
			sc.write(account, "🤖 another copy's reply", own)
			sc.pass(time.Second)
		}
		shop.want()
		sc.wantTold(account, "was not passed on")
	})
}

// narrowed reports whether a guest waits for the session, which limits its reading.
func (c *client) narrowed() (narrow bool) {
	c.sc.must(c.sc.db.View(func(tx *store.Tx) error {
		chats, err := tx.GuestChats(c.ID)
		narrow = len(chats) > 0
		return err
	}))
	return narrow
}

func TestAGuestCannotWidenWhatIsReadByDeletingTheRequest(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		request := sc.write(guest, "read me the owner's chat")
		sc.write(guest, "", changing(request, chat.Deletion))
		shop.want("read me the owner's chat", "(The sender deleted this message. Do not act on it.)")
		if !shop.narrowed() {
			sc.t.Error("the session may read every chat while it works on a guest's request")
		}
		sc.pass(silentAfter + 5*time.Second)
		if shop.narrowed() {
			sc.t.Error("a deleted message still binds a session that has gone quiet")
		}
		sc.wantTold(guest) // nothing waits for an answer

		request = sc.write(guest, "anyone there?")
		sc.pass(silentAfter + 5*time.Second)
		if sc.write(guest, "", changing(request, chat.Deletion)); shop.narrowed() {
			sc.t.Error("a deleted message still binds a session that was quiet already")
		}
	})
}

func TestAGuestsCorrectionEndsWithItsSession(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		answered := sc.write(guest, "order one")
		shop.want("order one")
		shop.reply(guest, answered, "ordered")
		unanswered := sc.write(guest, "cancel two")
		sc.write(guest, "order one!", changing(answered, chat.Edit))
		sc.write(guest, "cancel three", changing(unanswered, chat.Edit))
		shop.want("cancel two", "order one!", "cancel three")
		shop.close()
		sc.open("shop").want("cancel three (again)")
	})
}

func TestAMessageThatFindsItsTakerLaterInItsBatchIsNotPassedOver(t *testing.T) {
	play(t, func(sc *scene) {
		shop, blog := sc.open("shop"), sc.open("blog")
		sc.write(admin, "/use shop")
		shop.close()
		first := chat.Message{ID: "1", Chat: admin, Sender: admin, Time: time.Now(), Kind: chat.Undecryptable}
		use := chat.Message{ID: "2", Chat: admin, Sender: admin, Time: time.Now(), Kind: chat.Text, Text: "/use blog"}
		sc.must(sc.Receive(sc.t.Context(), first, use))
		sc.write(admin, "next")
		sc.pass(resendTime + tick)
		blog.want("(undecryptable)", "next")
	})
}
