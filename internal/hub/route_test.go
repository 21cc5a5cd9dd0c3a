package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestEachRuleOfRoutingOutranksTheNext(t *testing.T) {
	play(t, func(sc *scene) {
		editor := sc.open("editor", withoutFlag)
		sc.write(admin, "nobody is known to listen")
		editor.want("nobody is known to listen")

		sc.pass(time.Second)
		shop := sc.open("shop")
		shop.want("nobody is known to listen (again)")
		fromShop, _ := shop.reply(admin, "", "shop here")
		sc.pass(time.Second)
		blog := sc.open("blog")
		sc.write(guest, "to the newest")
		sc.write(admin, "to the last speaker")
		blog.want("to the newest")
		shop.want("to the last speaker")

		sc.write(admin, "/use BLOG")
		sc.write(admin, "to the chosen")
		sc.write(admin, "to the quoted", quoting(fromShop))
		blog.want("to the chosen")
		shop.want("to the quoted")

		shop.reply(admin, "", "done")
		shop.close()
		sc.write(admin, "its author has gone", quoting(fromShop))
		blog.want("its author has gone")
		editor.want()
	})
}

func TestATiedChatWaitsForItsFolder(t *testing.T) {
	play(t, func(sc *scene) {
		shop, blog := sc.open("shop"), sc.open("blog")
		sc.write(admin, "/use shop")
		shop.close()
		sc.stop()
		sc.begin()
		blog.attach()
		sc.write(admin, "one")
		sc.write(admin, "two")
		sc.pass(5 * time.Second)
		sc.wantTold(admin, "now talks to shop", "you chose shop, which has no session")
		blog.want()

		shop = sc.open("shop")
		shop.want("one", "two")
		shop.reply(admin, "", "done")
		shop.close()
		sc.write(admin, "three")
		sc.write(admin, "/use")
		blog.want("three")
	})
}

func TestAnsweringAPushProvesThatASessionListens(t *testing.T) {
	play(t, func(sc *scene) {
		hidden := sc.open("hidden", withoutFlag)
		sc.write(admin, "one")
		hidden.want("one")
		sc.pass(time.Second)
		editor := sc.open("editor", withoutFlag)
		sc.write(guest, "two")
		editor.want("two")

		hidden.reply(admin, "", "I hear you")
		sc.pass(2 * time.Second)
		sc.write(guest, "three")
		hidden.want("two (again)", "three")
		editor.want()
	})
}

func TestTheHookOfItsReplyDoesNotHideThatASessionListens(t *testing.T) {
	play(t, func(sc *scene) {
		editor := sc.open("editor", withoutFlag)
		sc.write(admin, "hello")
		editor.want("hello")
		editor.hook(Hook{Event: "PreToolUse", Tool: "mcp__whatsapp__reply"})
		if _, listed := editor.reply(admin, "", "hi"); len(listed) != 1 || !sc.Sessions("")[0].Listening {
			sc.t.Errorf("the reply lists %+v, and the sessions are %+v", listed, sc.Sessions(""))
		}
	})
}

func TestALateReplyFromTheDeskProvesNothing(t *testing.T) {
	play(t, func(sc *scene) {
		editor := sc.open("editor", withoutFlag)
		sc.write(admin, "swallowed")
		editor.want("swallowed")
		sc.leap(10 * time.Minute)
		if _, listed := editor.reply(admin, "", "the build is green"); len(listed) != 1 || listed[0].Text != "swallowed" {
			sc.t.Errorf("the reply lists %+v, want the message that it never saw", listed)
		}
		shop := sc.open("shop")
		sc.write(admin, "next")
		shop.want("next")
	})
}

func TestALateReplyThatNamesThePushProvesThatASessionListens(t *testing.T) {
	play(t, func(sc *scene) {
		hidden := sc.open("hidden", withoutFlag)
		id := sc.write(admin, "a long job")
		hidden.want("a long job")
		sc.leap(10 * time.Minute)
		hidden.reply(admin, id, "done")
		sc.open("shop")
		sc.write(admin, "next")
		hidden.want("next")
	})
}

func TestCommands(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.pass(time.Second)
		sc.open("shop", withoutFlag)
		sc.open("script", pulling)
		for _, text := range []string{"/sessions", "/use script", " /Help", "/status"} {
			sc.write(admin, text)
		}
		sc.write(admin, "/use shop-2", ago(2*time.Hour))
		sc.wantTold(admin, "- shop ← this chat\n- shop-2 (may not get messages)", "no session named script", "/use NAME", "Messages: ", "was not run")

		sc.write(admin, "/etc/hosts is wrong")
		sc.write(admin, "/use shop-2", func(m *chat.Message) { m.Forwarded = true })
		sc.write(guest, "/status")
		shop.want("/etc/hosts is wrong", "/use shop-2", "/status")
		sc.wantTold(guest)
	})
}

func TestASessionThatMayNotHearIsShownWhatItsWordsAnswer(t *testing.T) {
	play(t, func(sc *scene) {
		desk := sc.open("shop", withoutFlag)
		id := sc.write(admin, "buy plums")
		desk.want("buy plums") // and Claude Code drops it
		if _, listed := desk.reply(admin, "", "the build is done"); len(listed) != 1 || listed[0].ID != id {
			t.Errorf("the reply's result lists %+v", listed)
		}
	})
}
