package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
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
