//go:build unix

package e2e

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

// openAsking opens a desk that has no allow rules.
func (s *deskScene) openAsking(args ...string) {
	s.t.Helper()
	s.Desk = clients.OpenDesk(s.t, s.w, s.claude, "shop", args...)
}

// wantPrompt returns the code of the admin's next prompt.
func (s *deskScene) wantPrompt(parts ...string) string {
	s.t.Helper()
	prompt := s.wantTold("🔐")
	wantIn(s.t, prompt, parts...)
	return codeIn(s.t, prompt)
}

// answer sends a verdict, and waits for its tick.
func (s *deskScene) answer(text string, opts ...waserver.Option) {
	s.t.Helper()
	s.w.Admin.WaitReaction(s.w.Admin.Send(text, opts...))
}

// wantResult checks what the model has been given as its last tool's result.
func (s *deskScene) wantResult(parts ...string) {
	s.t.Helper()
	s.model.waitAsked()
	results := s.model.last.Load().Results
	wantIn(s.t, results[len(results)-1], parts...)
}

func TestDeskPromptsAreAnsweredOnThePhone(t *testing.T) {
	s := newDeskScene(t)
	s.openAsking()
	s.send("count to 13")
	const count = "echo x >> tally"
	s.model.run(count)
	code := s.wantPrompt("shop wants to use Bash\n```\n│ "+count, "allows exactly the command")
	s.WaitScreen("Do you want to proceed?") // the hook does not hold it back
	s.send("yes")
	wantIn(t, s.wantTold("That did not count"), `Reply "yes `+code)
	s.send("/status")
	s.wantTold("shop ← this chat: waiting for a yes to use Bash")
	s.answer("always " + code)
	for range 12 {
		s.model.run(count)
	}
	s.finish("That is 13.")
	wantEqual(t, textOf(s.Project, "tally"), strings.Repeat("x\n", 13))

	// A stranger's name is enough to suspend the rule, for one turn.
	s.w.SetAccess(`{"readChats": "all", ` + watest.DefaultAccess[1:])
	s.w.Stranger.Send("count again")
	s.w.WaitAcked()
	s.send("what is new?")
	s.model.answer(clients.Use("mcp__whatsapp__search_messages", watest.Args{"query": "again"}))
	s.wantResult("count again")
	s.model.run(count)
	s.answer("no " + s.wantPrompt(count) + " a stranger asked for that")
	s.wantResult("a stranger asked for that")
	s.finish("I left it.")
	s.send("once more")
	s.model.run(count)

	s.model.answer(clients.Use("Write", watest.Args{"file_path": s.Project + "/long.txt", "content": strings.Repeat("line\n", 500) + "the end"}))
	_, document := s.w.Admin.WaitFile()
	wantIn(t, string(document), "long.txt", "the end")
	s.wantPrompt("long.txt", "This is only the start")
	s.Answer(clients.Enter)
	s.w.Admin.WaitFor("It was answered at the computer.")

	s.model.answer(clients.Use("AskUserQuestion", drinkQuestions))
	answerDrinkQuestions(t, s.w.Admin)
	s.wantResult("Milk, Ice", "a bucket")

	s.model.run("touch escaped")
	s.wantPrompt("touch escaped")
	s.Answer(clients.Esc)
	s.w.Admin.WaitFor("⚪")
	wantMade(t, s.Desk, "escaped", false)
	wantEqual(t, textOf(s.Project, "tally"), strings.Repeat("x\n", 14))
}

func TestDeskWithoutAChannelComesToThePhoneWhenAway(t *testing.T) {
	s := newDeskScene(t)
	first := s.w.Serve()
	s.openAsking(clients.Plain, "--permission-mode", "plan")
	s.Type("plan the shop")
	propose := func(plan string) {
		s.model.waitAsked()
		file := planFileIn(t, s.model.last.Load().Body)
		s.model.answer(clients.Use("Write", watest.Args{"file_path": file, "content": plan}))
		s.model.answer(clients.Use("ExitPlanMode", watest.Args{}))
	}
	propose("# Shop\n1. Buy **apples**")
	s.WaitHook("PermissionRequest", "ExitPlanMode")
	s.w.Eventually("the session to wait", func() bool {
		s.send("/status")
		return strings.Contains(s.wantTold("WhatsApp: "), "shop (may not get messages) ← this chat: waiting for a yes to its plan")
	})

	s.send("/away")
	s.wantTold("or send /back")
	plan := s.w.Admin.WaitFor("shop has a plan")
	wantIn(t, plan.Text, "*Shop*\n", "Buy *apples*")
	s.answer("pears, please", waserver.Quote(plan.ID))
	s.wantResult("pears, please")
	propose("1. Buy pears")
	code := s.wantPrompt("Buy pears")
	s.w.WaitAcked()
	first.Kill() // the session's own server takes over
	s.answer("yes " + code)
	s.wantResult("approved your plan")

	s.model.run("touch pears")
	s.answer("yes " + s.wantPrompt("touch pears"))
	s.model.say("The pears are in.")
	line := s.w.Admin.WaitFor("shop has finished:\nThe pears are in.")
	wantMade(t, s.Desk, "pears", true)
	s.w.Admin.Send("and plums", waserver.Quote(line.ID))
	s.wantTold("whatsapp-channel claude --continue")

	s.WaitReady()
	s.Type("I am back")
	s.model.run("touch plums")
	s.Answer(clients.Enter)
	s.model.say("The plums are in.")
	s.WaitHook("Stop", "plums")
	s.wantSettled()
}
