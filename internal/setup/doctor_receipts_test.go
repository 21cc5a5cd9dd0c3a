package setup

import (
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/store"
)

func TestAMissingReceiptIsMentionedBeforeItIsAWarning(t *testing.T) {
	account, admin := chat.AddressOf("15555550100@s.whatsapp.net"), chat.AddressOf("15555550101@s.whatsapp.net")
	for name, c := range map[string]struct {
		to             chat.Address
		age            time.Duration
		connected      bool
		level          Level
		doctor, status string
	}{
		"a moment":      {admin, time.Second, true, OK, "when it is back", ""},
		"minutes":       {admin, 10 * time.Minute, true, OK, "when it is back", "when it is back"},
		"hours":         {admin, 3 * time.Hour, true, Warning, "phone is on", "2 messages to +15555550101"},
		"the self-chat": {account, 3 * time.Hour, true, Warning, "/listen", "2 messages to +15555550100"},
		"no connection": {admin, 3 * time.Hour, false, OK, "program is connected", "program is connected"},
	} {
		d := &doctor{status: ops.Status{
			LinkStatus:  chat.LinkStatus{Linked: true, Ready: c.connected, Account: account},
			Unconfirmed: []store.Unconfirmed{{Chat: c.to, Count: 2, Since: time.Now().Add(-c.age)}},
		}}
		d.checkReceipts()
		if f := d.findings[0]; f.Level != c.level || !strings.Contains(f.Detail+f.Fix, c.doctor) || strings.Contains(f.Detail, "555") {
			t.Errorf("%s: the doctor finds %+v", name, f)
		}
		if text := d.status.String(); strings.Contains(text, "Not known to have arrived") != (c.status != "") || !strings.Contains(text, c.status) {
			t.Errorf("%s: the status is %q", name, text)
		}
	}
}
