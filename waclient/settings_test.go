package waclient

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

// A write that fails leaves device.db as an exit just before it would.
func TestTheAddressBookOutlastsACutInTheFirstSync(t *testing.T) {
	for name, cut := range map[string]string{
		"before its key":   "whatsmeow_app_state_sync_keys",
		"before its names": "whatsmeow_contacts WHEN new.full_name != ''",
	} {
		t.Run(name, func(t *testing.T) {
			s := unlinked(t)
			s.owner.SaveContact(s.ada, "Ada Lovelace")
			s.pair(s.owner)
			s.alterKeys(`CREATE TRIGGER cut BEFORE INSERT ON ` + cut + ` BEGIN SELECT RAISE(ABORT, 'cut short'); END`)
			s.start()
			s.until("failure", func() bool { return strings.Contains(s.logged.String(), "cut short") })
			s.ok(s.server.Wait(s.ctx, func(st waserver.Stats) bool { return st.UnackedMessages == 0 || st.Logins > 1 }))
			s.stop()

			s.alterKeys(`DROP TRIGGER cut`)
			s.start()
			s.update("address book", func(u chat.Update) bool { return u.Name == "Ada Lovelace" })
		})
	}
}
