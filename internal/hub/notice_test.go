package hub

import (
	"errors"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/outbox"
)

func TestAChatIsToldOnceThatNobodyIsThere(t *testing.T) {
	play(t, func(sc *scene) {
		for range 3 {
			sc.write(admin, "hello?")
			sc.write(guest, "hello?")
			sc.pass(5 * time.Second)
		}
		sc.wantTold(admin, claudecode.LaunchLine)
		if text := sc.wantTold(guest, "not available")[0].Content.Text; strings.Contains(text, "session") {
			sc.t.Errorf("a guest was given the cause: %s", text)
		}
		sc.stop()
		sc.begin()
		sc.leap(2 * time.Hour)
		sc.wantTold(admin)
		sc.write(admin, "still nobody?")
		sc.pass(5 * time.Second)
		sc.wantTold(admin, claudecode.LaunchLine)
	})
}

func TestASessionThatSwallowsPushes(t *testing.T) {
	play(t, func(sc *scene) {
		sc.write(admin, "hi")
		sc.pass(5 * time.Second)
		sc.wantTold(admin, "No Claude Code session is ready")

		editor := sc.open("editor", withoutFlag)
		editor.want("hi")
		for range 3 { // it is busy at the desk, which says nothing about the channel
			sc.Alive(editor.ID)
			sc.leap(time.Minute)
		}
		sc.wantTold(admin, "probably started without the channel")
		sc.open("shop").want("hi (again)")
	})
}

func TestASessionThatFallsSilent(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "one")
		shop.want("one")
		shop.reply(admin, "", "answer")
		sc.write(admin, "two")
		shop.want("two")
		for range 3 {
			sc.Alive(shop.ID)
			sc.leap(time.Minute)
		}
		sc.wantTold(admin, "answer")
		sc.leap(5 * time.Minute)
		sc.write(admin, "three")
		sc.leap(5 * time.Minute)
		sc.wantTold(admin, "No sign of life from shop")

		shop.want("three")
		sc.wantEvents(shop.fetch(), "two (again)", "three (again)")
		shop.close()
		sc.pass(5 * time.Second)
		sc.wantTold(admin, "ended before it answered")
	})
}

func TestABusySessionDoesNotHideASilentOne(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "a long job")
		sc.pass(time.Second)
		blog := sc.open("blog")
		sc.write(admin, "a short one")
		shop.want("a long job")
		blog.want("a short one")
		for range 3 {
			sc.Alive(shop.ID)
			sc.leap(time.Minute)
		}
		sc.wantTold(admin, "No sign of life from blog")
	})
}

func TestTheCapStopsALoopAcrossHolders(t *testing.T) {
	play(t, func(sc *scene) {
		sc.trustGuest()
		burst := func(want int) {
			sc.t.Helper()
			for sent := 0; ; sent++ {
				_, _, err := sc.Speak(sc.t.Context(), Caller{}, sc.speech(guest, "", "hello, bot"))
				if _, capped := errors.AsType[*outbox.CapError](err); capped && sent == want {
					return
				} else if err != nil || sent > want {
					sc.t.Fatalf("after %d of %d: %v", sent, want, err)
				}
			}
		}
		burst(60)
		sc.stop()
		sc.begin()
		burst(0)
		for range 9 {
			sc.told(guest)
			sc.leap(time.Minute + time.Second)
			burst(60)
		}
		sc.told(guest)
		sc.leap(time.Minute + time.Second)
		burst(0)
		sc.wantTold(admin, "Is it talking to another bot?")
		sc.leap(time.Hour)
		burst(60)
	})
}
