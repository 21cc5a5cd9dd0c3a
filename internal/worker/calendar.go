package worker

import (
	"time"

	"whatsapp-channel/store"
)

// FirstDue returns due as a clock in zone shows it. If a change of the clocks skips
// the time of day that was written, it is shown by a clock that has not been changed
// yet, so that a reminder repeats at the time that was meant.
func FirstDue(due, written time.Time, zone *time.Location) time.Time {
	meant := onDay(written, clockOf(written), zone)
	if clockOf(meant) != clockOf(written) && meant.Sub(due).Abs() <= time.Hour {
		return meant.In(time.FixedZone(meant.AddDate(0, 0, -1).Zone()))
	}
	return due.In(zone)
}

// nextDue returns a reminder's first time after now. It counts in calendar days
// at a fixed time of day, so a change of the clocks does not move it.
func nextDue(r store.Reminder, now time.Time, zone *time.Location) time.Time {
	for day := dayOf(r, zone); ; {
		day = day.AddDate(0, 0, r.Days)
		if next := onDay(day, r.Clock, zone); next.After(now) {
			return next
		}
	}
}

// dueIn returns when a repeating reminder is due in a zone, which may not be the one
// that it was set in.
func dueIn(r store.Reminder, zone *time.Location) time.Time {
	if clockOf(r.DueAt.In(zone)) == r.Clock { // also the second time that a clock shows it
		return r.DueAt
	}
	return onDay(dayOf(r, zone), r.Clock, zone)
}

// dayOf returns the date that a repeating reminder is due on, in UTC's calendar.
func dayOf(r store.Reminder, zone *time.Location) time.Time {
	// Its day began at this moment, somewhere between 11 hours west and 13 east.
	const eastmost = 13 * time.Hour
	day := r.DueAt.Add(eastmost - time.Duration(r.Clock)*time.Second).UTC()
	if here := r.DueAt.In(zone); clockOf(here) == r.Clock {
		day = here
	}
	return time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, time.UTC)
}

// onDay returns a time of day on a date. One that the clocks skip falls just as long
// after the change, where time.Date may go either way.
func onDay(day time.Time, clock int, zone *time.Location) time.Time {
	at := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, clock, 0, zone)
	_, offset := at.Zone()
	wanted := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, clock, 0, time.FixedZone("", offset))
	if wanted.After(at) {
		return wanted.In(zone)
	}
	return at
}

// clockOf returns the time of day, in seconds.
func clockOf(t time.Time) int {
	hour, minute, second := t.Clock()
	return (hour*60+minute)*60 + second
}
