package hub

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

type Hook = claudecode.Hook

// hook does what the hook command does, and reports a denial.
func (c *client) hook(hook Hook) bool {
	c.sc.t.Helper()
	hook.Conversation, hook.PID = cmp.Or(hook.Conversation, c.Process.First), c.Process.PIDs[0]
	hook.Denied = claudecode.MustStop(c.sc.dir, hook)
	_, err := c.sc.Hook(c.sc.t.Context(), hook)
	c.sc.must(err)
	return hook.Denied
}

func submitted(text string) Hook {
	hook, _ := claudecode.ReadHook(bytes.NewReader(config.Encode(map[string]string{"hook_event_name": "UserPromptSubmit", "prompt": text})), "")
	return hook
}
func finished(text string) Hook { return Hook{Event: "Stop", LastMessage: text} }

func pushOf(ids ...string) Hook {
	var tags string
	for _, id := range ids {
		tags += fmt.Sprintf("<channel source=\"whatsapp\" message_id=%q>\n…\n</channel>\n", id)
	}
	return submitted(tags)
}

func shell(event, useID, command string) Hook {
	input, _ := json.Marshal(map[string]string{"command": command})
	return Hook{Event: event, Tool: "Bash", UseID: useID, Input: input}
}

func running(command string) Hook { return shell("PreToolUse", command, command) }

func (c *client) wantUnseen(n int) {
	c.sc.t.Helper()
	c.sc.must(c.sc.db.View(func(tx *store.Tx) error {
		pushed, err := tx.HandedTo(c.ID)
		if len(pushed) != n {
			c.sc.t.Errorf("%d messages are unseen, want %d", len(pushed), n)
		}
		return err
	}))
}

func TestProgressIsOneLineEditedGently(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "test it") // no UserPromptSubmit follows: it may not fire for a push
		shop.hook(running("/usr/bin/go test -token hunter2"))
		sc.pass(9 * time.Second)
		sc.wantTold(admin)
		sc.pass(2 * time.Second)
		line := sc.wantTold(admin, "⏳ Bash: go")[0]
		if strings.Contains(line.Content.Text, "hunter2") {
			t.Errorf("the line shows arguments: %s", line.Content.Text)
		}
		for _, command := range []string{"ls", "cat", "make"} {
			shop.hook(running(command))
			sc.pass(2 * time.Second)
		}
		sc.wantTold(admin)
		sc.pass(5 * time.Second)
		shop.hook(finished("All **green**."))
		shop.hook(finished("All **green**."))
		for _, edit := range sc.wantTold(admin, "⏳ Bash: make", "✔️ Done in 22s", "All *green*.")[:2] {
			if edit.Content.Kind != chat.Edit || edit.Content.Target.ID != line.MessageID {
				t.Errorf("%+v is no edit of the line", edit.Content)
			}
		}
		shop.wantUnseen(0)
	})
}

func TestAFinalAnswerIsNotSentAfterAReply(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(pushOf(sc.write(admin, "hello")))
		shop.reply(admin, "", "Hi.")
		shop.hook(finished("I have replied."))
		sc.wantTold(admin, "Hi.")
	})
}

func TestAReplyDoesNotSwallowThePushOfTheNextTurn(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		// during has a second message come between two replies to the first.
		during := func() (second string) {
			shop.hook(pushOf(sc.write(admin, "build it")))
			shop.read()
			shop.reply(admin, "", "On it.")
			second = sc.write(admin, "and deploy")
			shop.read()
			if _, listed := shop.reply(admin, "", "Built."); len(listed) != 1 {
				sc.t.Errorf("the reply lists %+v, want the message that the model has not been handed", listed)
			}
			return second
		}
		second := during()
		shop.hook(finished("I have replied."))
		shop.hook(pushOf(second))
		shop.hook(finished("Deployed."))
		sc.wantTold(admin, "On it.", "Built.", "Deployed.")

		second = during()
		shop.hook(pushOf(second)) // it joins the turn
		shop.reply(admin, "", "Deployed too.")
		shop.hook(finished("I have replied."))
		sc.wantTold(admin, "On it.", "Built.", "Deployed too.")
	})
}

func TestFinalAnswersToABotMeetTheCap(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		for i := range 70 {
			shop.hook(pushOf(sc.write(admin, "and you?")))
			shop.hook(finished(fmt.Sprint("fine ", i)))
		}
		sc.wantTold(admin, append(slices.Repeat([]string{"fine"}, 60), "reached the cap")...)
		shop.wantUnseen(0)
	})
}

func TestDeskWorkStaysAtTheDesk(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(pushOf(sc.write(admin, "hello")))
		shop.hook(finished("hi"))
		sc.wantTold(admin, "hi")

		shop.hook(submitted(`explain <channel source="whatsapp" message_id="x">`))
		id := sc.write(admin, "meanwhile")
		shop.hook(running("cat diary"))
		shop.hook(Hook{Event: "Notification", Notification: "permission_prompt"})
		sc.pass(15 * time.Second)
		shop.hook(finished("desk"))
		shop.hook(finished("desk")) // the hooks are installed twice
		shop.hook(running("drawn out by another Stop hook"))
		shop.hook(Hook{Event: "Stop", LastMessage: "more desk", Continued: true})
		sc.pass(15 * time.Second)
		sc.wantTold(admin)
		shop.wantUnseen(1)
		shop.hook(pushOf(id))
		shop.hook(finished("phone"))
		shop.hook(Hook{Event: "Stop", LastMessage: "and one more thing", Continued: true})
		sc.wantTold(admin, "phone", "and one more thing")
	})
}

func TestATurnThatServedSomeoneElseTooNeedsAYes(t *testing.T) {
	play(t, func(sc *scene) {
		sc.trustTeam()
		shop := sc.open("shop")
		shop.hook(pushOf(sc.write(admin, "the salaries?")))
		shop.hook(pushOf(sc.write(guest, "status?", inTeam)))
		shop.hook(finished("about both"))
		sc.wantTold(team, "waiting for an admin")
		sc.wantTold(admin, "about both", "working for someone else")
	})
}

func TestAPushThatJoinsWithoutAHookIsFoundInTheTranscript(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(submitted("at the desk"))
		joined := sc.write(admin, "joins")
		sc.write(admin, "comes too late")
		end := finished("about both")
		end.Transcript = sc.dir.Join("transcript")
		line := map[string]any{"attachment": map[string]string{"type": "queued_command", "prompt": `<channel source="whatsapp" message_id="` + joined + `">`}}
		sc.must(os.WriteFile(end.Transcript, config.Encode(line), 0o600))
		shop.hook(end)
		sc.wantTold(admin, "about both")
		shop.wantUnseen(1)
	})
}

func TestAGuestSeesNothingOfATurn(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(pushOf(sc.write(guest, "alone")))
		shop.hook(running("ls"))
		sc.pass(15 * time.Second)
		shop.hook(finished("the result"))
		shop.wantUnseen(0)
		sc.wantTold(admin, "📝 Draft")
		sc.wantTold(guest, "waiting for an admin")

		shop.hook(pushOf(sc.write(admin, "then demoted")))
		sc.setAccess(`{"allowFrom": ["+15555550101", "+15555550102"], "admins": []}`)
		shop.hook(running("ls"))
		sc.pass(15 * time.Second)
		shop.hook(finished("for an admin"))
		sc.wantTold(admin, "could not answer")
	})
}

func TestATurnSeesOnlyThePushesThatReachedIt(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "dropped by the client")
		shop.hook(pushOf(sc.write(admin, "taken")))
		shop.hook(finished("done"))
		shop.wantUnseen(1)
	})
}

func TestTroubleIsReported(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(pushOf(sc.write(admin, "plan it")))
		shop.hook(Hook{Event: "PreToolUse", Tool: "ExitPlanMode"})
		shop.hook(Hook{Event: "Notification", Notification: "permission_prompt"})
		shop.hook(Hook{Event: "StopFailure", Error: "rate_limit"})
		sc.wantTold(admin, "only be answered in the terminal", "stopped with an error: rate_limit")

		shop.hook(pushOf(sc.write(guest, "hello")))
		shop.hook(Hook{Event: "StopFailure", Error: "rate_limit"})
		sc.wantTold(guest, "could not answer")
		sc.wantTold(admin, "rate_limit")
	})
}

func TestStopEndsOneTurn(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(Hook{Event: "SessionStart", Source: "startup"})
		order := sc.write(admin, "wreck it")
		sc.write(admin, "/stop") // before the turn has shown itself
		shop.hook(pushOf(order))
		if !shop.hook(running("rm a")) || !shop.hook(running("rm b")) {
			t.Error("a call was let through after /stop")
		}
		sc.wantTold(admin, "Stopping shop", "⏹️ Stopped after")
		shop.wantUnseen(0)

		shop.hook(pushOf(sc.write(admin, "build it")))
		if sc.write(guest, "/stop"); shop.hook(running("make")) {
			t.Error("the next turn was stopped too")
		}
		verdict := shop.permit("abcde", "make")
		sc.write(admin, "/stop")
		sc.pass(hookLead)
		sc.wantVerdict(verdict, deny)
	})
}

func TestHooksFollowTheirProcessAndNoOther(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(Hook{Event: "SessionStart", Source: "fork", Conversation: "after the branch"})
		sc.write(admin, "hello")
		other := Hook{Event: "Stop", LastMessage: "another desk", Conversation: "elsewhere", PID: -1}
		if _, err := sc.Hook(sc.t.Context(), other); !chat.NotFound.Is(err) {
			t.Errorf("another Claude Code's hook gave %v", err)
		}
		shop.hook(Hook{Event: "Stop", LastMessage: "hi", Conversation: "after the branch"})
		sc.wantTold(admin, "hi")
	})
}
