package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestAnOutageAndARestartKeepTheOrder(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	w.Admin.Send("hello")
	hello := wantNext(t, claude, "hello")
	claude.Reply(hello, "before")
	before := w.Admin.WaitFor("before")

	end := w.Server.Outage()
	var calls []*watest.Pending
	for i := range 3 {
		calls = append(calls, claude.Go("reply", watest.Args{"chat_id": watest.AdminNumber, "text": fmt.Sprint("during ", i)}))
		w.Eventually("the reply in the outbox", func() bool { return linkStatus(t, w).Backlog.Unsent == i+1 })
	}
	for _, call := range calls {
		text, failed := call.Wait()
		if failed || !strings.HasPrefix(text, "queued") {
			t.Errorf("a reply during the outage gave %q", text)
		}
	}
	claude.Kill()
	end()
	w.Serve()
	for i := range 3 {
		if m := w.Admin.Next(); m.Text != fmt.Sprint("during ", i) || m.Copies != 1 {
			t.Errorf("got %q in %d copies at place %d", m.Text, m.Copies, i)
		}
	}
	w.Admin.AskAgain(before.ID)
	w.Admin.WaitCopies(before.ID, 2)
}

func TestRightsAreCheckedAgainAtTheSend(t *testing.T) {
	w := start(t, watest.Access(watest.TrustingAccess))
	claude := w.Session(t)
	wantHeard(t, claude, w.Guest, "guest", "hello")
	file := plantFile(t, []byte("for an admin"), claude.Project, "salaries.txt")
	unsent := func(n int) func() bool { return func() bool { return linkStatus(t, w).Backlog.Unsent == n } }
	w.Eventually("an empty outbox", unsent(0))

	end := w.Server.Outage()
	claude.AskPermission("abcde", "Bash", `{"command":"make"}`)
	claude.Go("reply", watest.Args{"chat_id": watest.AdminNumber, "files": []string{file}})
	claude.Go("reply", watest.Args{"chat_id": watest.GuestNumber, "text": "for a guest"})
	w.Eventually("three messages in the outbox", unsent(3))

	// The admin is demoted and the guest removed, during a pause.
	const rights = `{"allowFrom": ["+` + watest.AdminNumber + `"], "admins": [], "trustedChats": ["+` + watest.AdminNumber + `"], "paused": %v}`
	w.SetAccess(fmt.Sprintf(rights, true))
	end()
	w.Admin.Send("the link is back")
	w.WaitAcked()
	if backlog := linkStatus(t, w).Backlog; backlog.Unsent != 3 {
		t.Errorf("during the pause, the backlog became %s", backlog)
	}
	w.SetAccess(fmt.Sprintf(rights, false))
	w.Eventually("an empty outbox", unsent(0))
	claude.Reply(wantNext(t, claude, "the link is back"), "for anyone")
	if first := w.Admin.Next(); first.Text != "for anyone" {
		t.Errorf("the former admin got %+v", first)
	}
	claude.Close()
	wantNotIn(t, fmt.Sprint(w.Guest.Received()), "for a guest")
}

func TestAQueuedFileStaysOutOfAGroupThatAGuestHasJoined(t *testing.T) {
	var group *waserver.Group
	w := start(t, watest.Before(func(w *watest.World) { group = w.Server.NewGroup("Board", w.Admin, w.Owner) }))
	w.SetAccess(fmt.Sprintf(`{"admins": ["+%s"], "allowGroups": true, "allowedGroups": [%q]}`, watest.AdminNumber, group.JID))
	claude := w.Session(t)
	w.Eventually("the group's members", func() bool {
		out, _, _ := w.Run("members", group.JID.String())
		return strings.Contains(out, watest.AdminNumber)
	})
	send := watest.Args{"chat_id": group.JID.String(), "files": []string{plantFile(t, []byte("for admins"), claude.Project, "salaries.txt")}}
	unsent := func(n int) func() bool { return func() bool { return linkStatus(t, w).Backlog.Unsent == n } }
	claude.Go("reply", send)
	w.Admin.WaitFile()
	w.Eventually("an empty outbox", unsent(0))

	end := w.Server.Outage()
	claude.Go("reply", send)
	w.Eventually("the file in the outbox", unsent(1))
	group.Add(w.Stranger)
	end()
	w.Eventually("an empty outbox", unsent(0))
	if got := w.Stranger.Received(); len(got) > 0 {
		t.Errorf("the newcomer got %+v", got)
	}
}

func TestALostAnswerRepeatsOnlyItsPartUnderItsID(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	w.WaitOnline()
	var paragraphs []string
	for _, word := range []string{"one ", "two ", "six "} {
		paragraphs = append(paragraphs, strings.Repeat(word, 800))
	}
	w.Server.LoseServerAcksAfter(1, 1)
	call := claude.Go("reply", watest.Args{"chat_id": watest.AdminNumber, "text": strings.Join(paragraphs, "\n\n")})
	w.Admin.WaitFor("two")
	w.Server.Drop() // sooner than the time-out, to the same effect
	result, _ := call.Wait()
	w.Admin.WaitFor("six")

	var copies []int
	for _, m := range w.Admin.Received() {
		copies = append(copies, m.Copies)
		wantIn(t, result, m.ID)
	}
	if !slices.Equal(copies, []int{1, 2, 1}) {
		t.Errorf("the parts came %v times", copies)
	}
}

func TestError463(t *testing.T) {
	t.Parallel()
	until := time.Now().UTC().Add(48 * time.Hour)
	for name, c := range map[string]struct {
		restrict func(*watest.World)
		sends    int
		says     string
	}{
		"announced":   {func(w *watest.World) { w.Server.RestrictOutreach(until) }, 0, until.Format(time.DateOnly)},
		"unannounced": {func(w *watest.World) { w.Server.RejectSends(463, w.Guest) }, 1, "no end time"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, watest.Access(watest.TrustingAccess))
			claude := w.Session(t, watest.WithEnv("TZ=UTC"))
			c.restrict(w)
			w.Admin.Send("write to Gus")
			order := wantNext(t, claude, "write to Gus")

			before := w.Server.Stats().Sends
			toGuest := watest.Args{"chat_id": watest.GuestNumber, "text": "hello"}
			wantIn(t, wantError(t, claude, "NOT_ALLOWED", "reply", toGuest), "463", "write first", c.says)
			claude.Kill()
			claude = w.Session(t)
			wantIn(t, wantError(t, claude, "NOT_ALLOWED", "reply", toGuest), "463")
			if sends := w.Server.Stats().Sends - before; sends != c.sends {
				t.Errorf("%d attempts, want %d", sends, c.sends)
			}
			wantIn(t, claude.Call("get_status", nil), "463")
			wantIn(t, claude.Reply(order, "existing chats work"), "sent")
		})
	}
}

func TestALoopWithAnotherBotIsStopped(t *testing.T) {
	w := start(t, watest.Access(watest.TrustingAccess))
	claude := w.Session(t)
	pong := watest.Args{"chat_id": watest.GuestNumber, "text": "pong"}
	for range 60 {
		claude.Call("reply", pong)
	}
	wantIn(t, wantError(t, claude, "UNAVAILABLE", "reply", pong), "cap", "Stop answering")
	w.Admin.WaitFor("another bot")
	claude.Close()
	if _, stderr, exit := w.Run("send", watest.GuestNumber, "pong"); exit == 0 || !strings.Contains(stderr, "cap") {
		t.Errorf("a new holder went past the cap: exit %d, %s", exit, stderr)
	}
	w.MustRun("send", watest.AdminNumber, "other chats work")
	if m := w.Admin.Next(); m.Text != "other chats work" || len(w.Guest.Received()) != 60 {
		t.Errorf("the admin got %q, and the guest %d messages", m.Text, len(w.Guest.Received()))
	}
}
