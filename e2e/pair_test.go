//go:build unix

package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func oldPlans(w *watest.World) []waserver.Past {
	return []waserver.Past{{From: w.Stranger, Text: "the old plans"}}
}

func TestPairingOnATerminal(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess(), watest.History(oldPlans))
	for _, viewer := range []string{"xdg-open", "open"} {
		plantScript(t, w, viewer, `echo "$1" >> "$HOME/opened"`)
	}
	w.Server.RefreshOnScan()
	pair := atConsole(t, w, w.Command("pair"))
	pair.WaitFor("unofficial")
	pair.WaitFor("banned")
	pair.answer("May Claude read and search your other chats?", "y")
	pair.WaitFor("█")
	w.Eventually("the viewer", func() bool { return textOf(w.Home, "opened") != "" })

	if err := w.Owner.Scan(t.Context(), w.QR()); !errors.Is(err, waserver.ErrScanAgain) {
		t.Fatalf("the first scan gave %v", err)
	}
	pair.WaitFor("█")
	pair.WaitFor("Scan again")
	wantNotIn(t, pair.Stdout(), "Linked as")
	scanWith(t, w, w.Owner)
	pair.WaitFor("Linked as +" + watest.OwnerNumber)
	if w.Server.Stats().Logins == 0 {
		t.Error("it said linked before any login")
	}
	finish(t, pair.Process, 0)
	wantGone(t, w.Dir.QR())
	wantText(t, w.Home+"/opened", "file://"+w.Dir.QR()+"\n")
	wantIn(t, w.MustRun("search", "plans"), "the old plans")

	dials := w.Server.Stats().Dials
	wantIn(t, w.MustRun("pair"), "Already linked as +"+watest.OwnerNumber, "unlink")
	if w.Server.Stats().Dials != dials {
		t.Error("pair connected although it was linked")
	}
}

func TestPairingByCode(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess(), watest.History(oldPlans))
	plantScript(t, w, "xdg-open", `touch "$HOME/opened"`)
	wantIn(t, finish(t, w.Spawn("pair", "--phone", "my phone"), 1), "INVALID")

	given := w.Spawn("pair", "--no-open", "--phone", "+1 (555) 555-0100")
	given.WaitFor("pairing code: ")
	given.Signal(os.Interrupt)
	wantIn(t, finish(t, given, 1), "interrupted")
	wantGone(t, w.Dir.QR())

	w.Setenv("PAIR_NUMBER", watest.OwnerNumber)
	pair := w.Spawn("pair", "--no-open")
	_, code, _ := strings.Cut(pair.WaitFor("pairing code: "), "pairing code: ")
	if err := w.Owner.EnterCode(t.Context(), code); err != nil {
		t.Fatal(err)
	}
	wantNotIn(t, finish(t, pair, 0), "May Claude read")
	wantGone(t, w.Home, "opened")
	wantNotIn(t, w.MustRun("search", "plans"), "the old plans")
}

func TestPairingWithAPasskeyOnTheLastCode(t *testing.T) {
	w := start(t, watest.Unpaired())
	w.Server.RequirePasskey()
	w.Server.SetCodes(1)
	scan := func() {
		t.Helper()
		if err := w.Owner.Scan(t.Context(), w.QR()); !errors.Is(err, waserver.ErrPasskey) {
			t.Fatalf("the scan gave %v", err)
		}
	}
	unattended := w.Spawn("pair", "--no-open")
	scan()
	wantIn(t, finish(t, unattended, 1), "passkey", "terminal")

	pair := atConsole(t, w, w.Command("pair", "--no-open"))
	scan()
	pair.answer("navigator.credentials.get", `{"id":"cut sho`)
	assertion, err := w.Owner.Passkey(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	pair.answer("Copy all of it", assertion)
	wantIn(t, finish(t, pair.Process, 0), "Linked as")
}

func TestAnUnlinkedServerPicksUpAPairing(t *testing.T) {
	w := start(t, watest.Unpaired())
	claude := w.Session(t)
	wantIn(t, claude.Call("get_status", nil), "needs-login", "whatsapp-channel pair")
	wantIn(t, wantError(t, claude, "NOT_LINKED", "reply", watest.Args{"chat_id": watest.AdminNumber, "text": "hi"}), "whatsapp-channel pair")

	w.Pair()
	w.Admin.Send("are you there now?")
	claude.Reply(wantNext(t, claude, "are you there now?"), "I am")
	w.Admin.WaitFor("I am")
}

func TestCtrlCDuringTheFirstSyncAndThenAnotherAccount(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.Access(`{"readChats": "all"}`), watest.History(oldPlans))
	release := w.Server.HoldHistory()
	pair := w.Spawn("pair", "--no-open")
	scanWith(t, w, w.Owner)
	pair.WaitFor("Ctrl-C is safe")
	pair.WaitFor("History: 0%")
	pair.Signal(os.Interrupt)
	wantIn(t, finish(t, pair, 0), "whatsapp-channel claude")

	release()
	claude := w.Session(t)
	found := func() bool {
		return strings.Contains(claude.Call("search_messages", watest.Args{"query": "plans"}), "the old")
	}
	w.Eventually("the rest of the history", found)

	wantIn(t, w.MustRun("unlink"), "Unlinked from +"+watest.OwnerNumber)
	if w.Server.Stats().Linked || !found() {
		t.Error("unlink must log the device out, and keep the archive")
	}
	wantIn(t, finish(t, w.Spawn("unlink"), 1), "NOT_LINKED")

	again := atConsole(t, w, w.Command("pair", "--no-open"))
	again.answer("May Claude read", "")
	scanWith(t, w, w.Guest)
	wantIn(t, finish(t, again.Process, 0), "Linked as +"+watest.GuestNumber)
	w.Guest.Send("@claude a new start")
	wantNext(t, claude, "@claude a new start")
	if found() {
		t.Error("the second account sees the first one's messages")
	}
	wantNotIn(t, w.MustRun("chats"), watest.StrangerNumber)
}

func TestPairingSaysWhyItCannotLink(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.Access(`{"readChats": all}`))
	wantIn(t, finish(t, w.Spawn("pair", "--no-open"), 1), "access.json, line 1")

	w.SetAccess(`{}`)
	end := w.Server.Outage()
	wantIn(t, finish(t, w.Spawn("pair", "--no-open"), 1), "did not finish")
	end()

	w.Server.SetVersions(waserver.BuiltInVersion+5, waserver.BuiltInVersion+9)
	w.Pair() // with the version that WhatsApp publishes, since the built-in one has expired
}
