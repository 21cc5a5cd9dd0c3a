package config

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// zoneLife spares a long listing from reading the zone for each row.
const zoneLife = time.Second

var zone struct {
	sync.Mutex
	last *time.Location
	read time.Time
}

// Zone returns the computer's time zone as it is set at present. time.Local is the
// one that the process began in, and a server outlasts a journey.
func Zone() *time.Location {
	zone.Lock()
	defer zone.Unlock()
	if zone.last == nil || time.Since(zone.read).Abs() >= zoneLife {
		zone.last, zone.read = readZone(zone.last), time.Now()
	}
	return zone.last
}

// Local returns t in the computer's present zone.
func Local(t time.Time) time.Time { return t.In(Zone()) }

// readZone reads the system's file, or the one that TZ names. While that is being
// replaced, the last zone stands.
func readZone(last *time.Location) *time.Location {
	path := "/etc/localtime"
	if name, set := os.LookupEnv("TZ"); set {
		path = strings.TrimPrefix(name, ":")
	}
	if !filepath.IsAbs(path) { // a zone by name, or Windows, where a change of zone needs a restart
		return time.Local
	}
	data, _ := os.ReadFile(path) // no data does not parse either
	if read, err := time.LoadLocationFromTZData("Local", data); err == nil {
		return read
	}
	if last == nil {
		return time.Local
	}
	return last
}

// Moment names a time in full, so that whoever confirms it sees all that could be wrong.
func Moment(t time.Time) string { return Local(t).Format("Mon Jan 2 2006 15:04 MST") }
