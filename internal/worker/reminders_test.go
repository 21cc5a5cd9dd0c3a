package worker

import (
	"testing"
	"time"
	_ "time/tzdata" // the test's zone, on any machine

	"whatsapp-channel/store"
)

func zoneNamed(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestARepeatThatBeginsOnASpringChangeKeepsItsTime(t *testing.T) {
	for _, c := range []struct{ zone, written, first, second string }{
		{"America/New_York", "2027-03-14T02:30", "Mar 14 03:30", "Mar 15 02:30"},
		{"America/New_York", "2027-03-14T02:30-05:00", "Mar 14 03:30", "Mar 15 02:30"},
		{"America/New_York", "2027-03-14T02:30-04:00", "Mar 14 03:30", "Mar 15 02:30"},
		{"America/New_York", "2027-03-14T02:30Z", "Mar 13 21:30", "Mar 14 21:30"},
		{"Europe/Berlin", "2027-03-28T02:30", "Mar 28 03:30", "Mar 29 02:30"},
		{"America/Santiago", "2027-09-05T00:30", "Sep 5 01:30", "Sep 6 00:30"},
		{"Pacific/Kiritimati", "2027-03-14T02:30", "Mar 14 02:30", "Mar 15 02:30"},
	} {
		zone, layout := zoneNamed(t, c.zone), "2006-01-02T15:04"
		if len(c.written) > len(layout) {
			layout += "Z07:00"
		}
		due, _ := time.ParseInLocation(layout, c.written, zone)
		written, _ := time.ParseInLocation(layout, c.written, time.UTC)
		due = FirstDue(due, written, zone)
		r := store.Reminder{Days: 1, DueAt: due, Clock: clockOf(due)}
		first, second := dueIn(r, zone).In(zone).Format("Jan 2 15:04"), nextDue(r, r.DueAt, zone).Format("Jan 2 15:04")
		if first != c.first || second != c.second {
			t.Errorf("%s in %s is due on %s and %s", c.written, c.zone, first, second)
		}
	}
}

func TestARepeatKeepsItsDayAndTimeInAnotherZone(t *testing.T) {
	zones := []string{"Pacific/Honolulu", "America/Los_Angeles", "UTC", "Asia/Kolkata", "Asia/Tokyo", "Pacific/Auckland"}
	for _, from := range zones {
		for _, to := range zones {
			for _, hour := range []int{0, 9, 23} {
				r := store.Reminder{Days: 7, Clock: hour * 3600, DueAt: time.Date(2027, 1, 4, hour, 0, 0, 0, zoneNamed(t, from))}
				if got := dueIn(r, zoneNamed(t, to)); !got.Equal(time.Date(2027, 1, 4, hour, 0, 0, 0, zoneNamed(t, to))) {
					t.Errorf("%v became %v", r.DueAt, got)
				}
			}
		}
	}
}

func TestARepeatKeepsItsLocalTimeAcrossClockChanges(t *testing.T) {
	zone := zoneNamed(t, "Europe/Berlin")
	// 02:30 does not exist on 28 March, and comes twice on 31 October.
	r := store.Reminder{Days: 1, Clock: 150 * 60, DueAt: time.Date(2027, 1, 1, 2, 30, 0, 0, zone)}
	for day := 2; day <= 365; day++ {
		r.DueAt = nextDue(r, r.DueAt, zone)
		if r.DueAt.YearDay() != day || r.DueAt.Format("15:04") != "02:30" && r.DueAt.Format("Jan 2 15:04") != "Mar 28 03:30" {
			t.Fatalf("on day %d it is due at %v", day, r.DueAt)
		}
	}
}
