package waclient

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

func TestHolderTakesUpAPairingMadeElsewhere(t *testing.T) {
	s := unlinked(t)
	s.start()
	s.equal(s.link.Status().State, chat.NeedsLogin)
	s.equal(s.link.WaitReady(s.ctx), chat.ErrNotLinked)
	s.equal(s.server.Stats().Dials, 0)

	release := s.server.HoldHistory()
	codes, paired := make(chan string, 1), make(chan error, 1)
	go func() {
		_, err := Pair(s.ctx, s.dir, s.log, Pairing{QR: func(code string, _ bool) { codes <- code }})
		paired <- err
	}()
	code := <-codes
	s.equal(ReadStatus(s.dir).State, chat.Relinking)
	s.status("relinking", func(st chat.LinkStatus) bool { return st.State == chat.Relinking })
	_, err := Pair(s.ctx, s.dir, s.log, Pairing{})
	s.fails(err, chat.Unavailable, "another terminal")
	s.ok(s.owner.Scan(s.ctx, code))
	s.ok(<-paired)
	s.equal(<-s.ran, ErrPaired)
	s.equal(s.server.Stats().Logins, 0)
	s.equal(s.server.DeviceName(), deviceName)
	s.equal(ReadStatus(s.dir).State, chat.Disconnected)

	s.start()
	s.equal(s.link.Status().Account, address(s.owner))
	s.ok(s.link.WaitReady(s.ctx))
	s.equal(s.link.Status().State, chat.Syncing)
	release()
	s.settle()
	s.equal(ReadStatus(s.dir).SyncPercent, 100)

	_, err = Pair(s.ctx, s.dir, s.log, Pairing{})
	s.equal(err, ErrLinked)
	if runtime.GOOS != "windows" {
		s.equal(must(os.Stat(s.dir.Keys())).Mode().Perm(), os.FileMode(0o600))
	}
	if fields := strings.Split(code, ","); strings.Contains(s.logText(), fields[3]) {
		t.Error("the pairing secret is in the log")
	}
}

func TestDatabaseIsTheTruthWhenPairDies(t *testing.T) {
	s := unlinked(t)
	s.pair(s.owner)
	s.ok(record{Pairing: true}.write(s.dir))
	s.equal(ReadStatus(s.dir).State, chat.NeedsLogin)
	s.start()
	s.equal(s.link.Status().Account, address(s.owner))
	s.equal(ReadStatus(s.dir).Linked, true)
}

func TestScanAgainAfterASecretRefresh(t *testing.T) {
	s := unlinked(t)
	s.server.RefreshOnScan()
	var shown []bool
	_, err := Pair(s.ctx, s.dir, s.log, Pairing{QR: func(code string, again bool) {
		shown = append(shown, again)
		s.scan(s.owner, code)
	}})
	s.ok(err)
	s.equal(shown, []bool{false, true})
}

func TestPairByCode(t *testing.T) {
	s := unlinked(t)
	_, err := Pair(s.ctx, s.dir, s.log, Pairing{Phone: "0555@s.whatsapp.net", Code: func(string) {}})
	s.fails(err, chat.Invalid, "country code")
	account, err := Pair(s.ctx, s.dir, s.log, Pairing{Phone: nameOf(s.owner.PN), Code: func(code string) { go func() { _ = s.owner.EnterCode(s.ctx, code) }() }})
	s.ok(err)
	s.equal(account, address(s.owner))
}

func TestPasskeyOnTheLastCode(t *testing.T) {
	s := unlinked(t)
	s.server.RequirePasskey()
	s.server.SetCodes(1)
	user := Pairing{QR: func(code string, _ bool) { s.scan(s.owner, code) }}
	_, err := Pair(s.ctx, s.dir, s.log, user)
	s.fails(err, chat.Unavailable, "needs a passkey")

	asked := make(chan string, passkeyTries)
	user.Passkey = func(ctx context.Context, instructions string) (string, error) {
		if asked <- instructions; len(asked) == 1 {
			return `{"id":"cut sho`, nil
		}
		return s.owner.Passkey(ctx)
	}
	_, err = Pair(s.ctx, s.dir, s.log, user)
	s.ok(err)
	if first := <-asked; !strings.Contains(first, `"rpId":"whatsapp.com","allowCredentials":[]`) {
		t.Errorf("the snippet lacks the request:\n%s", first)
	}
}

func TestInterruptedPairingLeavesNothing(t *testing.T) {
	s := unlinked(t)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	_, err := Pair(ctx, s.dir, s.log, Pairing{QR: func(string, bool) { cancel() }})
	s.equal(errors.Is(err, context.Canceled), true)
	s.equal(ReadStatus(s.dir).State, chat.NeedsLogin)

	defer s.server.Outage()()
	_, err = Pair(s.ctx, s.dir, s.log, Pairing{})
	s.fails(err, chat.Unavailable, "did not finish")
}

func TestNothingPassesToTheNextAccount(t *testing.T) {
	s := linked(t)
	s.got(s.ada.Send("hello"))
	s.ok(s.link.Logout(s.ctx))
	st := s.link.Status()
	s.equal([]any{st.State, st.Linked, st.Account, s.server.Stats().Linked}, []any{chat.NeedsLogin, false, address(s.owner), false})
	s.equal(ReadStatus(s.dir).State, chat.NeedsLogin)

	s.pair(s.bob)
	s.equal(<-s.ran, ErrPaired)
	s.start()
	s.settle()
	s.equal(s.link.Status().Account, address(s.bob))
	s.equal(s.got(s.ada.Send("who am I?", waserver.HideNumber())).Sender, chat.AddressOf(nameOf(s.ada.LID)))
}

func TestDamagedKeys(t *testing.T) {
	s := unlinked(t)
	s.ok(os.WriteFile(s.dir.Keys(), []byte(strings.Repeat("not a database", 500)), 0o600))
	_, err := Open(s.ctx, s.dir, s.log)
	s.fails(err, chat.Unavailable, s.dir.Keys())
}
