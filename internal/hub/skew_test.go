package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestAVerdictFindsItsPromptWhenOurClockIsWrong(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		for code, skew := range map[string]time.Duration{"abcde": 2 * time.Hour, "fghij": -2 * time.Hour} {
			stamped := func(m *chat.Message) { m.Time, m.Skew = m.Time.Add(-skew), skew }
			shop.permit(code, "ls")
			sc.write(admin, "yes "+code, stamped)
			sc.pass(time.Minute)
			later := shop.permit(code, "rm -rf .")
			sc.write(admin, "yes "+code, ago(time.Minute), stamped)
			sc.wantVerdict(later, open)
			sc.write(admin, "no "+code, stamped)
			sc.wantVerdict(later, deny)
		}
	})
}
