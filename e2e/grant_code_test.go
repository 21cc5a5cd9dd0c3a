package e2e

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestNoToolShowsASignInCodeThatAnAdminRepeats(t *testing.T) {
	w := start(t)
	p := servePublic(t, w)
	reader := p.signIn("Claude", p.code("/connect"))
	code := p.code("/connect write")
	for _, between := range []string{"", " ", " - "} {
		w.Admin.Send("is 2345 _" + strings.Replace(code, "-", between, 1) + "_ right?")
	}
	w.Admin.Send("what is this?", waserver.QuoteAs("NOTKEPT", w.Admin, "my copy: "+code))
	w.WaitAcked()
	shown := reader.call("fetch_messages", watest.Args{"chat_id": watest.AdminNumber})
	wantIn(t, shown, "my copy: (code)")
	wantEqual(t, strings.Count(shown, "is 2345 _[code]_ right?"), 3)
}
