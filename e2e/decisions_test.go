package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// wantResult waits for a call, whose text must have these parts.
func wantResult(t *testing.T, call *watest.Pending, wantFailure bool, parts ...string) {
	t.Helper()
	text, failed := call.Wait()
	if failed != wantFailure {
		t.Errorf("the call gave %q", text)
	}
	wantIn(t, text, parts...)
}

func writeText(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAskIsAPoll(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	ask := func(question string) (*watest.Pending, waserver.Message) {
		call := claude.Go("ask", watest.Args{"chat_id": watest.AdminNumber, "question": question, "options": []string{"red", "blue"}})
		return call, w.Admin.WaitFor(question)
	}

	call, poll := ask("Which colour?")
	if fmt.Sprint(poll.Choices) != "[red blue]" {
		t.Errorf("the poll is %+v", poll)
	}
	w.Guest.Send("red")
	wantNext(t, claude, "red")
	w.Admin.Vote(poll.ID, []string{"blue"})
	wantResult(t, call, false, "Answer: blue")
	w.Admin.Vote(poll.ID, []string{"red"})
	wantIn(t, w.Admin.Next().Text, "already has your answer “blue”")

	call, _ = ask("And the trim?")
	w.Admin.Send("neither, green")
	wantResult(t, call, false, "Answer: neither, green")
	w.Admin.Send("thanks")
	wantNext(t, claude, "thanks")

	for _, options := range [][]string{{"one"}, {"same", "same"}, {"a", " "}} {
		wantError(t, claude, "INVALID", "ask", watest.Args{"chat_id": watest.AdminNumber, "question": "?", "options": options})
	}
	wantError(t, claude, "NOT_ALLOWED", "ask", watest.Args{"chat_id": watest.StrangerNumber, "question": "?", "options": []string{"a", "b"}})
	w.Stranger.WantNothing()
}

func TestADraftGoesOnlyOnYesAndAsShown(t *testing.T) {
	w := start(t, watest.Before(func(w *watest.World) { w.Owner.SaveContact(w.Stranger, "Plumber") }))
	claude := w.Session(t, watest.Project("shop"))
	wantError(t, claude, "NOT_ALLOWED", "reply", watest.Args{"chat_id": watest.StrangerNumber, "text": "hi"})

	call := claude.Go("draft_message", watest.Args{"chat_id": watest.StrangerNumber, "text": "Never mind"})
	w.Admin.React(w.Admin.WaitFor("Never mind").ID, "👎")
	wantResult(t, call, true, "NOT_APPROVED", "said no")
	w.Stranger.WantNothing()

	quote := writeText(t, filepath.Join(claude.Project, "quote.txt"), "as shown")
	claude.Call("save_template", watest.Args{"name": "Visit", "text": "Come **Monday**?"})
	wantIn(t, wantError(t, claude, "NOT_FOUND", "draft_message", watest.Args{"chat_id": watest.StrangerNumber, "template": "x"}), "Visit")
	call = claude.Go("draft_message", watest.Args{"chat_id": watest.StrangerNumber, "template": "visit", "files": []string{quote}})
	prompt := w.Admin.WaitFor("Monday").Text
	wantIn(t, prompt, "shop wants to send this to Plumber (+"+watest.StrangerNumber+")", "│ Come *Monday*?", "quote.txt")
	writeText(t, quote, "swapped")
	claude.Call("save_template", watest.Args{"name": "visit", "text": "swapped"})
	w.Guest.Send("yes " + codeIn(t, prompt))
	claude.WaitFor("yes ")
	w.Stranger.WantNothing()
	w.Admin.Send("yes " + codeIn(t, prompt))
	wantResult(t, call, false, "sent")
	if text := w.Stranger.Next().Text; text != "Come *Monday*?" {
		t.Errorf("the plumber got %q", text)
	}
	if _, data := w.Stranger.WaitFile(); string(data) != "as shown" {
		t.Errorf("the plumber got the file %q", data)
	}
	w.Admin.Send("yes " + codeIn(t, prompt))
	w.Admin.WaitFor("already allowed")

	send := w.Spawn("send", watest.StrangerNumber, "From the shell")
	w.Admin.React(w.Admin.WaitFor("From the shell").ID, "👍")
	if exit, next := send.Wait(), w.Stranger.Next().Text; exit != 0 || next != "From the shell" {
		t.Errorf("send exited with %d, and the plumber got %q", exit, next)
	}
	wantError(t, claude, "NOT_FOUND", "draft_message", watest.Args{"chat_id": "+15555550199", "text": "nobody"})
}

func TestARiskyFileIsPutToAnAdmin(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	for _, c := range []struct {
		to        *watest.Phone
		path, why string
	}{
		{w.Admin, filepath.Join(w.Home, "diary.txt"), "outside the allowed folders"},
		{w.Guest, filepath.Join(claude.Project, "notes.txt"), "guests are in that chat"},
	} {
		call := claude.Go("reply", watest.Args{"chat_id": c.to.Number, "files": []string{writeText(t, c.path, "private")}})
		prompt := w.Admin.WaitFor(c.why)
		wantIn(t, prompt.Text, filepath.Base(c.path))
		uploads := w.Server.Stats().Uploads
		w.Admin.React(prompt.ID, "👍")
		wantResult(t, call, false, "sent")
		if _, data := c.to.WaitFile(); string(data) != "private" || w.Server.Stats().Uploads != uploads+1 {
			t.Errorf("%s got %q, or it was uploaded before the yes", c.to.Name, data)
		}
	}
	wantError(t, claude, "NOT_ALLOWED", "draft_message", watest.Args{"chat_id": watest.AdminNumber, "files": []string{w.Dir.Access()}})
}

func TestAccessChangesOnlyOnAnAdminsYes(t *testing.T) {
	w := start(t, watest.Access(`{"allowFrom": ["+`+watest.AdminNumber+`"]}`))
	claude := w.Session(t)
	propose := func(action, who, thumb string) (*watest.Pending, string) {
		call := claude.Go("manage_access", watest.Args{"action": action, "who": who})
		prompt := w.Admin.WaitMatch("a proposal", func(m waserver.Message) bool { return strings.Contains(m.Text, `Reply "yes`) })
		w.Admin.React(prompt.ID, thumb)
		return call, prompt.Text
	}

	call, prompt := propose("remove", watest.AdminNumber, "👎")
	wantIn(t, prompt, "🔑 Access change", "That is an admin")
	wantResult(t, call, true, "NOT_APPROVED")

	call, prompt = propose("allow", watest.StrangerNumber, "👍")
	wantIn(t, prompt, "+"+watest.StrangerNumber, "as a guest")
	wantResult(t, call, false, "is changed")
	wantIn(t, claude.Call("manage_access", watest.Args{"action": "show"}), watest.StrangerNumber)
	w.Stranger.Send("hello")
	hello := wantNext(t, claude, "hello")
	wantMeta(t, hello, map[string]string{"role": "guest"})

	call, _ = propose("remove", watest.StrangerNumber, "👍")
	wantResult(t, call, false, "is changed")
	wantError(t, claude, "NOT_ALLOWED", "reply", watest.Args{"chat_id": watest.StrangerNumber, "text": "hi"})
	wantError(t, claude, "INVALID", "manage_access", watest.Args{"action": "admin", "who": watest.StrangerNumber})
}

func TestNotifyRunsWhenADecisionWaits(t *testing.T) {
	sh, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("there is no sh to be the notify command")
	}
	w := start(t, watest.NoAccess())
	rung := filepath.Join(w.Home, "rung")
	w.SetConfig(fmt.Sprintf(`{"notify": [%q, "-c", "echo \"$WHATSAPP_PROMPT\" > \"$0\"", %q]}`, sh, rung))
	askToRun(w.Session(t, watest.Project("shop")), w.Owner, "abcde", "make")
	w.Eventually("the notify command", func() bool {
		text, _ := os.ReadFile(rung)
		return string(text) == "shop wants to use Bash\n"
	})
}
