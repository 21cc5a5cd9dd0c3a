package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestADoubtedMessageThatWentWithItsHolderIsAskedForAgain(t *testing.T) {
	play(t, func(sc *scene) {
		const typed = "5531955550001@s.whatsapp.net"
		bia, stranger := chat.AddressOf("553155550001@s.whatsapp.net"), chat.AddressOf("5550001@lid")
		sc.setAccess(`{"allowFrom": ["+5531955550001"]}`)
		sc.write(bia, "oi")
		sc.write(stranger, "let me in")
		sc.stop()
		sc.begin()
		sc.pass(2 * tick)
		sc.wantTold(bia)
		sc.gate.Settle(map[chat.JID]chat.JID{typed: bia.JID})
		sc.pass(2 * tick)
		sc.wantTold(bia, "send it again")
		sc.wantTold(stranger)
	})
}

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
