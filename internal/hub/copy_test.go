package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

func TestACopyIsOnlyForItsChatAndOnlyForItsTime(t *testing.T) {
	play(t, func(sc *scene) {
		id, _ := sc.open("shop").reply(admin, "", "private")
		send := sc.wantTold(admin, "private")[0]
		sc.must(sc.db.Update(func(tx *store.Tx) error {
			return tx.KeepCopy(send.ID, []byte("private"), id, time.Now().Add(time.Minute))
		}))
		wantCopy := func(asker chat.Address, want string) {
			t.Helper()
			if sent, err := sc.Outbox.Copy(asker, asker, id); string(sent) != want || err != nil {
				sc.t.Errorf("%s gets %q and %v, want %q", asker, sent, err, want)
			}
		}
		wantCopy(admin, "private")
		wantCopy(guest, "")
		sc.leap(time.Minute + tick)
		wantCopy(admin, "")
	})
}
