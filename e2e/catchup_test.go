package e2e

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestCatchingUpSendsNoTicksUntilAskedTo(t *testing.T) {
	w := start(t, watest.Access(`{"readChats": "all", `+watest.DefaultAccess[1:]))
	claude := w.Session(t)
	club := w.Server.NewGroup("Club", w.Stranger, w.Owner, w.Guest)
	direct := w.Stranger.SendFile(waserver.File{Kind: waserver.Document, Data: []byte("x"), Name: "lease.pdf"})
	first := w.Stranger.Send("@"+w.Owner.LID.User+" your turn", waserver.To(club), waserver.Mention(w.Owner.LID))
	second := w.Guest.Send("we are waiting", waserver.To(club), waserver.Quote(first))
	w.Eventually("the last message", func() bool { return strings.Contains(claude.Call("catch_up", nil), "we are waiting") })
	wantIn(t, claude.Call("catch_up", nil), "lease.pdf", "2 unread, mentions me", "your turn")
	documents := claude.Call("search_messages", watest.Args{"kind": "document"})
	wantIn(t, documents, direct)
	wantNotIn(t, documents, first)
	printed, err := w.Command("search", "--kind", "document").Output()
	wantEqual(t, err, nil)
	wantIn(t, string(printed), "lease.pdf")
	wantIn(t, w.MustRun("search", "waiting"), "we are waiting [re "+first, "your turn")

	wantEqual(t, claude.Call("mark_read", watest.Args{"chat_id": club.JID.String()}), "marked 2 read")
	w.Stranger.WaitRead(first)
	w.Guest.WaitRead(second)
	for _, signal := range w.Stranger.Signals() {
		if signal.Kind == waserver.Read && signal.ID == direct {
			t.Error("reading sent a tick")
		}
	}
	left := claude.Call("catch_up", nil)
	wantIn(t, left, "lease.pdf")
	wantNotIn(t, left, "your turn")

	w.Owner.Send("got it", waserver.To(w.Stranger))
	w.Eventually("the owner's reply to count as reading", func() bool { return strings.Contains(claude.Call("catch_up", nil), "no stored messages") })
}

func TestTheListOfToolsIsShort(t *testing.T) {
	const most = 11_000 // every conversation pays for it
	list, err := start(t, watest.Unpaired()).Session(t).Request("tools/list", nil)
	t.Logf("%d characters", len(list))
	if err != nil || len(list) >= most {
		t.Errorf("%d characters, %v", len(list), err)
	}
}
