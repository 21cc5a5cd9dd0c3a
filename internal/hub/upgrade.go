package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/upgrade"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

const (
	// lookEvery is the time between looks for a release, and lookAgain that after one has failed.
	lookEvery = 24 * time.Hour
	lookAgain = time.Hour
	// upgradeRound is how soon a change of config.json, or a day spent asleep, is noticed.
	upgradeRound = time.Minute
)

// An upgrader looks for releases, asks about each once, and installs on a yes.
type upgrader struct {
	hub     *Hub
	log     *slog.Logger
	source  upgrade.Source
	program string
	record  upgrade.Record
}

// keepUpToDate runs an upgrader until ctx ends, if this build knows where releases live.
func (h *Hub) keepUpToDate(ctx context.Context) {
	source, unstamped := upgrade.Stamped()
	program, err := os.Executable()
	if unstamped != nil || err != nil {
		return
	}
	u := &upgrader{hub: h, log: h.log, source: source, program: program, record: upgrade.ReadRecord(h.dir)}
	for ctx.Err() == nil {
		if err := u.look(ctx); err != nil && ctx.Err() == nil {
			u.log.Warn("cannot look for a release", "err", err)
		}
		if u.record.Prompt == 0 {
			backoff.Sleep(ctx, upgradeRound)
		} else if err := u.followAnswer(ctx); err != nil && ctx.Err() == nil {
			u.log.Error("cannot follow up the offer of a release", "err", err)
			backoff.Sleep(ctx, upgradeRound)
		}
	}
}

// look does the daily look, if it is due.
func (u *upgrader) look(ctx context.Context) error {
	if wait := time.Until(u.record.NextLook); wait > 0 && wait <= lookEvery { // more means that the clock was set back
		return nil
	}
	settings, _ := config.LoadSettings(u.hub.dir) // a broken file turns nothing on, and doctor reports it
	if settings.Updates == nil || !*settings.Updates || !u.hub.link.Status().Linked || u.hub.gate.Policy().Halted() != nil {
		return nil
	}
	err := u.offerLatest(ctx)
	if ctx.Err() != nil && err != nil {
		return err // it is left to the next holder
	}
	wait := lookEvery
	if err != nil {
		wait = lookAgain
	}
	u.record.NextLook = time.Now().Add(wait).Round(0) // by the wall clock, which runs during sleep
	return errors.Join(err, u.record.Save(u.hub.dir))
}

func (u *upgrader) offerLatest(ctx context.Context) error {
	release, err := u.source.Latest(ctx)
	if err != nil {
		return err
	}
	present, err := upgrade.VersionOf(ctx, u.program)
	if err != nil {
		return err
	}
	u.log.Info("looked for a release", "latest", release.Version, "installed", present)
	if !upgrade.IsNewer(release.Version, present) || u.record.Offered != "" && !upgrade.IsNewer(release.Version, u.record.Offered) {
		return nil
	}
	var p store.Prompt
	err = u.hub.step(func(st *step) (err error) {
		p, err = st.relay.OfferUpgrade(st.tx, release.Version, present)
		return err
	})
	if err == nil {
		u.record.Offered, u.record.Prompt = release.Version, p.ID
	}
	return err
}

// followAnswer waits one round for the answer to the offer, and acts on it.
func (u *upgrader) followAnswer(ctx context.Context) error {
	var p store.Prompt
	err := u.hub.step(func(st *step) (err error) {
		p, _, err = st.tx.Prompt(u.record.Prompt)
		switch {
		case err != nil:
		case !relay.OffersVersion(p, u.record.Offered): // the archive is another account's, or was replaced
			p.Outcome = store.Closed
		case p.Outcome == store.Pending && !upgrade.IsNewer(u.record.Offered, upgrade.Version):
			return st.relay.Close(st.tx, p, "It was installed at the computer.")
		}
		return err
	})
	if err == nil && p.Outcome == store.Pending {
		round, cancel := context.WithTimeout(ctx, upgradeRound)
		defer cancel()
		if p, err = u.hub.relay.Wait(round, p.ID); round.Err() != nil {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if p.Outcome == store.Allowed {
		if err := u.installAndTell(ctx); err != nil {
			return err
		}
	}
	u.record.Prompt = 0
	return u.record.Save(u.hub.dir)
}

func (u *upgrader) installAndTell(ctx context.Context) error {
	version := u.record.Offered
	news := fmt.Sprintf("whatsapp-channel %s is installed, and serve restarts with it. Open sessions keep the old version until you restart them.", version)
	switch err := u.install(ctx, version); {
	case err == nil:
		u.log.Info("upgraded", "to", version)
		u.record.Installed = version
	case ctx.Err() != nil:
		return err // the yes stands for the next holder
	default:
		u.log.Error("cannot upgrade", "to", version, "err", err)
		news = fmt.Sprintf("⚠️ %s was not installed, and nothing has changed: %s.\nAt the computer, run: whatsapp-channel upgrade", version, chat.AsError(err).Message)
	}
	return u.hub.step(func(st *step) error { return st.Outbox.TellAdmins(st.tx, news) })
}

// install installs the version that had the yes, and no other.
func (u *upgrader) install(ctx context.Context, version string) error {
	if present, err := upgrade.VersionOf(ctx, u.program); present == version || err != nil {
		return err
	}
	release, err := u.source.Latest(ctx)
	if err != nil {
		return err
	}
	if release.Version != version {
		u.record.NextLook = time.Time{}
		return fmt.Errorf("%s has %s in its place", u.source.Host(), release.Version)
	}
	download, err := release.Download(ctx, u.program)
	if err != nil {
		return err
	}
	defer download.Discard()
	if !u.hub.isAtRest() {
		u.log.Info("the upgrade waits for a turn to end")
	}
	for !u.hub.isAtRest() {
		if !backoff.Sleep(ctx, tick) {
			return ctx.Err()
		}
	}
	return download.Install(ctx)
}

// isAtRest reports whether no turn is running.
func (h *Hub) isAtRest() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !slices.ContainsFunc(h.committed.All, func(s *session.Session) bool { return len(s.LiveTurns()) > 0 })
}
