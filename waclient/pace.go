package waclient

import (
	"fmt"
	"maps"
	"net/http"
	"time"
)

// A pace bounds a request that this program repeats by itself: so many may come
// at once, and after those one in each interval. What has been used up is in
// link.json, so a restart gives nothing back.
type pace struct {
	name  string
	burst int
	every time.Duration
}

var (
	// Logins that brought nothing. The burst is ten minutes of the usual back-off.
	loginPace = pace{"logins", 30, 5 * time.Minute}

	// All look-ups, since asking after many numbers is what a spammer does.
	lookupPace = pace{"look-ups", 40, 5 * time.Minute}
	// Failed questions about groups. WhatsApp's limit is on the account, not the group.
	groupPace = pace{"failed group queries", 5, 5 * time.Minute}

	// The daily look at the client version, and the one that a refusal calls for.
	versionPace  = pace{"version checks", 2, 6 * time.Hour}
	outdatedPace = pace{"version checks after a refusal", 4, 3 * time.Hour}

	// These three are for each collection of settings.
	failedFetchPace = pace{"failed fetches", 3, 30 * time.Minute}
	wholeFetchPace  = pace{"whole fetches", 3, 6 * time.Hour}
	recoveryPace    = pace{"recoveries", 1, 48 * time.Hour}

	// Requests that wake the phone: for history, for one and the same page, and for
	// a chunk that has expired.
	historyPace = pace{"history requests", 50, 5 * time.Minute}
	pagePace    = pace{"requests for the page", 3, 3 * time.Hour}
	expiredPace = pace{"expired chunks", 20, time.Hour}
	// Failed imports of one chunk, each of which downloads it.
	chunkPace = pace{"failed imports", 10, 15 * time.Minute}
)

// of returns the same pace, counted apart for one subject.
func (p pace) of(subject string) pace {
	p.name += " of " + subject
	return p
}

// paces has, for each pace that is in use, the time at which its whole burst is
// back. Copies of a record share it, so it is replaced and never changed.
type paces map[string]time.Time

// wait returns how long the next request has to wait.
func (all paces) wait(p pace, now time.Time) time.Duration {
	return max(0, all.owed(p, now)-time.Duration(p.burst-1)*p.every)
}

func (all paces) owed(p pace, now time.Time) time.Duration {
	owed := all[p.name].Sub(now)
	if owed > 2*time.Duration(p.burst)*p.every {
		return 0 // it was written by a clock that was far ahead
	}
	return max(0, owed)
}

// after returns the paces once n more requests have been made.
func (all paces) after(p pace, n int, now time.Time) paces {
	next := paces{}
	maps.Copy(next, all)
	owed := min(all.owed(p, now)+time.Duration(n)*p.every, time.Duration(p.burst)*p.every)
	next[p.name] = now.Add(owed).Round(0)
	maps.DeleteFunc(next, func(_ string, back time.Time) bool { return !back.After(now) })
	return next
}

// wait returns how long a request that falls under all these paces has to wait.
func (l *Link) wait(under ...pace) (longest time.Duration) {
	all := l.currentRecord().Paces
	for _, p := range under {
		longest = max(longest, all.wait(p, time.Now()))
	}
	return longest
}

// spend counts n requests that have been made, or gives back as many if n is negative.
func (l *Link) spend(p pace, n int) {
	l.updateRecord(func(r *record) { r.Paces = r.Paces.after(p, n, time.Now()) })
}

// take counts a request that is about to be made, or returns a tooSoon.
func (l *Link) take(under ...pace) (err error) {
	l.updateRecord(func(r *record) {
		now, next := time.Now(), r.Paces
		for _, p := range under {
			if wait := r.Paces.wait(p, now); wait > 0 {
				err = tooSoon(wait)
				return
			}
			next = next.after(p, 1, now)
		}
		r.Paces = next
	})
	return err
}

// refill gives a pace its whole burst back.
func (l *Link) refill(p pace) {
	if l.currentRecord().Paces.owed(p, time.Now()) > 0 {
		l.spend(p, -2*p.burst)
	}
}

// heedLimit uses up a pace if err is WhatsApp saying that it is asked too often.
func (l *Link) heedLimit(p pace, err error) {
	if statusCode(err) == http.StatusTooManyRequests {
		l.spend(p, p.burst)
	}
}

// A tooSoon is how long a request has to wait. It is no *chat.Error, since the same
// call may succeed later.
type tooSoon time.Duration

func (wait tooSoon) Error() string {
	return fmt.Sprintf("WhatsApp has been asked too often, and is left alone for %v more", time.Duration(wait).Round(time.Second))
}
