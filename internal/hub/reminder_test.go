package hub

import (
	"testing"
	"time"
	_ "time/tzdata" // the test's zone, on any machine

	"whatsapp-channel/store"
)

func TestARepeatKeepsItsLocalTimeAcrossClockChanges(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// 02:30 does not exist on 28 March, and comes twice on 31 October.
	r := store.Reminder{Days: 1, Clock: 150 * 60, DueAt: time.Date(2027, 1, 1, 2, 30, 0, 0, zone)}
	for day := 2; day <= 365; day++ {
		r.DueAt = nextDue(r, r.DueAt, zone)
		if r.DueAt.YearDay() != day || r.DueAt.Format("15:04") != "02:30" && r.DueAt.Format("Jan 2 15:04") != "Mar 28 03:30" {
			t.Fatalf("on day %d it is due at %v", day, r.DueAt)
		}
	}
}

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
