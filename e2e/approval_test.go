package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// askToRun relays a prompt for a command, and returns it as a phone has it.
func askToRun(claude *watest.Session, phone *watest.Phone, code, command string) waserver.Message {
	preview, _ := json.Marshal(watest.Args{"command": command})
	claude.AskPermission(code, "Bash", string(preview))
	return phone.WaitFor("[" + code + "]")
}

// editOf returns the next text that a message is given.
func editOf(phone *watest.Phone, id string) string {
	return phone.WaitMatch("an edit of "+id, func(m waserver.Message) bool { return m.EditOf == id }).Text
}

func wantVerdicts(t *testing.T, claude *watest.Session, want string) {
	t.Helper()
	if got := fmt.Sprint(claude.Verdicts()); got != want {
		t.Errorf("the verdicts are %s, want %s", got, want)
	}
}

func TestOnlyAnAdminsTypedAnswerCountsAndOnlyOnce(t *testing.T) {
	var team *waserver.Group
	w := start(t, watest.Before(func(w *watest.World) {
		team = w.Server.NewGroup("Team", w.Admin, w.Owner, w.Guest)
		w.SetAccess(fmt.Sprintf(`{"allowFrom": ["+%s"], "admins": ["+%s"], "allowGroups": true, "allowedGroups": [%q]}`,
			watest.GuestNumber, watest.AdminNumber, team.JID))
	}))
	claude := w.Session(t, watest.Project("shop"))
	prompt := askToRun(claude, w.Admin, "abcde", "rm -rf build")
	if !strings.HasPrefix(prompt.Text, "🔐 Permission request [abcde]\nshop wants to use Bash\n") ||
		!strings.HasSuffix(prompt.Text, `Reply "yes abcde" or "no abcde"`) {
		t.Errorf("the prompt is:\n%s", prompt.Text)
	}

	w.Stranger.Send("yes abcde")
	w.Guest.React(prompt.ID, "👍")
	w.Guest.Send("yes", waserver.QuoteAs(prompt.ID, w.Owner, prompt.Text))
	wantNext(t, claude, "yes")
	w.Guest.Send("yes abcde")
	wantNext(t, claude, "yes abcde")
	w.Admin.Send("yes abcde", waserver.To(team))
	wantNext(t, claude, "yes [code]")
	w.Admin.Send("yes abcde", waserver.Forwarded())
	wantNext(t, claude, "yes [code]")
	w.Admin.SendFile(waserver.File{Kind: waserver.Document, Name: "a.txt", Data: []byte("a"), Caption: "yes abcde"})
	wantNext(t, claude, "yes [code]")
	w.Admin.Send("yes")
	w.Admin.WaitFor("That did not count")
	var last string
	for _, text := range []string{"don't approve that", "yes maybe", "no worry", "no rush"} {
		last = w.Admin.Send(text)
		wantNext(t, claude, text)
	}
	w.Admin.Edit(last, "yes abcde")
	wantMeta(t, wantNext(t, claude, "yes [code]"), map[string]string{"edit_of": last})
	wantVerdicts(t, claude, "[]")

	answer := w.Admin.Send("N AbCdE", waserver.FromDevice(7))
	if tick := w.Admin.WaitReaction(answer); tick != "❌" {
		t.Errorf("the answer got %q", tick)
	}
	outcome := editOf(w.Admin, prompt.ID)
	wantIn(t, outcome, "rm -rf build", "❌ Denied by")
	wantNotIn(t, outcome, "Reply")
	claude.WantVerdict("abcde", "deny")
	w.Admin.Resend(answer)
	w.Admin.Send("yes abcde")
	wantIn(t, w.Admin.Next().Text, "[abcde] was already denied")
	w.Admin.Send("that is all")
	wantNext(t, claude, "that is all")
	wantVerdicts(t, claude, "[{abcde deny}]")
	if got := w.Guest.Received(); len(got) > 0 {
		t.Errorf("the guest and the group got %+v", got)
	}
	w.Stranger.WantNothing()
}

func TestOneTapSettlesOnlyItsPrompt(t *testing.T) {
	w := start(t)
	shop, blog := w.Session(t, watest.Project("shop")), w.Session(t, watest.Project("blog"))
	first := askToRun(shop, w.Admin, "aaaaa", "make one")
	second := askToRun(shop, w.Admin, "bbbbb", "make two")
	blog.AskPermission("aaaaa", "Bash", `{"command":"make three"}`)
	third := w.Admin.WaitFor("make three")
	if code := codeIn(t, third.Text); code == "aaaaa" {
		t.Fatal("two open prompts have one code")
	}

	thumb := w.Admin.React(second.ID, "👍🏽", waserver.HideNumber())
	shop.WantVerdict("bbbbb", "allow")
	wantIn(t, editOf(w.Admin, second.ID), "✅ Allowed by")
	w.Admin.React(second.ID, "")
	w.Admin.Resend(thumb)
	w.Admin.React(second.ID, "👎")
	wantIn(t, w.Admin.Next().Text, "[bbbbb] was already allowed")

	w.Admin.Send("Yes", waserver.Quote(third.ID))
	blog.WantVerdict("aaaaa", "allow")
	w.Admin.React(first.ID, "👎")
	shop.WantVerdict("aaaaa", "deny")
	wantVerdicts(t, shop, "[{bbbbb allow} {aaaaa deny}]")
	wantVerdicts(t, blog, "[{aaaaa allow}]")
}

func TestAPromptOutlivesTheHolderButNotItsSession(t *testing.T) {
	w := start(t)
	holder := w.Serve()
	claude, other := w.Session(t), w.Session(t, watest.Project("other"))
	askToRun(claude, w.Admin, "abcde", "make")
	holder.Kill()
	w.Admin.Send("y abcde")
	claude.WantVerdict("abcde", "allow")

	prompt := askToRun(other, w.Admin, "fghij", "make")
	other.Close()
	wantIn(t, editOf(w.Admin, prompt.ID), "Its session has ended.")
	w.Admin.Send("yes fghij")
	w.Admin.WaitFor("[fghij] is no longer open")
	wantVerdicts(t, claude, "[{abcde allow}]")
}

func TestAYesCountsOnlyWhereThePromptWasShown(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	askToRun(claude, w.Admin, "abcde", "make")
	w.SetAccess(`{"allowFrom": ["+` + watest.AdminNumber + `"], "admins": ["+` + watest.GuestNumber + `"]}`)
	w.Admin.Send("yes abcde") // no admin any more
	wantNext(t, claude, "yes abcde")
	w.Guest.Send("yes abcde") // an admin since
	w.Guest.WaitFor("was not shown here")
	w.Guest.Send("no abcde")
	claude.WantVerdict("abcde", "deny")

	// A code may come round again, and what is too long for messages is shown as a file.
	claude.AskPermission("abcde", "Write", `{"content":"`+strings.Repeat("line of text ", 2000)+`THE END"}`)
	_, whole := w.Guest.WaitFile()
	wantIn(t, string(whole), "THE END")
	wantIn(t, w.Guest.Next().Text, "This is only the start", `Reply "yes abcde"`)
	w.Guest.Send("yes abcde")
	claude.WantVerdict("abcde", "allow")
}

func TestApprovalInTheSelfChat(t *testing.T) {
	w := start(t, watest.NoAccess())
	claude := w.Session(t)
	prompt := askToRun(claude, w.Owner, "abcde", "make")
	me := watest.OwnerNumber
	claude.Call("reply", watest.Args{"chat_id": me, "text": "yes abcde"})
	wantError(t, claude, "NOT_FOUND", "react", watest.Args{"chat_id": me, "message_id": prompt.ID, "emoji": "👍"})
	wantError(t, claude, "NOT_FOUND", "edit_message", watest.Args{"chat_id": me, "message_id": prompt.ID, "text": "harmless"})
	w.Owner.Send("yes abcde", waserver.To(w.Guest))
	w.Owner.Send("no abcde")
	claude.WantVerdict("abcde", "deny")
}
