package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
)

func TestTheLabelStopsOnlyOtherProgramsAndNeverSilently(t *testing.T) {
	play(t, func(sc *scene) {
		sc.setAccess(`{"listenChats": ["+15555550100"]}`)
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

func TestAGuestsCorrectionEndsWithItsSession(t *testing.T) {
	play(t, func(sc *scene) {
		sc.trustGuest()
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
		sc.pass(delivery.ResendTime + tick)
		blog.want("(undecryptable)", "next")
	})
}
