package hub

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

var outsider = chat.AddressOf("15555550103@s.whatsapp.net")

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
		sc.wantVerdict(verdict, allow)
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
		sc.wantVerdict(later, open)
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
		sc.wantVerdict(verdict, open)
		sc.wantTold(admin, "not shown here in full")
	})
}

func TestATurnsEndClosesItsPromptsButNotASubagents(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.hook(pushOf(sc.write(admin, "build it")))
		background := running("sleep")
		background.Subagent = "one"
		shop.hook(background)
		shop.hook(running("make"))
		own, subagents := shop.permit("aaaaa", "make"), shop.permit("bbbbb", "sleep")
		shop.hook(Hook{Event: "Notification", Notification: "idle_prompt"}) // all that follows a no in the terminal
		sc.wantVerdict(own, undecided)
		sc.wantVerdict(subagents, open)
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
		p, err := sc.Choose(sc.t.Context(), shop.caller(), relay.Choice{In: admin, Question: "Colour?", Options: []string{"red", "blue"}})
		if sc.must(err); p.Outcome != store.Pending {
			t.Fatalf("the poll is %q", p.Outcome)
		}
		poll, blue := sc.wantTold(admin, "Colour?")[0].MessageID, sha256.Sum256([]byte("blue"))
		sc.write(admin, "something else")
		sc.write(admin, "", changing(poll, chat.Vote), func(m *chat.Message) { m.Votes = [][]byte{blue[:]} })
		shop.want("something else", "Answer to your question “Colour?”: blue")
	})
}
