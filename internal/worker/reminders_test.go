package worker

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
