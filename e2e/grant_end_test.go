package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

const adminAlone = `{"allowFrom": ["+` + watest.AdminNumber + `"], "admins": ["+` + watest.AdminNumber + `"]`

func waitCutOff(w *watest.World, client httpClient) {
	w.Eventually("the end of the grant", func() bool {
		status, _ := client.post("tools/list", nil)
		return status == http.StatusUnauthorized
	})
}

func TestAGrantAndACodeEndWithTheirAdmin(t *testing.T) {
	w := start(t)
	p := servePublic(t, w)
	reader := p.signIn("Claude", p.code("/connect"))
	code := p.code("/connect write")
	w.SetAccess(strings.ReplaceAll(adminAlone, watest.AdminNumber, watest.GuestNumber) + "}")
	waitCutOff(w, reader)
	_, page := p.register("Claude")
	wantIn(t, p.consent(page, code), "That code is wrong")
}

func TestAGrantEndsWhenThePhoneUnlinksTheDevice(t *testing.T) {
	w := start(t)
	p := servePublic(t, w)
	reader := p.signIn("Claude", p.code("/connect"))
	w.Admin.WaitFor("has signed in")
	w.Server.Unlink()
	waitCutOff(w, reader)
}

func TestAGrantWaitsOutAPauseOrABrokenFile(t *testing.T) {
	w := start(t)
	p := servePublic(t, w)
	reader := p.signIn("Claude", p.code("/connect"))
	w.Admin.WaitFor("has signed in")
	for _, c := range [][2]string{{adminAlone + `, "paused": true}`, "is paused"}, {adminAlone, "until this is corrected"}} {
		w.SetAccess(c[0])
		w.Admin.Send("/disconnect") // no command runs now
		w.WaitAcked()
		w.Eventually("the refusal", func() bool { return strings.Contains(reader.call("list_chats", nil), c[1]) })
	}
	w.SetAccess(adminAlone + "}")
	w.Admin.WaitFor("claude (claude.ai): may read")
	wantNotIn(t, reader.call("list_chats", nil), "isError")
}

func TestALateDisconnectStillEndsAGrant(t *testing.T) {
	w := start(t)
	p := servePublic(t, w)
	reader := p.signIn("Claude", p.code("/connect"))
	w.Admin.WaitFor("has signed in")
	w.Admin.Send("/disconnect all", waserver.Ago(3*time.Hour))
	wantIn(t, w.Admin.Next().Text, "Disconnected: claude.")
	waitCutOff(w, reader)
}
