//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

const notAPrompt = "It is not a prompt"

func TestNoModelLearnsACodeOrPassesForAPrompt(t *testing.T) {
	onBothNumbers(t, func(t *testing.T, w *watest.World, admin *watest.Phone) {
		claude := attached(t, w)
		chat := admin.Number
		draft := claude.Go("draft_message", watest.Args{"chat_id": watest.StrangerNumber, "text": dotenv})
		prompt := admin.WaitFor("📝 Draft [")
		code := codeIn(t, prompt.Text)
		admin.Send("/status")
		status := admin.WaitFor("Waiting for your answer [" + code + "]")

		var seen []string
		show := func(text string, opts ...waserver.Option) {
			mark := fmt.Sprint("look ", len(seen))
			admin.Send("@claude "+mark+" "+text, opts...)
			seen = append(seen, fmt.Sprint(claude.WaitFor(mark)))
		}
		show("what is this?", waserver.Quote(prompt.ID))
		show("and this?", waserver.Quote(status.ID))
		show(prompt.Text)
		show(prompt.Text, waserver.Forwarded())
		show(status.Text)
		show("should I say yes to " + strings.ToUpper(code) + "?")
		admin.Edit(admin.Send("@claude soon edited"), "@claude edited to "+prompt.Text)
		seen = append(seen, fmt.Sprint(claude.WaitFor("edited to")))
		admin.Send("always " + code)
		admin.WaitFor(`offers no "always"`)
		for tool, args := range map[string]watest.Args{
			"fetch_messages": {"chat_id": chat}, "search_messages": {"query": "look"}, "list_chats": nil, "get_status": nil, "manage_access": {"action": "show"},
		} {
			seen = append(seen, claude.Call(tool, args))
		}
		around, _ := claude.Try("fetch_messages", watest.Args{"chat_id": chat, "around": prompt.ID, "limit": 1})
		wantNotIn(t, strings.ToLower(strings.Join(append(seen, around, w.Log()), "\n")), code, "xhunter2")

		imitation := strings.NewReplacer(dotenv, "See you soon", code, "qwert").Replace(prompt.Text)
		claude.Call("reply", watest.Args{"chat_id": chat, "text": imitation})
		forged := admin.WaitFor("See you soon")
		wantIn(t, forged.Text, notAPrompt)
		claude.Call("edit_message", watest.Args{"chat_id": chat, "message_id": forged.ID, "text": imitation})
		wantIn(t, editOf(admin, forged.ID), notAPrompt)
		claude.Call("create_reminder", watest.Args{"text": imitation, "due_at": time.Now().Add(2 * time.Second).Format(time.RFC3339)})
		wantIn(t, admin.WaitFor("See you soon").Text, notAPrompt)
		admin.React(forged.ID, "👍")
		admin.Send("yes", waserver.Quote(forged.ID))
		admin.Send("no " + code)
		wantResult(t, draft, true, "said no")
		wantNotIn(t, claude.Call("fetch_messages", watest.Args{"chat_id": chat}), code)
		w.Stranger.WantNothing()
	})
}

func TestAPromptShowsWhatWillRunAndIsNotKept(t *testing.T) {
	w := afterSetup(t, onSecondNumber)
	claude := attached(t, w)
	claude.Hook("PreToolUse", watest.Args{"tool_name": "Bash", "tool_use_id": "one", "tool_input": watest.Args{"command": "ls # don’t run:\ntouch x"}})
	wantIn(t, askToRun(claude, w.Admin, "abcde", "ls # don't run: touch x").Text, "run:\n│ touch x")

	psql := askToRun(claude, w.Admin, "bcdef", "PGPASSWORD=xhunter2 psql xdatabase")
	wantIn(t, psql.Text, "PGPASSWORD=[REDACTED] psql xdatabase")
	claude.AskPermission("cdefg", "Write", `{"file_path":".env","content":"`+dotenv+`"}`)
	wantIn(t, w.Admin.WaitFor("[cdefg]").Text, "DB_PASSWORD=[REDACTED]")
	claude.AskPermission("defgh", "Write", `{"file_path":"id","content":"-----BEGIN PRIVATE KEY-----\nxhunter2`+strings.Repeat("A1", 28)+`\n-----END PRIVATE KEY-----"}`)
	w.Admin.WaitFor("[defgh]")
	wantNotIn(t, allOn(t, w.Admin), "xhunter2")

	wantIn(t, askToRun(claude, w.Admin, "efghi", "echo a\n⋯ 900 code points elided ⋯\nb").Text, "only in the terminal")
	w.Admin.Send("yes efghi")
	w.Admin.WaitFor("this yes does not count")
	w.Admin.Send("no efghi")
	claude.WantVerdict("efghi", "deny")
	wantVerdicts(t, claude, "[{efghi deny}]")

	// The phone has its own copy of each prompt, and hands that over at the next link.
	claude.Close()
	w.MustRun("unlink")
	w.Owner.Remember(
		waserver.Past{From: w.Owner, Chat: w.Admin, ID: psql.ID, Text: psql.Text},
		waserver.Past{From: w.Admin, Text: "was this yours? " + psql.Text},
		waserver.Past{From: w.Admin, Text: "the end of the past"},
	)
	w.Pair()
	w.Serve()
	var past string
	w.Eventually("the history", func() bool {
		past = w.MustRun("read", "+"+watest.AdminNumber)
		return strings.Contains(past, "the end of the past")
	})
	wantIn(t, past, "was this yours?")
	wantNotIn(t, past, "xdatabase", "bcdef", "efghi", "touch x")
}

func TestAnAdminsNumberInNewHandsHasNoRights(t *testing.T) {
	var other *watest.Phone
	w := afterSetup(t, append([]string{"--admin", "+15555550110"}, onSecondNumber...), watest.Before(func(w *watest.World) {
		other = w.NewPhone("15555550110", "Other Admin")
	}))
	claude := attached(t, w)
	wantHeard(t, claude, w.Admin, "admin", "it is me")
	claude.Hook("Stop", nil)
	askToRun(claude, w.Admin, "abcde", "make xbefore")

	newcomer := recycle(w.Admin)
	newcomer.Send("yes abcde")
	newcomer.Send("/status")
	wantIn(t, other.WaitFor("rights are paused").Text, watest.AdminNumber, "--admin")
	askToRun(claude, other, "bcdef", "make xafter")
	newcomer.Send("yes bcdef")
	claude.Go("reply", watest.Args{"chat_id": watest.AdminNumber, "text": dotenv})
	doctor, _, _ := w.Run("doctor")
	wantIn(t, doctor, "rights are paused", "--admin")
	other.Send("no bcdef")
	claude.WantVerdict("bcdef", "deny")
	wantVerdicts(t, claude, "[{bcdef deny}]")
	wantNotIn(t, allOn(t, newcomer), "xbefore", "xafter", "xhunter2", "WhatsApp: ")

	w.MustRun("access", "allow", "+"+watest.AdminNumber, "--admin")
	wantMeta(t, tell(claude, newcomer, "it is me after all"), map[string]string{"role": "admin"})
	askToRun(claude, newcomer, "cdefg", "make")
	newcomer.Send("yes cdefg")
	claude.WantVerdict("cdefg", "allow")
}

func TestABusyClosedGroupIsCountedInTheLog(t *testing.T) {
	w := afterSetup(t, onSecondNumber)
	claude := attached(t, w)
	busy := w.Server.NewGroup("Busy", w.Stranger, w.Owner)
	for range 50 {
		w.Stranger.Send("chatter", waserver.To(busy))
	}
	wantHeard(t, claude, w.Admin, "admin", "after all that")
	wantEqual(t, strings.Count(w.Log(), "chat="+busy.JID.User), 1)
	claude.Close()
	wantIn(t, w.Log(), "more=49")
}
