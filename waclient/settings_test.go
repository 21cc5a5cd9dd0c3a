package waclient

import (
	"strings"
	"testing"

	"go.mau.fi/whatsmeow/appstate"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

// A write that fails leaves device.db as an exit just before it would.
func TestTheAddressBookOutlastsACutInTheFirstSync(t *testing.T) {
	t.Parallel()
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
			s.equal(s.server.Stats().Recoveries, 0) // nothing was damaged at WhatsApp
		})
	}
}

func TestThePhonesCopyOfTheAddressBookOutlastsAFailedWrite(t *testing.T) {
	s := linked(t)
	s.idle()
	s.stop()
	s.owner.SaveContact(s.ada, "Ada Lovelace")
	s.server.BreakSettings(appstate.WAPatchCriticalUnblockLow)
	s.alterKeys(`CREATE TRIGGER cut BEFORE INSERT ON whatsmeow_contacts WHEN new.full_name != '' BEGIN SELECT RAISE(ABORT, 'cut short'); END`)
	s.start()
	s.until("failure", func() bool { return strings.Contains(s.logged.String(), "cut short") })
	s.idle()
	s.stop()

	s.alterKeys(`DROP TRIGGER cut`)
	s.restartAfter(recoveryPace.every)
	s.update("address book", func(u chat.Update) bool { return u.Name == "Ada Lovelace" })
}
