package e2e

import (
	"bytes"
	"database/sql"
	"os"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

const secretsOfChat = `SELECT count(*) FROM whatsmeow_message_secrets WHERE chat_jid = ?`

// countKeys runs a query for one number on device.db.
func countKeys(t *testing.T, w *watest.World, query string, args ...any) (n int) {
	t.Helper()
	db, err := sql.Open("sqlite", "file:"+w.Dir.Keys()+"?mode=ro&_pragma=busy_timeout(10000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.QueryRow(query, args...).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

// inKeys reports whether text is anywhere in the files of device.db.
func inKeys(w *watest.World, text string) bool {
	main, _ := os.ReadFile(w.Dir.Keys())
	log, _ := os.ReadFile(w.Dir.Keys() + "-wal") // there is none after a clean exit
	return bytes.Contains(append(main, log...), []byte(text))
}

func stopServing(w *watest.World, serve *watest.Process) {
	serve.Signal(syscall.SIGTERM)
	serve.Wait()
	w.WaitOffline()
}

func TestAGroupThatIsNotAllowedLeavesNothingInTheKeys(t *testing.T) {
	const buffered = `SELECT count(*) FROM whatsmeow_event_buffer`
	w := start(t)
	club := w.Server.NewGroup("Club", w.Stranger, w.Owner)
	serve := w.Serve()
	w.WaitAcked()
	stopServing(w, serve)
	before := countKeys(t, w, buffered)

	var ids []string
	chatter := func() {
		for range 50 {
			ids = append(ids, w.Stranger.Send("gossip", waserver.To(club)), w.Owner.Send("indeed", waserver.To(club)), w.Stranger.PostStatus("a sunset"))
		}
	}
	chatter() // a backlog takes another road
	serve = w.Serve()
	w.WaitAcked()
	chatter()
	w.WaitAcked()
	stopServing(w, serve)

	wantEqual(t, countKeys(t, w, secretsOfChat, club.JID.String()), 0)
	wantEqual(t, countKeys(t, w, buffered), before)
	for _, id := range ids {
		if inKeys(w, id) {
			t.Fatalf("device.db has the id %s", id)
		}
	}
	wantEqual(t, strings.Count(w.Log(), "a status post"), 1)
	wantIn(t, w.Log(), `"a status post" count=100`)
}

func TestSecretsOutlastABrokenFileButNotTheRightToThem(t *testing.T) {
	w := start(t)
	secrets := func(p *watest.Phone) int { return countKeys(t, w, secretsOfChat, p.LID.String()) }
	serve := w.Serve()
	w.Admin.Send("one")
	w.Guest.Send("two")
	w.WaitAcked()
	stopServing(w, serve)

	// The clearing of this one shows that the others have been judged too.
	db, err := sql.Open("sqlite", "file:"+w.Dir.Keys())
	if err == nil {
		_, err = db.Exec(`INSERT INTO whatsmeow_message_secrets SELECT jid, ?1, ?1, 'OLD', x'00' FROM whatsmeow_device`, w.Stranger.LID.String())
		db.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	w.SetAccess(`{"allowFrom": [`)
	serve = w.Serve()
	w.Eventually("the stranger's secret to be cleared", func() bool { return secrets(w.Stranger) == 0 })
	if secrets(w.Admin) == 0 || secrets(w.Guest) == 0 {
		t.Fatal("a broken access.json cost an allowed chat its secrets")
	}
	stopServing(w, serve)

	w.SetAccess(`{"allowFrom": ["+` + watest.AdminNumber + `"], "admins": ["+` + watest.AdminNumber + `"]}`)
	w.Serve()
	w.Eventually("the former guest's secrets to be cleared", func() bool { return secrets(w.Guest) == 0 })
	if secrets(w.Admin) == 0 {
		t.Error("the admin's secrets went with the guest's")
	}
}
