package e2e

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"os"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestTheLinkComesBack(t *testing.T) {
	w := start(t)
	end := w.Server.Outage()
	dials := w.Server.Stats().Dials
	claude := w.Session(t)
	w.Wait("a third try", func(s waserver.Stats) bool { return s.Dials >= dials+3 })
	if status := linkStatus(t, w); status.State != chat.Recovering || status.Ready {
		t.Errorf("during the outage: %+v", status)
	}
	w.Admin.Send("sent during the outage")
	end()
	wantNext(t, claude, "sent during the outage")

	w.Server.SetVersions(waserver.BuiltInVersion+10, waserver.BuiltInVersion+10)
	w.Server.Drop()
	w.Admin.Send("for a newer client")
	wantNext(t, claude, "for a newer client")
	wantIn(t, w.MustRun("log"), "no connection to WhatsApp")
}

func TestEachRefusalHasItsAdviceAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	for cause, c := range map[chat.Cause]struct {
		refuse func(*waserver.Server)
		state  chat.State
		advice string
	}{
		chat.Replaced:  {(*waserver.Server).Replace, chat.Disconnected, "Another program"},
		chat.LoggedOut: {(*waserver.Server).Unlink, chat.AuthFailure, "whatsapp-channel pair"},
		chat.Banned:    {func(s *waserver.Server) { s.Ban(time.Hour) }, chat.AuthFailure, "Nothing connects before"},
		chat.Outdated: {func(s *waserver.Server) {
			s.SetVersions(waserver.BuiltInVersion+10, waserver.BuiltInVersion)
			s.Drop()
		}, chat.AuthFailure, "Upgrade"},
	} {
		t.Run(string(cause), func(t *testing.T) {
			w := start(t)
			serve := w.Serve()
			c.refuse(w.Server)
			w.WaitLog("WhatsApp refused the link")
			serve.Kill()
			dials := w.Server.Stats().Dials

			claude := w.Session(t)
			wantIn(t, claude.Call("get_status", nil), c.advice)
			if status := linkStatus(t, w); status.Cause != cause || status.State != c.state || status.Ready {
				t.Errorf("status: %+v", status)
			}
			wantIn(t, w.MustRun("log"), c.advice)
			if now := w.Server.Stats().Dials; now != dials {
				t.Errorf("%d connections after the restart", now-dials)
			}
		})
	}
}

func TestAnUnusedPhoneIsReportedOnce(t *testing.T) {
	w := start(t)
	serve := w.Serve()
	w.WaitAcked()
	serve.Kill()
	var record map[string]any
	data, err := os.ReadFile(w.Dir.Join("link.json"))
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil {
		t.Fatal(err)
	}
	record["phoneSeen"] = time.Now().Add(-12*24*time.Hour - time.Hour)
	data, _ = json.Marshal(record)
	if err := os.WriteFile(w.Dir.Join("link.json"), data, 0o600); err != nil {
		t.Fatal(err)
	}

	claude := w.Session(t)
	w.Admin.WaitFor("has not been seen for 12 days")
	claude.Close()
	claude = w.Session(t)
	w.Admin.Send("noted")
	claude.Reply(wantNext(t, claude, "noted"), "good")
	if m := w.Admin.Next(); m.Text != "good" {
		t.Errorf("got %q", m.Text)
	}
}

func TestAFailingArchiveAcknowledgesNothingAndSendsNothingTwice(t *testing.T) {
	w := start(t, watest.Access(watest.TrustingAccess))
	claude := attached(t, w)
	w.WaitOnline()
	w.WaitAcked()
	db, err := sql.Open("sqlite", "file:"+w.Dir.Archive(watest.OwnerNumber)+"?_pragma=busy_timeout(10000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	exec := func(query string) {
		t.Helper()
		if _, err := db.Exec(query); err != nil {
			t.Fatal(err)
		}
	}

	exec(`CREATE TRIGGER no_send BEFORE UPDATE ON outbox BEGIN SELECT raise(ABORT, 'no room'); END`)
	call := claude.Go("reply", watest.Args{"chat_id": watest.GuestNumber, "text": "goes once"})
	w.WaitLog("cannot record a send")
	exec(`CREATE TRIGGER no_message BEFORE INSERT ON deliveries BEGIN SELECT raise(ABORT, 'no room'); END`)
	logins := w.Server.Stats().Logins
	w.Admin.Send("do not lose me")
	w.Wait("two more tries", func(s waserver.Stats) bool { return s.Logins >= logins+2 })
	status := linkStatus(t, w)
	wantIn(t, status.Advice, "cannot be stored", "no room")
	if unacked := w.Server.Stats().UnackedMessages; unacked != 1 || status.Cause != chat.Storage || len(claude.Unread()) > 0 {
		t.Errorf("%d unacknowledged, status %+v, events %v", unacked, status, claude.Unread())
	}

	exec(`DROP TRIGGER no_send; DROP TRIGGER no_message`)
	wantMeta(t, wantNext(t, claude, "do not lose me"), map[string]string{"redelivered": ""})
	call.Wait()
	if got := w.Guest.Received(); len(got) != 1 || got[0].Copies != 1 {
		t.Errorf("the guest has %+v", got)
	}
}

func TestADamagedArchive(t *testing.T) {
	w := start(t)
	attached(t, w).Close()
	archive := w.Dir.Archive(watest.OwnerNumber)
	if err := os.WriteFile(archive, bytes.Repeat([]byte("not a database"), 1000), 0o600); err != nil {
		t.Fatal(err)
	}
	w.Admin.Send("kept by WhatsApp")
	claude := w.Session(t)
	wantIn(t, wantError(t, claude, "UNAVAILABLE", "reply", watest.Args{"chat_id": watest.AdminNumber, "text": "hi"}), "damaged", archive)
	stdout, stderr, _ := w.Run("status")
	wantIn(t, stdout+stderr, "damaged", "move it away")
	w.WaitLog("damaged")

	if err := os.Rename(archive, archive+".damaged"); err != nil {
		t.Fatal(err)
	}
	wantNext(t, claude, "kept by WhatsApp")
}

func TestAProcessThatKeepsDyingStopsLoggingIn(t *testing.T) {
	const burst = 30
	w := start(t)
	for range burst + 5 { // clean exits use up nothing
		stopServing(w, w.Serve())
	}
	before := w.Server.Stats().Logins
	for range burst {
		w.Serve().Kill()
		w.WaitOffline()
	}
	w.Spawn("serve")
	w.Eventually("the link to wait", func() bool { return time.Until(linkStatus(t, w).RetryAt) > time.Minute })
	wantEqual(t, w.Server.Stats().Logins-before, burst)
}
