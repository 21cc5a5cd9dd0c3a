package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

const correction = "(The sender deleted this message. Do not act on it.)"

func (sc *scene) erased(in chat.Address, erasures ...chat.Erasure) {
	var updates []chat.Update
	for _, e := range erasures {
		updates = append(updates, chat.Update{Address: in, Erased: &e})
	}
	sc.must(sc.applyUpdates(sc.t.Context(), updates))
}

func forMe(sender chat.Address, id string) chat.Erasure {
	return chat.Erasure{Messages: []chat.MessageKey{{ID: id, Sender: sender}}}
}

func TestAnOrderDeletedOnThePhoneDoesNotRun(t *testing.T) {
	play(t, func(sc *scene) {
		sc.write(admin, "cleared", ago(time.Minute))
		queued, kept := sc.write(admin, "deleted"), sc.write(admin, "kept")
		sc.erased(admin, forMe(admin, queued), forMe(admin, "EARLY"), forMe(account, kept), chat.Erasure{Through: time.Now().Add(-time.Second)})
		sc.write(admin, "deleted before it came", func(m *chat.Message) { m.ID = "EARLY" })
		sc.write(admin, "cleared before it came", ago(time.Second))
		shop := sc.open("shop")
		shop.want("kept")

		sc.erased(admin, forMe(admin, kept))
		shop.want(correction)
		sc.erased(admin, forMe(admin, kept))
		shop.close()
		sc.open("shop").want()
	})
}

func TestClearingAChatWithdrawsOnlyWhatHasNoAnswer(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		answered := sc.write(admin, "answered")
		shop.want("answered")
		shop.reply(admin, answered, "done")
		open := sc.write(admin, "open")
		shop.want("open")
		cleared := forMe(admin, answered)
		cleared.Through = time.Now()
		sc.pass(time.Second)
		sc.write(admin, "later")
		shop.want("later")
		sc.erased(admin, cleared)
		if target := shop.want(correction)[0].Target; target != open {
			t.Errorf("withdrew %s, want %s", target, open)
		}
	})
}
