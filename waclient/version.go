package waclient

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/store"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	versionLifetime = 24 * time.Hour // WhatsApp accepts a version for months
	// The page is large. A first try is short all the same, since a pairing waits for it.
	firstVersionTimeout = 5 * time.Second
	versionTimeout      = 20 * time.Second
	versionTries        = 3 // at a pairing
	versionPause        = 250 * time.Millisecond

	// versionAdvice is the way round a version that cannot be fetched, or is not accepted.
	versionAdvice = `set "clientVersion" in config.json to "2.3000.N", where N is client_revision in the page source of web.whatsapp.com`
)

// A version is the last one that WhatsApp Web was seen to have. It is given to
// each client, as whatsmeow's own setting is an unguarded global.
type version struct {
	Number   store.WAVersionContainer `json:"number"`
	Checked  time.Time                `json:"checked"`
	Override store.WAVersionContainer `json:"override,omitzero"` // clientVersion, as last read
}

// current returns the version to claim.
func (v version) current() store.WAVersionContainer {
	if !v.Override.IsZero() {
		return v.Override
	}
	if builtIn := store.GetWAVersion(); v.Number.LessThan(builtIn) {
		return builtIn
	}
	return v.Number
}

func (v version) stale() bool {
	return v.Override.IsZero() && time.Since(v.Checked).Abs() > versionLifetime
}

// advice says what to do when WhatsApp refuses this version.
func (v version) advice() string {
	if v.Override.IsZero() {
		return "Upgrade whatsapp-channel, or " + versionAdvice
	}
	return fmt.Sprintf(`Remove "clientVersion" (%s) from config.json, or raise it`, v.Override)
}

// followConfig takes clientVersion from config.json. Another version deserves a try at once.
func (r *record) followConfig(dir config.Dir) error {
	settings, err := config.LoadSettings(dir)
	if err != nil || r.Version.Override == settings.ClientVersion {
		return err
	}
	r.Version.Override = settings.ClientVersion
	if r.Hold.Cause == chat.Outdated || r.Hold.Cause == chat.Rejected {
		r.Hold = hold{}
	}
	return nil
}

func fetchVersion(ctx context.Context, timeout time.Duration) (store.WAVersionContainer, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	number, err := whatsmeow.GetLatestVersion(ctx, http.DefaultClient)
	if err != nil {
		return store.WAVersionContainer{}, err
	}
	return *number, nil
}

// fetchForPairing tries several times, since nothing else would before the user scans.
func (v *version) fetchForPairing(ctx context.Context) error {
	number, err := fetchVersion(ctx, firstVersionTimeout)
	for try := 1; err != nil && try < versionTries && backoff.Sleep(ctx, versionPause); try++ {
		number, err = fetchVersion(ctx, versionTimeout)
	}
	if err != nil {
		return fmt.Errorf("the current client version could not be fetched from web.whatsapp.com (%s)", redact(err))
	}
	v.Number, v.Checked = number, time.Now()
	return nil
}

// refreshVersion reports whether it found a newer version.
func (l *Link) refreshVersion(ctx context.Context, under pace) bool {
	before := l.currentRecord().Version
	if !before.Override.IsZero() || l.wait(under) > 0 {
		return false
	}
	number, err := fetchVersion(ctx, versionTimeout)
	if err != nil && ctx.Err() != nil {
		return false
	}
	l.spend(under, 1)
	if err != nil {
		l.log.Info("cannot learn the current client version", "error", redact(err))
		return false
	}
	l.updateRecord(func(r *record) { r.Version.Number, r.Version.Checked = number, time.Now() })
	return before.current().LessThan(number)
}
