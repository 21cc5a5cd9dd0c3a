package hub

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/store"
)

func (sc *scene) wantBacklog(want store.Backlog) {
	sc.t.Helper()
	sc.must(sc.db.View(func(tx *store.Tx) error {
		got, err := tx.Backlog()
		if got.Unsent = 0; got != want {
			sc.t.Errorf("the backlog is %v, want %v", got, want)
		}
		return err
	}))
}

func TestAnUnseenMessageIsOfferedTwiceMoreInItsFolder(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "deploy")
		shop.want("deploy")
		blog, next := sc.open("blog"), sc.open("shop")
		next.want() // the first may still be at work
		shop.close()
		for range 2 {
			next.want("deploy (again)")
			next.close()
			sc.open("shop").close() // it wrote nothing, which does not count
			next = sc.open("shop")
		}
		next.want()
		blog.want()
		sc.wantTold(admin, "never answered “deploy”")
	})
}

func TestAnUnseenMessageIsNotOfferedAfterAnHour(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "deploy")
		shop.want("deploy")
		shop.close()
		sc.pass(5 * time.Second)
		sc.wantTold(admin, "ended before it answered")
		sc.leap(time.Hour)
		if kept := sc.wantTold(admin, "never answered “deploy”")[0].Content.Gist; kept == "" || strings.Contains(kept, "deploy") {
			sc.t.Errorf("of the notice %q is kept, want it without the message's words", kept)
		}
		sc.open("shop").want()
	})
}

func TestATakeoverRepeatsNothingAndLosesNothing(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "received")
		shop.want("received")
		sc.write(admin, "lost on the way")
		sc.stop()
		sc.begin()
		newer := sc.open("blog", withoutFlag)
		sc.write(admin, "in between")
		shop.attach()
		shop.want("lost on the way", "in between")
		newer.want()

		// A session that does not come back holds nothing up for long.
		sc.stop()
		sc.begin()
		next := sc.open("shop")
		sc.pass(grace + tick)
		next.want("received (again)", "lost on the way (again)", "in between (again)")
	})
}

func TestAReplyDoesNotCoverWhatIsStillOnItsWay(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "one")
		sc.write(admin, "two")
		if _, listed := shop.reply(admin, "", "unprompted"); len(listed) > 0 {
			sc.t.Errorf("the reply lists %+v", listed)
		}
		sc.stop()
		sc.begin()
		shop.attach()

		// A call can overtake the report of the write that it answers.
		call := shop.caller()
		call.Shown = (<-shop.stream).Seq
		_, _, err := sc.Speak(sc.t.Context(), call, sc.speech(admin, "", "answer"))
		sc.must(err)
		shop.close()
		sc.open("shop").want("two (again)")
	})
}

func TestARepeatedCallSendsOnceAndListsTheSame(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "one")
		second := sc.write(admin, "two")
		shop.read()
		call, speech := shop.caller(), sc.speech(admin, second, "done")
		for range 2 {
			_, listed, err := sc.Speak(sc.t.Context(), call, speech)
			if sc.must(err); len(listed) != 1 || listed[0].Text != "one" {
				sc.t.Errorf("the reply lists %+v", listed)
			}
			sc.stop()
			sc.begin()
			shop.attach()
		}
		sc.wantTold(admin, "done")
		sc.wantBacklog(store.Backlog{})
	})
}

func TestAStepThatFailsPushesNothing(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		m := chat.Message{ID: "A", Chat: admin, Sender: admin, Time: time.Now(), Kind: chat.Text, Text: "once"}
		for _, fail := range []func() error{func() error { return errors.New("disk full") }, func() error { panic("fault") }} {
			func() {
				defer func() { _ = recover() }() // as the link does
				_ = sc.step(func(st *step) error { return errors.Join(st.receive(m), fail()) })
			}()
		}
		sc.must(sc.Receive(sc.t.Context(), m))
		if e := shop.want("once")[0]; e.Seq != 1 {
			sc.t.Errorf("it is number %d in the stream", e.Seq)
		}
	})
}

func TestContentThatFollowsAPushedPlaceholderIsNotPassedOver(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		id := sc.write(admin, "", func(m *chat.Message) { m.Kind = chat.Undecryptable })
		sc.pass(delivery.ResendTime + tick)
		shop.read()
		shop.reply(admin, id, "I cannot read that")
		sc.write(admin, "deploy")
		shop.want("deploy")
		blog := sc.open("blog")
		shop.close() // which leaves "deploy" waiting for its folder
		sc.write(admin, "readable now", func(m *chat.Message) { m.ID = id })
		blog.want("readable now")
	})
}

func TestOldMessagesAreHeldForOneYes(t *testing.T) {
	play(t, func(sc *scene) {
		sc.write(admin, "drop the table", ago(72*time.Hour))
		sc.write(guest, "and mine", ago(2*time.Hour))
		withdrawn := sc.write(admin, "withdrawn", ago(2*time.Hour))
		sc.write(admin, "recent", ago(10*time.Minute))
		shop := sc.open("shop")
		if e := shop.want("recent")[0]; e.Render().Meta["delayed_s"] != "600" {
			sc.t.Errorf("meta: %v", e.Render().Meta)
		}
		sc.write(admin, "", changing(withdrawn, chat.Deletion))
		sc.pass(3 * time.Second)
		prompt := sc.wantTold(admin, "2 messages waited for over an hour")[0]
		if text := prompt.Content.Text; !strings.Contains(text, "drop the table") || !strings.Contains(text, "and mine") {
			sc.t.Errorf("the prompt is %q", text)
		}
		shop.reply(admin, "", "done")
		shop.close()

		sc.write(admin, "yes", quoting(prompt.MessageID))
		sc.told(admin)
		sc.pass(5 * time.Second)
		sc.wantTold(admin, "No Claude Code session is ready")
		sc.open("shop").want("drop the table", "and mine")
	})
}

func TestHeldMessagesEndWithTheirPrompt(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		sc.write(admin, "refused", ago(2*time.Hour))
		sc.pass(3 * time.Second)
		sc.write(admin, "no", quoting(sc.wantTold(admin, "refused")[0].MessageID))
		sc.write(admin, "ignored", ago(2*time.Hour))
		sc.pass(3 * time.Second)
		sc.wantBacklog(store.Backlog{Held: 1})
		sc.must(sc.db.Update(func(tx *store.Tx) error {
			open, err := tx.OpenPrompts()
			return errors.Join(err, sc.relay.Close(tx, open[0], "It expired."))
		}))
		sc.leap(10 * time.Minute)
		sc.wantBacklog(store.Backlog{})

		sc.told(admin)
		sc.write(guest, "one", ago(2*time.Hour))
		sc.write(guest, "two", ago(2*time.Hour))
		sc.pass(3 * time.Second)
		sc.wantTold(guest, "only if an admin agrees")
		sc.write(admin, "no", quoting(sc.wantTold(admin, "2 messages")[0].MessageID))
		sc.wantTold(guest, "was not passed on")
		shop.want()
	})
}

func TestASessionThatStopsReadingLeavesTheRestQueued(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		var texts []string
		for i := range session.Window + 2*delivery.LineLength {
			texts = append(texts, strconv.Itoa(i))
			sc.write(admin, texts[i])
		}
		sc.wantBacklog(store.Backlog{Queued: 2 * delivery.LineLength, Unanswered: session.Window})
		shop.want(texts...)
	})
}

func TestGuestsWaitAtTheirCapAndAdminsDoNot(t *testing.T) {
	play(t, func(sc *scene) {
		group := chat.AddressOf("120363555000000001@g.us")
		in := func(m *chat.Message) { m.Chat = group }
		sc.setAccess(`{"allowFrom": ["+15555550101"], "allowGroups": true, "allowedGroups": ["120363555000000001@g.us"]}`)
		var texts []string
		for i := range 130 {
			texts = append(texts, strconv.Itoa(i))
			sc.write(guest, texts[i], in)
		}
		sc.write(admin, "first", in)
		shop := sc.open("shop")
		shop.want(append(texts[:60:60], "first")...)
		sc.write(guest, "last", in)
		sc.write(admin, "second", in)
		shop.want("second")
		sc.pass(time.Minute + tick)
		shop.want(texts[60:120]...)
		sc.pass(time.Minute + tick)
		shop.want(append(texts[120:], "last")...)
		sc.wantTold(admin, "has reached the cap")
	})
}
