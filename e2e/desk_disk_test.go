//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"testing"

	"whatsapp-channel/internal/watest"
)

// fillDisk has the archive refuse every write to the queues, until makeRoom is called.
func fillDisk(t *testing.T, w *watest.World) (makeRoom func()) {
	t.Helper()
	db, err := sql.Open("sqlite", "file:"+w.Dir.Archive(watest.OwnerNumber)+"?_pragma=busy_timeout(10000)&_txlock=immediate")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	forEach := func(statement string) {
		t.Helper()
		script := "BEGIN IMMEDIATE;"
		for _, table := range []string{"deliveries", "sessions", "outbox", "prompts"} {
			for _, write := range []string{"INSERT", "UPDATE"} {
				script += fmt.Sprintf(statement, write, table)
			}
		}
		if _, err := db.Exec(script + "COMMIT"); err != nil {
			t.Fatal(err)
		}
	}
	forEach(`CREATE TRIGGER no_%[1]s_%[2]s BEFORE %[1]s ON %[2]s BEGIN SELECT raise(ABORT, 'no room'); END;`)
	return func() { forEach(`DROP TRIGGER no_%s_%s;`) }
}

// A hook returns only when it has been stored or has given up waiting. So each of
// those below has met the full disk, as has all that the session reported before it.
func TestAFullDiskMakesAPromptAndAnAnswerLate(t *testing.T) {
	w := start(t)
	claude := attached(t, w)
	w.Admin.Send("build it")
	push := wantNext(t, claude, "build it")

	makeRoom := fillDisk(t, w)
	claude.AskPermission("abcde", "Bash", `{"command":"make"}`)
	claude.Hook("UserPromptSubmit", watest.Args{"prompt": channelTag(push)})
	wantEqual(t, len(w.Admin.Received()), 0)
	makeRoom()
	w.Admin.WaitFor("abcde")
	w.Admin.Send("yes abcde")
	claude.WantVerdict("abcde", "allow")

	makeRoom = fillDisk(t, w)
	claude.Hook("Stop", watest.Args{"last_assistant_message": "It is built."})
	wantNotIn(t, allOn(t, w.Admin), "It is built.")
	makeRoom()
	w.Admin.WaitFor("It is built.")
}

func TestAnotherProjectsWaitLeavesTheChannelSessionsMessage(t *testing.T) {
	w := start(t)
	shop := attached(t, w, watest.Project("shop"))
	blog := attached(t, w, watest.Project("blog"), watest.NoFlag())
	waiting := blog.Go("wait_for_messages", nil)
	w.Eventually("the blog to wait", func() bool {
		sessions := linkStatus(t, w).Sessions
		return len(sessions) == 2 && sessions[1].Listening
	})
	w.Admin.Send("for the shop")
	shop.Reply(wantNext(t, shop, "for the shop"), "Here.")

	w.Admin.Send("/use blog")
	w.Admin.Send("for the blog")
	text, _ := waiting.Wait()
	wantIn(t, text, "for the blog")
	wantNotIn(t, text, "for the shop")
}
