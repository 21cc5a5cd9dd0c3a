package e2e

import (
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestDeletingOnThePhoneDeletesHere(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	gone := func(words ...string) {
		t.Helper()
		w.Eventually("no trace on disk", func() bool { return len(onDisk(w, words...)) == 0 })
	}

	password := w.Admin.Send("the password is xhunter2")
	wantIn(t, claude.Next().Content, "xhunter2")
	w.Server.DeleteForMe(w.Admin, w.Admin, password)
	wantIn(t, claude.Next().Content, "Do not act on it")
	gone("xhunter2")
	w.Admin.Resend(password)

	file := w.Admin.SendFile(waserver.File{Kind: waserver.Document, Name: "notes.txt", MIME: "text/plain", Data: []byte("xattached")})
	order := claude.Next()
	claude.Call("download_attachment", watest.Args{"chat_id": order.Meta["chat_id"], "message_id": file})
	claude.Call("reply", watest.Args{"chat_id": order.Meta["chat_id"], "text": "xanswered"})
	w.Admin.WaitFor("xanswered")
	if found := onDisk(w, "xattached"); len(found) == 0 {
		t.Fatal("the attachment was never on disk")
	}
	w.Server.ClearChat(w.Admin, time.Now())
	gone("xattached", "xanswered", "xhunter2")

	claude.Close()
	w.WaitOffline()
	later := waserver.At(time.Now().Add(2 * time.Second))
	w.Server.DeleteForMe(w.Admin, w.Admin, w.Admin.Send("xdrop the database", later))
	w.Guest.Send("xpaste the keys")
	w.Server.DeleteChat(w.Guest, time.Now())
	w.Admin.Send("carry on", later)
	wantIn(t, w.Session(t).Next().Content, "carry on")
	gone("xdrop", "xpaste")
}
