package waclient

import (
	"context"
	"net/http"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/store"
)

const (
	versionLifetime = 24 * time.Hour  // WhatsApp accepts a version for months
	versionTimeout  = 5 * time.Second // a pairing waits for the answer
)

// A version is the last one that WhatsApp Web was seen to have. It is given to
// each client, as whatsmeow's own setting is an unguarded global.
type version struct {
	Number  store.WAVersionContainer `json:"number"`
	Checked time.Time                `json:"checked"`
}

// current returns the version to claim.
func (v version) current() store.WAVersionContainer {
	if builtIn := store.GetWAVersion(); v.Number.LessThan(builtIn) {
		return builtIn
	}
	return v.Number
}

func (v version) stale() bool { return time.Since(v.Checked).Abs() > versionLifetime }

func fetchVersion(ctx context.Context) (version, error) {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	number, err := whatsmeow.GetLatestVersion(ctx, http.DefaultClient)
	if err != nil {
		return version{}, err
	}
	return version{Number: *number, Checked: time.Now()}, nil
}

// refreshVersion reports whether it found a newer version.
func (l *Link) refreshVersion(ctx context.Context) bool {
	before := l.currentRecord().Version.current()
	v, err := fetchVersion(ctx)
	if err != nil {
		if ctx.Err() == nil {
			l.log.Info("cannot learn the current client version", "error", redact(err))
		}
		return false
	}
	l.updateRecord(func(r *record) { r.Version = v })
	return before.LessThan(v.Number)
}
