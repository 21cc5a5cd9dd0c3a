package hub

import (
	"testing"
	"time"
)

func TestRemindersMissedWhileDownAreSentOnce(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		for days, text := range []string{"once", "daily"} {
			_, err := sc.Remind(shop.caller(), sc.peer(admin), text, time.Now().Add(time.Hour+time.Duration(days)*time.Minute), days)
			sc.must(err)
		}
		sc.stop()
		time.Sleep(72 * time.Hour)
		sc.begin()
		sc.pass(5 * time.Second)
		sc.wantTold(admin, "⏰ once\n(This was due", "⏰ daily\n(This was due")
		sc.leap(3 * time.Hour)
		sc.wantTold(admin, "⏰ daily")
	})
}
