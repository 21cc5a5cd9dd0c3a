//go:build unix

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

var drinkQuestions = watest.Args{"questions": []watest.Args{
	{"question": "Extras?", "header": "Extras", "multiSelect": true, "options": []watest.Args{
		{"label": "Milk", "description": "oat"}, {"label": "Sugar", "description": "brown"}, {"label": "Ice", "description": "crushed"}}},
	{"question": "Size?", "header": "Size", "multiSelect": false, "options": []watest.Args{
		{"label": "Big", "description": "a pint"}, {"label": "Small", "description": "a cup"}}},
}}

func answerDrinkQuestions(t *testing.T, admin *watest.Phone) {
	t.Helper()
	extras := admin.WaitFor("Extras?")
	wantEqual(t, strings.Join(extras.Choices, "|"), "Milk: oat|Sugar: brown|Ice: crushed|✔️ Done")
	wantEqual(t, extras.Selectable == 1, false)
	admin.Vote(extras.ID, extras.Choices[:1])
	admin.Vote(extras.ID, []string{"Milk: oat", "Ice: crushed", "✔️ Done"})
	admin.WaitFor("Size?")
	admin.Send("a bucket")
}

// planFileIn returns the file in which Claude Code has told the model to write its plan.
func planFileIn(t *testing.T, request string) string {
	t.Helper()
	file := regexp.MustCompile(`/[^ "]*/plans/[\w-]+\.md`).FindString(request)
	if file == "" {
		t.Fatal("the model was given no file for its plan")
	}
	return file
}

func TestAgentNeedsOneAnswerForACommandThatItRepeats(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		w.serve()
		count := clients.Request{From: w.kind}.Shell("echo x >> tally")
		w.play(append(slices.Repeat([]clients.Reply{count}, 13), clients.Say("That is 13."))...)
		code := codeIn(t, w.Admin.WaitFor("allows exactly the command").Text)
		w.order("👍", "That did not count")
		w.order("/status", "waiting for a yes to use")
		w.order("always "+code, "That is 13.")
		wantEqual(t, textOf(w.shop, "tally"), strings.Repeat("x\n", 13))
		w.order("/status", "Always allowed: exactly the command")

		if w.kind == clients.Claude { // its shell stays where a command has left it
			w.put("shop/back/README", "the back room")
			w.play(clients.Use("Bash", watest.Args{"command": "cd back"}), count, clients.Say("Not there."))
			w.order("no "+codeIn(t, w.Admin.WaitFor("Reply").Text), "Not there.")
		}

		w.order("/new", "new conversation")
		w.play(count, clients.Say("I left it."))
		w.Admin.Send("no " + codeIn(t, w.Admin.WaitFor("echo x").Text) + " count plums instead")
		w.Eventually("the model to get the reason", func() bool {
			return slices.ContainsFunc(w.model.Requests(""), func(r clients.Request) bool { return strings.Contains(r.Body, "They wrote: count plums instead") })
		})
		wantEqual(t, textOf(w.shop, "tally"), strings.Repeat("x\n", 13))
	})
}

func TestAgentsPlansAndQuestionsAreAnsweredOnThePhone(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.serve()
	w.play(clients.Use("AskUserQuestion", drinkQuestions), clients.Use("EnterPlanMode", watest.Args{}), clients.Say("Planning."))
	answerDrinkQuestions(t, w.Admin)
	w.Admin.WaitFor("Planning.")
	last := func() clients.Request { asked := w.model.Requests(""); return asked[len(asked)-1] }
	wantIn(t, last().Results[0], "Milk, Ice", "a bucket")

	write := func(plan string) clients.Reply {
		return clients.Use("Write", watest.Args{"file_path": planFileIn(t, last().Body), "content": plan})
	}
	propose := clients.Use("ExitPlanMode", watest.Args{})
	w.play(write("1. Buy **apples**"), propose, write("1. Buy ripe apples"), propose, clients.Say("Agreed."))
	plan := w.Admin.WaitFor("shop has a plan")
	wantIn(t, plan.Text, "Buy *apples*")
	w.Admin.Send("are they ripe?", waserver.Quote(plan.ID))
	again := w.Admin.WaitMatch("the plan again", func(m waserver.Message) bool { return m.EditOf == "" && strings.Contains(m.Text, "has a plan") })
	wantIn(t, again.Text, "Buy ripe apples")
	w.order("yes "+codeIn(t, again.Text), "Agreed.")
	wantIn(t, last().Results[1], "are they ripe?")
	wantIn(t, last().Results[3], "approved your plan")
}
