package e2e

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// releasedPersonal is a personal number with a guest, in the released version's words.
const releasedPersonal = `{"allowFrom": ["+` + watest.OwnerNumber + `", "+` + watest.GuestNumber + `"]}`

func TestAnUpgradeKeepsTheArchive(t *testing.T) {
	w := start(t, watest.Released(t), watest.Access(releasedPersonal))
	claude := w.Session(t)
	for _, note := range []string{"the plums are in the icebox", "buy quinces"} {
		w.Owner.Send(note)
		claude.Reply(wantNext(t, claude, note), "noted: "+note)
		w.Owner.WaitFor("noted: " + note)
	}
	asked := w.Guest.Send("are the pears ripe?")
	claude.Reply(claude.WaitFor("pears"), "the pears need a week")
	w.Guest.WaitFor("need a week")
	w.Guest.Edit(asked, "are the pears ripe yet?")
	w.Owner.Send("I will bring figs", waserver.To(w.Guest))
	w.WaitAcked()
	w.Eventually("an empty outbox", func() bool { return linkStatus(t, w).Backlog.Unsent == 0 })
	claude.Close()
	w.WaitOffline()

	w.Upgrade()
	claude = w.Session(t)
	for chat, texts := range map[string][]string{
		"me":               {": the plums are in the icebox", ": buy quinces", "noted: the plums are in the icebox", "noted: buy quinces"},
		watest.GuestNumber: {"are the pears ripe yet?", "the pears need a week", "I will bring figs"},
	} {
		wantIn(t, claude.Call("fetch_messages", watest.Args{"chat_id": chat}), texts...)
	}
	for word, hits := range map[string]int{"plums": 2, "quinces": 2, "pears": 2, "figs": 1} {
		found := claude.Call("search_messages", watest.Args{"query": word})
		if _, rows, _ := strings.Cut(found, "\n"); strings.Count(rows, word) != hits {
			t.Errorf("want %d hits for %s, got:\n%s", hits, word, found)
		}
	}
}

func TestAnUpgradeFinishesWhatWasWaiting(t *testing.T) {
	w := start(t, watest.Released(t))
	w.Setenv("TZ", "UTC")
	claude := w.Session(t)
	nextWeek := time.Now().UTC().AddDate(0, 0, 7).Format(time.DateOnly)
	claude.Call("create_reminder", watest.Args{"text": "Bins out", "due_at": nextWeek, "repeat": "weekly"})
	w.Guest.Send("when do you open?")
	claude.Reply(claude.WaitFor("when do you open?"), "let me look")
	before := w.Guest.WaitFor("let me look")
	claude.Close()
	w.WaitOffline()

	serve := w.Serve()
	w.Admin.Send("stored, but no session saw it")
	w.WaitAcked()
	w.Eventually("an empty outbox", func() bool { return linkStatus(t, w).Backlog.Unsent == 0 })
	end := w.Server.Outage()
	desk := w.Session(t, watest.NoFlag())
	desk.Go("reply", watest.Args{"chat_id": watest.GuestNumber, "text": "we open at nine"})
	w.Eventually("the reply in the outbox", func() bool { return linkStatus(t, w).Backlog.Unsent > 0 })
	desk.Kill()
	serve.Kill()
	w.Admin.Send("still at WhatsApp")

	w.Upgrade()
	end()
	claude = w.Session(t)
	wantEqual(t, w.Guest.WaitFor("we open at nine").Copies, 1)
	claude.WaitFor("stored, but no session saw it")
	claude.WaitFor("still at WhatsApp")
	w.Admin.Send("/reminders")
	w.Admin.WaitFor("weekly: Bins out")
	w.Guest.AskAgain(before.ID)
	w.Guest.WaitCopies(before.ID, 2)
}

func TestAnUpgradeDeliversTheFiledBacklog(t *testing.T) {
	const messages = 600
	w := start(t, watest.Released(t))
	stopServing(w, w.Serve())
	// The released version files and acknowledges all but the first 32, while its archive hangs on one of those.
	archive, err := sql.Open("sqlite", w.Dir.Archive(watest.OwnerNumber))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	alter := func(statement string) {
		if _, err := archive.Exec(statement); err != nil {
			t.Fatal(err)
		}
	}
	alter(`CREATE TRIGGER hang BEFORE INSERT ON messages WHEN new.text = 'order 40' BEGIN
		SELECT count(*) FROM (WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n FROM endless) SELECT n FROM endless);
	END`)
	for i := range messages {
		w.Admin.Send(fmt.Sprint("order ", i))
	}
	serve := w.Spawn("serve")
	w.Wait("that one to be acknowledged", func(s waserver.Stats) bool { return s.UnackedMessages < messages-40 })
	serve.Kill()
	if countKeys(t, w, `SELECT count(*) FROM backlog`) == 0 {
		t.Fatal("the released version has left nothing filed")
	}
	alter(`DROP TRIGGER hang`)

	w.Upgrade()
	claude := w.Session(t)
	for i := range messages {
		wantNext(t, claude, fmt.Sprint("order ", i))
	}
	wantEqual(t, countKeys(t, w, `SELECT count(*) FROM sqlite_schema WHERE name = 'backlog'`), 0)
}

func TestAnUpgradeResumesTheAgentsThread(t *testing.T) {
	w := start(t, watest.Released(t))
	installStandIn(t, w)
	serve := w.Serve("--agent", "claude")
	w.Admin.Send("/model other")
	w.Admin.WaitFor("Model: other")
	w.Admin.Send("hello")
	w.Admin.WaitFor("turn 1 of new.")
	w.Eventually("the end of the turn", func() bool { return !strings.Contains(w.MustRun("status"), "not answered") })
	stopServing(w, serve)

	w.Upgrade()
	w.Serve("--agent", "claude")
	w.Admin.Send("hello again")
	w.Admin.WaitFor("turn 1 of first.")
	w.Admin.Send("/model")
	w.Admin.WaitFor("other")
}

func TestAnUpgradeClearsLeftoverSecrets(t *testing.T) {
	w := start(t, watest.Released(t))
	club := w.Server.NewGroup("Club", w.Stranger, w.Owner)
	serve := w.Serve()
	gossip := w.Stranger.Send("gossip", waserver.To(club))
	order := w.Admin.Send("deploy on Monday")
	w.WaitAcked()
	stopServing(w, serve)
	wantEqual(t, countKeys(t, w, secretsOfChat, club.JID.String()), 1)

	w.Upgrade()
	claude := w.Session(t)
	w.Eventually("the secret to be cleared", func() bool { return countKeys(t, w, secretsOfChat, club.JID.String()) == 0 })
	w.Admin.EditSealed(order, "deploy on Friday")
	w.WaitAcked()
	wantIn(t, claude.Call("fetch_messages", watest.Args{"chat_id": watest.AdminNumber}), "deploy on Friday")
	w.Eventually("its id to be gone from the keys", func() bool { return !inKeys(w, gossip) })
}
