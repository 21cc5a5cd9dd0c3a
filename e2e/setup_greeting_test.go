//go:build unix

package e2e

import (
	"testing"

	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestSetupOffersAGroupWhenTheSelfChatLosesTheGreeting(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess())
	w.Server.DropRepeatedDevices()
	setup := w.Spawn(append([]string{"setup", "--yes", "--no-open", "--client", "cursor"}, onPersonalNumber...)...)
	scanWith(t, w, w.Owner)
	said := finish(t, setup, 0)
	wantIn(t, said, "has not confirmed the greeting", "only you in it", "/listen")
	wantNotIn(t, said, "has the greeting")

	claude := attached(t, w)
	flush(claude, w.Owner, waserver.To(ownGroup(w, claude, "Claude")))
	w.WaitAcked()
	unconfirmed := parsed[ops.Status](t, w.MustRun("status", "--json")).Unconfirmed
	if len(unconfirmed) != 1 || unconfirmed[0].Chat.JID.User() != watest.OwnerNumber {
		t.Errorf("unconfirmed: %+v, want only the self-chat", unconfirmed)
	}
	report, _, _ := w.Run("doctor")
	wantIn(t, report, "no phone has confirmed 1 of")
}
