package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/relay"
)

// What can have become of a request.
const (
	open      = "(open)"
	undecided = ""
	allow     = "allow"
	deny      = "deny"
)

// A verdict gives the decision on a request, once there is one.
type verdict chan relay.Decision

// request makes a call that lasts no longer than the holder.
func (sc *scene) request(call func(context.Context, *Hub) (relay.Decision, error)) verdict {
	v := make(verdict, 1)
	ctx, cancel := context.WithCancel(context.Background())
	stop, h := sc.stop, sc.Hub
	sc.stop = func() { cancel(); synctest.Wait(); stop() }
	go func() {
		decision, _ := call(ctx, h)
		v <- decision
	}()
	synctest.Wait()
	return v
}

// permit is the channel's request for a command.
func (c *client) permit(code, preview string) verdict {
	return c.askIn(chat.Address{}, relay.ToolCall{Code: code, Tool: "Bash", Preview: string(running(preview).Input)})
}

func (c *client) askIn(turn chat.Address, call relay.ToolCall) verdict {
	return c.sc.request(func(ctx context.Context, h *Hub) (relay.Decision, error) { return h.Permit(ctx, c.in(turn), call) })
}

// ask runs the two hooks of a call that needs permission.
func (c *client) ask(call Hook) verdict {
	c.hook(call)
	return c.askAgain(call)
}

// askAgain is the waiting hook's call alone, as it comes to a new holder.
func (c *client) askAgain(call Hook) verdict {
	call.Event, call.Conversation, call.PID = "PermissionRequest", cmp.Or(call.Conversation, c.Process.First), c.Process.PIDs[0]
	return c.sc.request(func(ctx context.Context, h *Hub) (relay.Decision, error) {
		return h.PermitHook(ctx, Caller{Call: "hook/" + call.UseID}, call)
	})
}

func (sc *scene) wantVerdict(v verdict, want string) (decision relay.Decision) {
	sc.t.Helper()
	got := open
	if synctest.Wait(); len(v) > 0 {
		decision = <-v
		got = decision.Behavior
	}
	if got != want {
		sc.t.Fatalf("the request is %q, want %q", got, want)
	}
	return decision
}

// wantPrompt checks that the admin's only news is a prompt, and returns its code.
func (sc *scene) wantPrompt(part string) string {
	sc.t.Helper()
	sc.pass(twinTime)
	return regexp.MustCompile(`\[(\w{5})\]`).FindStringSubmatch(sc.wantTold(admin, part)[0].Content.Text)[1]
}

// answer gives a verdict, and drops the tick and the edit that follow it.
func (sc *scene) answer(text string) {
	sc.t.Helper()
	sc.write(admin, text)
	sc.wantTold(admin, "", " by ")
}

// atWork opens a session that works on the admin's message.
func (sc *scene) atWork() *client {
	shop := sc.open("shop")
	shop.hook(pushOf(sc.write(admin, "build it")))
	shop.want("build it")
	return shop
}

func TestOnePromptForHookAndChannel(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.atWork()
		byHook := shop.ask(shell("PreToolUse", "1", "make\nall"))
		byChannel := shop.permit("abcde", "make all")
		if code := sc.wantPrompt("│ make\n│ all"); code != "abcde" {
			t.Errorf("the code is %s", code)
		}
		sc.answer("no abcde use ninja")
		if said := sc.wantVerdict(byHook, deny).Message; !strings.Contains(said, "use ninja") || strings.Contains(said, "another way") {
			t.Errorf("the model gets %q", said)
		}
		sc.wantVerdict(byChannel, open) // the hook's answer has the reason, so it goes first
		sc.pass(hookLead)
		sc.wantVerdict(byChannel, deny)
		shop.want()

		// The channel may be the slower, and a denied call is not mistaken for the next try.
		byHook = shop.ask(shell("PreToolUse", "2", "make all"))
		code := sc.wantPrompt("│ make all")
		byChannel = shop.permit("fghij", "make all")
		sc.answer("yes " + code)
		sc.wantVerdict(byHook, allow)
		sc.wantVerdict(byChannel, allow)

		// Nor is one that was allowed and still runs.
		next := shop.permit("kkkkk", "make all")
		sc.wantPrompt("[kkkkk]")
		sc.wantVerdict(next, open)
	})
}

func TestOnlyAHookAsksAboutOneOfTwoLikeCalls(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.atWork()
		shop.hook(shell("PreToolUse", "1", "echo a b"))
		byHook := shop.ask(shell("PreToolUse", "2", "echo a\nb"))
		sc.wantVerdict(shop.permit("aaaaa", "echo a b"), undecided)
		sc.wantPrompt("│ echo a\n│ b")
		shop.hook(shell("PostToolUse", "1", "echo a b"))
		sc.wantTold(admin)
		shop.hook(shell("PostToolUse", "2", "echo a\nb"))
		sc.wantTold(admin, relay.AnsweredAtDesk)
		sc.wantVerdict(byHook, undecided)
	})
}

func TestWithoutHooksAReasonArrivesAsAnEvent(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		byChannel := shop.permit("abcde", "make")
		prompt := sc.wantTold(admin, "[abcde]")[0]
		if strings.Contains(prompt.Content.Text, "always") { // only a preview is known
			t.Errorf("the prompt is %q", prompt.Content.Text)
		}
		sc.write(admin, "No, use ninja", quoting(prompt.MessageID))
		sc.wantVerdict(byChannel, deny)
		shop.want("(An admin said no: shop wants to use Bash.) use ninja")
	})
}

func TestAStandingRuleAndItsEnds(t *testing.T) {
	play(t, func(sc *scene) {
		shop, blog := sc.atWork(), sc.open("blog")
		first := shop.ask(shell("PreToolUse", "0", "make"))
		sc.answer("always " + sc.wantPrompt("allows exactly the command make until this conversation ends"))
		sc.wantVerdict(first, allow)
		wantAsked := func(c *client, useID, command string) {
			t.Helper()
			v := c.ask(shell("PreToolUse", useID, command))
			sc.answer("no " + sc.wantPrompt(command))
			sc.wantVerdict(v, deny)
		}
		sc.stop()
		sc.begin()
		shop.attach()
		blog.attach()
		sc.wantVerdict(shop.ask(shell("PreToolUse", "1", "make")), allow)
		sc.write(admin, "/status")
		sc.wantTold(admin, "Always allowed: exactly the command make")
		wantAsked(shop, "2", "make; rm -rf .")
		wantAsked(blog, "3", "make")
		for _, change := range []func(*Hook){func(h *Hook) { h.Folder = "/elsewhere" }, func(h *Hook) { h.Conversation = "another" }} {
			call := shell("PreToolUse", rand.Text(), "make")
			change(&call)
			v := shop.ask(call)
			sc.answer("no " + sc.wantPrompt("make"))
			sc.wantVerdict(v, deny)
		}

		sc.must(shop.Process.First.NoteOutsider(sc.dir))
		guard := func(hook Hook) {
			hook.Conversation = shop.Process.First
			_, _, err := claudecode.Guard(sc.dir, hook)
			sc.must(err)
		}
		guard(submitted("this joins the turn"))
		guard(finished("and another hook has it go on"))
		wantAsked(shop, "4", "make")
		guard(submitted("a new turn"))
		sc.wantVerdict(shop.ask(shell("PreToolUse", "5", "make")), allow)

		sc.must(shop.Process.First.NoteGuest(sc.dir, claudecode.Guest{Name: "Eve", Trusted: true}))
		guests := shop.ask(shell("PreToolUse", "6", "make"))
		code := sc.wantPrompt("Words from Eve")
		sc.write(admin, "always "+code)
		sc.wantTold(admin, `offers no "always"`)
		sc.wantVerdict(guests, open)
		sc.answer("no " + code)
		shop.Process.First.EndTurn(sc.dir)

		shop.hook(Hook{Event: "SessionEnd", Reason: "clear"})
		sc.told(admin)
		wantAsked(shop, "7", "make")
	})
}

func TestTheAgentsRulesAreForOneThread(t *testing.T) {
	play(t, func(sc *scene) {
		agent, call := sc.openAgent(), relay.ToolCall{Tool: "Bash", Input: running("make").Input}
		agent.beginTurn(admin, "build it")
		agent.askIn(admin, call)
		sc.answer("always " + sc.wantPrompt("make"))
		sc.wantVerdict(agent.askIn(admin, call), allow)
		sc.wantVerdict(agent.askIn(team, call), open)
		sc.wantPrompt("make")
		sc.write(admin, "/new")
		_, err := sc.Claim(agent.in(admin), agent.read()[0].Seq)
		sc.must(err)
		sc.wantVerdict(agent.askIn(admin, call), open)
	})
}

func TestWorkAtTheDeskReachesThePhoneWhenItShould(t *testing.T) {
	play(t, func(sc *scene) {
		shop, blog := sc.open("shop"), sc.open("blog", withoutFlag)
		shop.hook(submitted("build it"))
		blog.hook(submitted("write it"))
		quick := shop.ask(running("ls"))
		sc.pass(deskTime - time.Second)
		shop.hook(shell("PostToolUse", "ls", "ls"))
		sc.wantVerdict(quick, undecided)

		shop.ask(running("make"))
		silent := blog.ask(running("hugo"))
		sc.pass(deskTime - time.Second)
		sc.wantTold(admin)
		sc.pass(2 * time.Second)
		sc.wantPrompt("shop wants")
		sc.write(admin, "/status")
		sc.wantTold(admin, "blog (may not get messages): waiting for a yes to use Bash")

		sc.write(admin, "/away")
		prompt := sc.wantTold(admin, "or send /back", "blog wants")[1]
		sc.write(admin, "👍", changing(prompt.MessageID, chat.Reaction))
		sc.wantVerdict(silent, allow)
		sc.told(admin)
		blog.hook(finished("The post is **up**."))
		line := sc.wantTold(admin, "blog has finished:\nThe post is *up*.")[0]
		sc.write(admin, "and tweet it", quoting(line.MessageID))
		sc.wantTold(admin, "whatsapp-channel claude --continue")
		shop.want()

		sc.pass(time.Second)
		blog.hook(submitted("I am back"))
		blog.hook(finished("Welcome."))
		shop.hook(Hook{Event: "StopFailure", Error: "overloaded"})
		sc.wantTold(admin, relay.AnsweredAtDesk, "shop: Claude stopped with an error")
		sc.write(admin, "/away")
		sc.write(admin, "/back")
		blog.hook(running("hugo"))
		blog.hook(finished("Done."))
		sc.wantTold(admin, "or send /back", "no longer comes here")
	})
}

func TestASubagentsHookWaitsOnlyIfAPhoneIsAsked(t *testing.T) {
	play(t, func(sc *scene) {
		shop, call := sc.open("shop"), running("make")
		call.Subagent = "one"
		shop.hook(submitted("build it"))
		sc.wantVerdict(shop.ask(call), undecided)
		sc.pass(time.Second)
		sc.write(admin, "/away")
		sc.told(admin)
		call.UseID = "again"
		asked := shop.ask(call)
		sc.wantPrompt("make")
		shop.hook(submitted("<task-notification><task-id>one</task-id>"))
		sc.wantTold(admin, relay.AnsweredAtDesk)
		sc.wantVerdict(asked, undecided)
	})
}

func TestAWaitingHookSurvivesATakeoverAndEndsWithItsSession(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.atWork()
		shop.ask(running("make"))
		code := sc.wantPrompt("make")
		sc.stop()
		sc.begin()
		again := shop.askAgain(running("make"))
		shop.attach()
		sc.pass(time.Second)
		sc.answer("yes " + code)
		sc.wantVerdict(again, allow)

		last := shop.ask(running("make install"))
		sc.wantPrompt("make install")
		shop.close()
		sc.wantVerdict(last, undecided)
	})
}

func TestANearMissIsToldHowToAnswer(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		v := shop.permit("abcde", "make")
		prompt := sc.wantTold(admin, "[abcde]")[0].MessageID
		for _, text := range []string{"yes", "Yes.", "👍", "ok", "yes abcdf", "yes abcd", "abcde", "ok abcde", "no"} {
			sc.write(admin, text)
			sc.wantTold(admin, `Reply "yes abcde" or "no abcde"`)
		}
		sc.write(admin, "ok", quoting(prompt))
		sc.wantTold(admin, `Reply "yes abcde"`)
		sc.wantVerdict(v, open)
		sc.write(admin, "and then lint it")
		sc.write(guest, "yes")
		sc.answer("yes abcde")
		sc.write(admin, "yes")
		shop.want("and then lint it", "yes", "yes")
	})
}

func TestQuestionsAreAskedOneAfterAnother(t *testing.T) {
	play(t, func(sc *scene) {
		vote := func(poll string, options ...string) {
			sc.write(admin, "", changing(poll, chat.Vote), func(m *chat.Message) {
				for _, option := range options {
					hash := sha256.Sum256([]byte(option))
					m.Votes = append(m.Votes, hash[:])
				}
			})
		}
		long := strings.Repeat("very ", 30)
		v := sc.atWork().ask(Hook{Event: "PreToolUse", UseID: "1", Tool: relay.QuestionTool, Input: []byte(`{"questions": [
			{"question": "Extras?", "multiSelect": true, "options": [{"label": "Milk", "description": "oat"}, {"label": "Sugar"}, {"label": "Ice"}]},
			{"question": "Size?", "options": [{"label": "Big", "description": "` + long + `big"}, {"label": "Small"}]},
			{"question": "Name?", "options": [{"label": "Ana"}, {"label": "Bo"}]}]}`)})
		sc.pass(twinTime)
		extras := sc.wantTold(admin, "Extras?")[0]
		if !extras.Content.Multiple {
			t.Error("only one extra can be chosen")
		}
		vote(extras.MessageID, "Milk: oat")
		sc.wantTold(admin)
		vote(extras.MessageID, "Milk: oat", "Sugar", "✔️ Done")
		vote(sc.wantTold(admin, "Big: "+long, "Size?")[1].MessageID, "Small")
		sc.wantTold(admin, "Name?")
		sc.write(admin, "Cy")
		if got := string(sc.wantVerdict(v, allow).UpdatedInput); !strings.Contains(got, `"answers":{"Extras?":"Milk, Sugar","Name?":"Cy","Size?":"Small"}`) {
			t.Errorf("the tool gets %s", got)
		}
	})
}

func TestOnAPersonalNumberOnlyAnAnswerInTimeIsHeard(t *testing.T) {
	play(t, func(sc *scene) {
		sc.setAccess(`{"selfChat": true, "requireMention": true}`)
		mine := func(m *chat.Message) { m.FromMe = true }
		shop := sc.open("shop", withoutFlag)
		sc.write(account, "/away", mine)
		question := Hook{Event: "PreToolUse", UseID: "1", Tool: relay.QuestionTool, Input: []byte(`{"questions": [{"question": "Name?"}]}`)}
		v := shop.ask(question)
		sc.write(account, "Cy", mine)
		sc.wantVerdict(v, allow)
		question.UseID = "2"
		v = shop.ask(question)
		sc.leap(time.Hour)
		sc.write(account, "buy a present", mine)
		sc.wantVerdict(v, open)
	})
}

func TestAnOkInAGroupWithGuestsIsNotForClaude(t *testing.T) {
	play(t, func(sc *scene) {
		sc.setAccess(fmt.Sprintf(`{"admins": ["+15555550101"], "allowGroups": true, "allowedGroups": [%q], "requireMention": true}`, team.JID))
		sc.join(team, admin, guest)
		shop := sc.open("shop")
		shop.permit("abcde", "make")
		sc.write(admin, "ok", inTeam)
		shop.want()
		sc.wantTold(team)
	})
}
