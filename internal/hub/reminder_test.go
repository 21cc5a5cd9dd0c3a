package hub

import (
	"context"
	"fmt"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/relay"
)

func TestRemindersMissedWhileDownAreSentOnce(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		for days, text := range []string{"once", "daily"} {
			_, err := sc.Remind(shop.caller(), sc.peer(admin), text, time.Now().Add(time.Hour+time.Duration(days)*time.Minute), days)
			sc.must(err)
		}
		sc.stop()
		time.Sleep(72 * time.Hour)
		sc.begin()
		sc.pass(5 * time.Second)
		sc.wantTold(admin, "⏰ once\n(This was due", "⏰ daily\n(This was due")
		sc.leap(3 * time.Hour)
		sc.wantTold(admin, "⏰ daily")
	})
}

// schedule has a session propose daily work for an hour from now, and gives the admin's answer.
func (c *client) schedule(text, answer string) {
	sc := c.sc
	sc.t.Helper()
	sc.request(func(ctx context.Context, h *Hub) (relay.Decision, error) {
		return relay.Decision{}, h.Schedule(ctx, c.caller(), sc.peer(admin), relay.Work{Text: text, DueAt: time.Now().Add(time.Hour), Days: 1})
	})
	sc.answer(answer + " " + sc.wantPrompt("│ "+text))
}

func TestScheduledWorkRunsOnceAfterAYesAndAsksForEachStep(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		shop.schedule("sell up", "no")
		shop.schedule("count the stock", "yes")
		sc.write(admin, "/reminders")
		sc.wantTold(admin, "daily, as a task for Claude: count the stock")
		shop.want()
		sc.leap(time.Hour)
		shop.hook(pushOf(shop.want("count the stock")[0].ID))
		shop.ask(shell("PreToolUse", "1", "make"))
		sc.answer("no " + sc.wantPrompt("This is scheduled work"))

		sc.leap(24 * time.Hour)
		shop.want("count the stock")
		shop.close()
		sc.stop()
		sc.begin()
		shop = sc.open("shop")
		sc.pass(time.Minute)
		shop.want()

		sc.write(admin, "/reminders cancel 1")
		sc.leap(24 * time.Hour)
		shop.want()
	})
}

func TestScheduledWorkEndsWithItsAdminsRights(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]time.Duration{"before it is due": 0, "while it is queued": time.Hour} {
		t.Run(name, func(t *testing.T) {
			play(t, func(sc *scene) {
				shop := sc.open("shop")
				shop.schedule("count the stock", "yes")
				shop.close()
				sc.leap(wait)
				sc.setAccess(fmt.Sprintf(`{"admins": ["+15555550109"], "allowFrom": [%q]}`, admin.JID))
				shop = sc.open("shop")
				sc.leap(time.Hour - wait)
				sc.write(admin, "hello")
				shop.want("hello")
				sc.wantTold(chat.AddressOf("15555550109@s.whatsapp.net"), "was not run")
			})
		})
	}
}
