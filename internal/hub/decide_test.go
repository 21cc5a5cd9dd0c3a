package hub

import (
	"context"
	"crypto/sha256"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

var outsider = chat.AddressOf("15555550103@s.whatsapp.net")

// permit relays a request for a command, whose outcome comes on the channel.
func (c *client) permit(code, preview string) <-chan store.Outcome {
	verdict := make(chan store.Outcome, 1)
	ctx, cancel := context.WithCancel(context.Background())
	stop, h := c.sc.stop, c.sc.Hub
	c.sc.stop = func() { cancel(); synctest.Wait(); stop() }
	go func() {
		outcome, _ := h.Permit(ctx, c.caller(), relay.ToolCall{Code: code, Tool: "Bash", Preview: string(running(preview).Input)})
		verdict <- outcome
	}()
	synctest.Wait()
	return verdict
}

func (sc *scene) wantVerdict(verdict <-chan store.Outcome, want store.Outcome) {
	sc.t.Helper()
	got := store.Pending
	if synctest.Wait(); len(verdict) > 0 {
		got = <-verdict
	}
	if got != want {
		sc.t.Fatalf("the prompt is %q, want %q", got, want)
	}
}

func TestAPermissionWaitsForDaysAndHoldsBackProgress(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(pushOf(sc.write(admin, "build it")))
		shop.hook(running("make"))
		verdict := shop.permit("abcde", "make")
		shop.hook(Hook{Event: "Notification", Notification: "permission_prompt"})
		sc.pass(30 * time.Second)
		sc.wantTold(admin, "[abcde]")
		sc.leap(25 * time.Hour)
		sc.must(sc.db.Update(func(tx *store.Tx) error { return tx.Prune(time.Now()) })) // as after weeks
		sc.told(admin)
		sc.write(admin, "yes abcde")
		sc.wantVerdict(verdict, store.Allowed)
		sc.wantTold(admin, "✅", "[abcde] ✅ Allowed") // too old to be edited
	})
}

func TestASlowAnswerIsNotForALaterPromptWithItsCode(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.permit("abcde", "ls")
		sc.write(admin, "yes abcde")
		sc.pass(time.Minute)
		later := shop.permit("abcde", "rm -rf .")
		sc.write(admin, "yes abcde", ago(time.Minute))
		sc.wantVerdict(later, store.Pending)
	})
}

func TestNoYesForAPromptThatFailedToSend(t *testing.T) {
	play(t, func(sc *scene) {
		verdict, key := sc.open("shop").permit("abcde", strings.Repeat("long ", 1000)), sc.peer(admin).Key
		sc.must(sc.db.Update(func(tx *store.Tx) error {
			first, _, _ := tx.NextSend(key)
			return tx.FinishSend(first.ID, &chat.Error{Code: chat.Unavailable})
		}))
		sc.told(admin)
		sc.write(admin, "yes abcde")
		sc.wantVerdict(verdict, store.Pending)
		sc.wantTold(admin, "not shown here in full")
	})
}

func TestExactInputIsShownOnlyIfNoOtherCanBeMeant(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(shell("PreToolUse", "1", "echo a b"))
		shop.hook(shell("PreToolUse", "2", "echo a\nb"))
		shop.permit("aaaaa", "echo a b")
		sc.wantTold(admin, "line breaks show as spaces")
		shop.hook(shell("PostToolUse", "1", "echo a b"))
		sc.wantTold(admin) // it may be the other that is asked about
		shop.hook(shell("PostToolUse", "2", "echo a\nb"))
		sc.wantTold(admin, relay.AnsweredAtDesk)

		// A call that was denied is not mistaken for the next try.
		shop.hook(shell("PreToolUse", "3", "make all"))
		shop.permit("bbbbb", "make all")
		sc.write(admin, "no bbbbb")
		sc.told(admin)
		shop.hook(shell("PreToolUse", "4", "make\nall"))
		shop.hook(shell("PermissionRequest", "", "make\nall"))
		shop.permit("ccccc", "make all")
		sc.wantTold(admin, "│ make\n│ all")
	})
}

func TestATurnsEndClosesItsPromptsButNotASubagents(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(submitted("at the desk"))
		background := running("sleep")
		background.Subagent = "one"
		shop.hook(background)
		shop.hook(running("make"))
		own, subagents := shop.permit("aaaaa", "make"), shop.permit("bbbbb", "sleep")
		shop.hook(Hook{Event: "Notification", Notification: "idle_prompt"}) // all that follows a no in the terminal
		sc.wantVerdict(own, store.Closed)
		sc.wantVerdict(subagents, store.Pending)
	})
}

func TestADraftGoesOnAYesWithinTheHour(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		propose := func(text string) (prompt string) {
			_, err := sc.Propose(sc.t.Context(), shop.caller(), relay.Message{To: outsider, Parts: []chat.Outgoing{{Kind: chat.Text, Text: text}}})
			if !chat.NotApproved.Is(err) {
				t.Fatalf("an unanswered draft gave %v", err)
			}
			return sc.wantTold(admin, text)[0].MessageID
		}
		inTime, tooLate := propose("in time"), propose("too late")
		sc.leap(55 * time.Minute)
		sc.write(admin, "yes", quoting(inTime))
		if events := shop.read(); len(events) != 1 || !strings.Contains(events[0].Text, "An admin allowed") {
			t.Errorf("the session got %+v", events)
		}
		sc.leap(5 * time.Minute)
		sc.write(admin, "👍", changing(tooLate, chat.Reaction))
		sc.wantTold(admin, "✅", "Allowed", "no longer open")
		sc.wantTold(outsider, "in time")
	})
}

func TestALateVoteArrivesAsAnEvent(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		p, err := sc.Choose(sc.t.Context(), shop.caller(), relay.Choice{In: admin, Question: "Colour?", Options: []string{"red", "blue"}}, AnswerTime)
		if sc.must(err); p.Outcome != store.Pending {
			t.Fatalf("the poll is %q", p.Outcome)
		}
		poll, blue := sc.wantTold(admin, "Colour?")[0].MessageID, sha256.Sum256([]byte("blue"))
		sc.write(admin, "something else")
		sc.write(admin, "", changing(poll, chat.Vote), func(m *chat.Message) { m.Votes = [][]byte{blue[:]} })
		shop.want("something else", "Answer to your question “Colour?”: blue")
	})
}
