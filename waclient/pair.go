package waclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/gofrs/flock"
	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	pairingLock = "pair.lock"
	// pairingLockWait outlasts other processes' glances at the lock.
	pairingLockWait = 500 * time.Millisecond

	// WhatsApp honours the first code for a minute and each further one for 20 s.
	firstCodeLife = time.Minute
	laterCodeLife = 20 * time.Second
	// restartWait bounds the wait for WhatsApp to close a pairing that succeeded.
	restartWait = 10 * time.Second
	// WhatsApp gives a pairing code only to a client with a browser's name.
	browserName = "Chrome (Linux)"
)

// ErrLinked is the answer of [Pair] when there is a device already.
var ErrLinked error = &chat.Error{Code: chat.Invalid, Message: "an account is linked already. To link another, first run: whatsapp-channel unlink"}

// A Pairing is the user's side of [Pair]. Any function may be nil.
type Pairing struct {
	// Phone, if set, is the number to get a pairing code for.
	Phone chat.JID
	// QR shows each code. With again, a scan has made WhatsApp change the secret,
	// and the user has to scan once more.
	QR func(code string, again bool)
	// Code shows the pairing code, to be typed on the phone.
	Code func(pairingCode string)
	// Passkey shows the instructions and returns the line that the user pastes.
	// Only some accounts need it. Pair does not wait for it once its context ends.
	Passkey func(ctx context.Context, instructions string) (pasted string, err error)
	// Confirm returns nil if the user sees the same code on the phone.
	Confirm func(ctx context.Context, code string) error
	// Vet returns why the number that has scanned must not be linked, if it must not.
	Vet func(number chat.JID) error
	// Warn shows what may keep the pairing from working.
	Warn func(warning string)
}

func (p Pairing) warn(log *slog.Logger, warning string) {
	log.Warn(warning)
	if p.Warn != nil {
		p.Warn(warning)
	}
}

// Pair links an account and returns it. It does not log in: the process that
// holds the link notices the new device and does that.
func Pair(ctx context.Context, dir config.Dir, log *slog.Logger, p Pairing) (chat.Address, error) {
	k, err := openKeys(ctx, dir)
	if err != nil {
		return chat.Address{}, err
	}
	defer k.close()
	lock, err := lockPairing(ctx, dir)
	if err != nil {
		return chat.Address{}, err
	}
	defer lock.Close()
	if device, err := k.device(ctx); err != nil || device != nil {
		return chat.Address{}, cmp.Or(err, ErrLinked)
	}

	r := readRecord(dir)
	r.follow(nil, time.Now())
	if err := r.followConfig(dir); err != nil {
		p.warn(log, fmt.Sprintf("config.json is passed over: %v", err))
	}
	r.Pairing = true
	err = r.write(dir)
	if err == nil {
		err = k.forget(ctx)
	}
	if err != nil {
		return chat.Address{}, fmt.Errorf("cannot prepare the state folder: %w", err)
	}
	var unfetched error
	if r.Version.stale() {
		unfetched = r.Version.fetchForPairing(ctx)
	}
	if unfetched != nil && ctx.Err() == nil {
		p.warn(log, fmt.Sprintf("%v. Going on with %s; if the phone cannot link, %s.", unfetched, r.Version.current(), versionAdvice))
	}
	failure := pairDevice(ctx, k.container.NewDevice(), r.Version, log, p)

	// However that ended, the database says whether there is a device.
	device, err := k.device(context.WithoutCancel(ctx))
	r.Pairing = false
	r.follow(device, time.Now())
	if refused, ok := errors.AsType[refusal](failure); ok && refused.cause == chat.Outdated {
		r.Version.Checked = time.Time{}
	}
	if err := r.write(dir); err != nil {
		log.Warn("cannot save the link's status", "error", err)
	}
	if device == nil {
		return chat.Address{}, cmp.Or(ctx.Err(), err, pairError(failure, r.Version, unfetched))
	}
	return r.Account, nil
}

func lockPairing(ctx context.Context, dir config.Dir) (*flock.Flock, error) {
	wait, cancel := context.WithTimeout(ctx, pairingLockWait)
	defer cancel()
	lock := flock.New(dir.Join(pairingLock))
	_, err := lock.TryLockContext(wait, lockPoll)
	if err != nil && ctx.Err() == nil && wait.Err() != nil {
		err = chat.Unavailable.Errorf("a pairing is under way in another terminal. Finish it there, or stop it with Ctrl-C.")
	}
	return lock, err
}

// pairingUnderWay reports whether some process is in Pair.
func pairingUnderWay(dir config.Dir) bool {
	lock := flock.New(dir.Join(pairingLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func pairError(err error, v version, unfetched error) error {
	if e, ok := errors.AsType[*chat.Error](err); ok {
		return e
	}
	if r, ok := errors.AsType[refusal](err); ok && r.cause == chat.Outdated {
		if unfetched != nil {
			return chat.Unavailable.Errorf("WhatsApp refuses this client as too old, and %v. Try once more, or %s.", unfetched, versionAdvice)
		}
		return chat.Unavailable.Errorf("WhatsApp refuses this client as too old. %s, and try once more.", v.advice())
	}
	return chat.Unavailable.Errorf("the pairing did not finish: %s. To try again, run: whatsapp-channel pair", redact(err))
}

// A pairer leads one socket through a pairing. Its fields belong to run.
type pairer struct {
	socket
	user    Pairing
	refresh *refresher

	codes    []string         // the one on show, then those to come
	deadline <-chan time.Time // of the code on show, or of the step that came after
	late     error            // what it means when there is no next code to show then

	saved, closed bool // whatsmeow reports these in either order
}

// errPairingOver ends the socket of a pairing that went well.
var errPairingOver = errors.New("WhatsApp closed the pairing")

// pairDevice returns why the pairing ended. If it succeeded, device has been saved.
func pairDevice(ctx context.Context, device *store.Device, v version, log *slog.Logger, user Pairing) error {
	p := &pairer{user: user, refresh: newRefresher(device)}
	p.socket = newSocket(ctx, device, v, libraryLog{log: log, stanza: p.refresh.see})
	if user.Vet != nil {
		p.client.PrePairCallback = func(device types.JID, _, _ string) bool { return user.Vet(nameOf(device)) == nil }
	}
	inbox, done := make(chan any), make(chan struct{})
	go func() {
		defer close(done)
		p.end(p.run(inbox))
	}()
	err := p.serve(func(event any) bool {
		select {
		case inbox <- event:
		case <-p.ctx.Done():
		}
		return true
	})
	<-done
	return err
}

func (p *pairer) run(inbox <-chan any) error {
	p.await(loginTimeout, errors.New("WhatsApp sent no code"))
	for !p.saved || !p.closed {
		select {
		case event := <-inbox:
			if err := p.handle(event); err != nil {
				return err
			}
		case <-p.refresh.happened:
			p.show(true)
		case <-p.deadline:
			if len(p.codes) <= 1 {
				return p.late
			}
			p.codes, p.deadline = p.codes[1:], time.After(laterCodeLife)
			p.show(false)
		case <-p.ctx.Done():
			return nil
		}
	}
	return errPairingOver
}

// await starts a step. The codes end with it, so that their running out cannot cut it short.
func (p *pairer) await(d time.Duration, late error) {
	p.codes, p.deadline, p.late = nil, time.After(d), late
}

func (p *pairer) show(again bool) {
	if len(p.codes) > 0 && p.user.QR != nil {
		p.user.QR(p.refresh.apply(p.codes[0]), again)
	}
}

func (p *pairer) handle(event any) error {
	switch e := event.(type) {
	case *events.QR:
		p.await(firstCodeLife, errors.New("no code was scanned in time"))
		p.codes = e.Codes
		p.show(false)
		return p.requestCode()
	case *events.QRScannedWithoutMultidevice:
		return errors.New("WhatsApp on the phone is too old to link devices")
	case *events.PairPasskeyRequest:
		p.await(passkeyWait, errors.New("the passkey step took too long"))
		p.inBackground(func() error { return p.assertPasskey(e.PublicKey) })
	case *events.PairPasskeyConfirmation:
		p.inBackground(func() error { return p.confirmPasskey(e) })
	case *events.PairPasskeyError:
		return e.Error
	case *events.PairError:
		if errors.Is(e.Error, whatsmeow.ErrPairRejectedLocally) {
			return cmp.Or(p.user.Vet(nameOf(e.ID)), e.Error)
		}
		return e.Error
	case *events.PairSuccess:
		p.saved = true
		p.await(restartWait, errPairingOver)
	case *events.ManualLoginReconnect:
		p.closed = true
		p.await(restartWait, errPairingOver)
	}
	return nil
}

// inBackground runs a step that waits for the user, while the socket is still served.
func (p *pairer) inBackground(step func() error) {
	go func() {
		if err := step(); err != nil {
			p.end(err)
		}
	}()
}

// requestCode gets the pairing code, once, if the user asked for one.
func (p *pairer) requestCode() error {
	phone := p.user.Phone
	p.user.Phone = ""
	if phone == "" || p.user.Code == nil {
		return nil
	}
	code, err := p.client.PairPhone(p.ctx, phone.User(), true, whatsmeow.PairClientChrome, browserName)
	switch {
	case err == nil:
		p.user.Code(code)
	case isAny(err, whatsmeow.ErrPhoneNumberTooShort, whatsmeow.ErrPhoneNumberIsNotInternational, whatsmeow.ErrIQBadRequest):
		return chat.Invalid.Errorf("WhatsApp gives no pairing code for +%s. Give the whole number with its country code, such as +15555550101.", phone.User())
	case errors.Is(err, whatsmeow.ErrIQRateOverLimit):
		return chat.Unavailable.Errorf("too many pairing codes were asked for. Wait some minutes, or pair without a number and scan the QR code.")
	}
	return err
}
