package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestWhatWasSentWhileNothingRan(t *testing.T) {
	w := start(t, watest.History(func(w *watest.World) []waserver.Past {
		return []waserver.Past{{From: w.Admin, Text: "an order from before the link", At: time.Now().Add(-time.Minute), Unread: true}}
	}))
	w.Admin.Send("drop the table", waserver.Ago(72*time.Hour))
	for _, minutes := range []time.Duration{9, 6, 3} {
		w.Admin.Send(strconv.Itoa(int(minutes)), waserver.Ago(minutes*time.Minute))
	}
	claude := w.Session(t)
	for _, minutes := range []int{9, 6, 3} {
		e := wantNext(t, claude, strconv.Itoa(minutes))
		if delay, _ := strconv.Atoi(e.Meta["delayed_s"]); delay/60 != minutes {
			t.Errorf("delayed_s is %q for a message %d minutes old", e.Meta["delayed_s"], minutes)
		}
	}
	prompt := w.Admin.WaitFor("waited for over an hour").Text
	wantIn(t, prompt, "drop the table")
	w.Admin.Send("meanwhile")
	wantNext(t, claude, "meanwhile")
	w.Admin.Send("yes " + codeIn(t, prompt))
	wantNext(t, claude, "drop the table")
}

func TestQueuedPushedSeen(t *testing.T) {
	w := start(t)
	w.Serve()
	edited, deleted := w.Admin.Send("deploy prod"), w.Admin.Send("delete everything")
	wantIn(t, w.Admin.WaitFor("No Claude Code session is ready").Text, "whatsapp-channel claude")
	w.Admin.Edit(edited, "deploy staging")
	w.Admin.Revoke(deleted)
	w.WaitAcked()

	// A session without the flag gets it on the off chance, and gives it up.
	editor := w.Session(t, watest.NoFlag(), watest.Project("editor"))
	wantNext(t, editor, "deploy staging")
	first := w.Session(t, watest.Project("shop"))
	wantMeta(t, wantNext(t, first, "deploy staging"), map[string]string{"redelivered": "true"})
	other := w.Admin.Send("and the docs")
	wantNext(t, first, "and the docs")
	result := first.Call("react", watest.Args{"chat_id": watest.AdminNumber, "message_id": other, "emoji": "👍"})
	wantIn(t, result, edited, "deploy staging")

	// Seen is seen, whatever WhatsApp sends again. A later edit is a correction.
	blog := attached(t, w, watest.Project("blog"))
	w.Admin.Redeliver(edited)
	w.Admin.Resend(other)
	w.Admin.Send("/use blog")
	w.Admin.Edit(other, "and the readme")
	wantMeta(t, wantNext(t, first, "and the readme"), map[string]string{"edit_of": other})

	// What a session leaves unanswered waits for its folder.
	w.Admin.Send("/use shop")
	w.Admin.Send("migrate")
	wantNext(t, first, "migrate")
	first.Kill()
	second := w.Session(t, watest.Project("shop"))
	wantMeta(t, wantNext(t, second, "migrate"), map[string]string{"redelivered": "true"})
	if unread := append(blog.Unread(), editor.Unread()...); len(unread) > 0 {
		t.Errorf("other folders got %v", unread)
	}
}

func TestAClientWithoutChannels(t *testing.T) {
	w := start(t)
	codex := w.Session(t, watest.Client("codex-mcp-client"))
	script := attached(t, w, watest.Headless())
	waiting := codex.Go("wait_for_messages", nil)
	w.Admin.Send("one")
	text, _ := waiting.Wait()
	wantIn(t, text, `"content":"one"`, `"role":"admin"`)
	wantNotIn(t, text, "redelivered")
	wantIn(t, codex.Call("wait_for_messages", nil), `"content":"one"`, `"redelivered":"true"`)
	codex.Call("reply", watest.Args{"chat_id": watest.AdminNumber, "text": "done"})

	w.Admin.Send("two")
	if text := codex.Call("wait_for_messages", nil); strings.Count(text, "\n") > 0 || !strings.Contains(text, `"content":"two"`) {
		t.Errorf("got %s", text)
	}
	if unread := append(codex.Unread(), script.Unread()...); len(unread) > 0 {
		t.Errorf("pushed: %v", unread)
	}
}

func TestAMessageAmidABurstOfKeysAndHistory(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.History(func(w *watest.World) (past []waserver.Past) {
		for i := range 2000 {
			past = append(past, waserver.Past{From: w.Guest, Text: "old news " + strconv.Itoa(i)})
		}
		return past
	}))
	claude, release := attached(t, w), w.Server.HoldHistory()
	pair := w.Spawn("pair", "--no-open")
	if err := w.Owner.Scan(t.Context(), w.QR()); err != nil {
		t.Fatal(err)
	}
	pair.WaitFor("History: 0%")
	w.WaitOnline()
	release()
	reading := w.Spawn("search", "news")
	for i := range 500 {
		if w.Stranger.PostStatus("a sunset"); i == 250 {
			w.Admin.Send("did this get through?")
		}
	}
	wantNext(t, claude, "did this get through?")
	w.WaitAcked()
	if exit := reading.Wait(); exit != 0 {
		t.Errorf("search: %s", reading.Stderr())
	}
	wantNotIn(t, w.Log(), "locked", "level=ERROR")
}
