package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestSignsOfLife(t *testing.T) {
	w := start(t)
	earlier := w.Serve()
	w.Admin.SetTimer(24 * time.Hour)
	id := w.Admin.Send("anyone there?")
	w.WaitAcked()
	if slices.ContainsFunc(w.Admin.Signals(), func(s waserver.Signal) bool { return s.Kind != waserver.Delivered }) {
		t.Errorf("with no session there were signs: %v", w.Admin.Signals())
	}
	earlier.Kill() // the timer must outlast it, and the signs wait for the next connection

	claude := w.Session(t)
	event := claude.WaitFor("anyone there?")
	w.Admin.WaitRead(id)
	w.Admin.WaitSignal(waserver.Typing)
	claude.Reply(event, "Here.")
	w.Admin.WaitSignal(waserver.Paused)
	reply := w.Admin.WaitFor("Here.")
	if reply.Timer != 24*time.Hour {
		t.Errorf("the reply disappears after %v", reply.Timer)
	}

	w.Admin.React(id, "😀") // to their own message
	w.Admin.React(reply.ID, "👍")
	wantMeta(t, wantNext(t, claude, "👍"), map[string]string{"reaction_to": reply.ID})

	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	photo := waserver.File{Kind: waserver.Photo, MIME: "image/png", Data: picture.Bytes()}
	captioned := photo
	captioned.Caption = "which one?"
	w.Admin.SendAlbum([]waserver.File{photo, captioned, photo})
	w.Admin.Send("be honest")
	wantMeta(t, wantNext(t, claude, "which one?"), map[string]string{"attachment_count": "3"})
	wantNext(t, claude, "be honest")
}

func TestAPersonalNumberShowsOthersOnlyLabelledReplies(t *testing.T) {
	var team *waserver.Group
	w := start(t, watest.Before(func(w *watest.World) {
		team = w.Server.NewGroup("Team", w.Guest, w.Owner)
		w.SetAccess(fmt.Sprintf(`{"selfChat": true, "allowFrom": ["+%s"], "admins": [], "allowGroups": true, "allowedGroups": [%q],
			"trustedChats": ["+%[1]s", %[2]q], "listenChats": ["+%[1]s", "+%[3]s"]}`, watest.GuestNumber, team.JID, watest.OwnerNumber))
	}))
	claude := w.Session(t)
	w.Guest.Send("lunch?", waserver.To(team))
	w.Guest.Send("anyone?", waserver.To(team))
	w.Guest.Send("@claude where to?", waserver.To(team))
	inGroup := wantNext(t, claude, "@claude where to?")
	wantMeta(t, inGroup, map[string]string{"unseen_before": "2"})
	w.Guest.Send("psst")
	direct := wantNext(t, claude, "psst")
	w.Owner.Send("🤖 from another linked program", waserver.FromDevice(7))
	w.Owner.Send("🤖 note to self")
	own := wantNext(t, claude, "🤖 note to self")
	w.Owner.WaitSignal(waserver.Typing) // any for the guest would have gone by now

	for phone, events := range map[*watest.Phone][]watest.Event{w.Guest: {inGroup, direct}, w.Owner: {own}} {
		for _, event := range events {
			claude.Reply(event, "About "+event.Content)
			if text := phone.WaitFor("About " + event.Content).Text; !strings.HasPrefix(text, "🤖 ") {
				t.Errorf("%q has no label", text)
			}
		}
	}
	if slices.ContainsFunc(w.Guest.Signals(), func(s waserver.Signal) bool { return s.Kind != waserver.Delivered }) {
		t.Errorf("the guest saw signs: %v", w.Guest.Signals())
	}
}
