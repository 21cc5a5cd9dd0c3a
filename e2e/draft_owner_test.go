//go:build unix

package e2e

import (
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestADraftQuotesGoesLaterAndPassesForTheOwners(t *testing.T) {
	w := start(t)
	w.SetAccess(`{"selfChat": true, "requireMention": true, "admins": [], "allowFrom": ["+` + watest.GuestNumber + `"], "readChats": ["+` + watest.GuestNumber + `"]}`)
	claude := attached(t, w)
	asked := w.Guest.Send("shall we meet?")
	hidden := w.Stranger.Send("hello")
	w.WaitAcked()
	wantError(t, claude, "NOT_ALLOWED", "draft_message", watest.Args{"chat_id": watest.StrangerNumber, "text": "hi", "reply_to": hidden})
	wantError(t, claude, "INVALID", "draft_message", watest.Args{"chat_id": watest.GuestNumber, "text": "hi", "send_at": "2001-01-01T09:00"})

	args := watest.Args{"chat_id": watest.GuestNumber, "text": "At nine", "reply_to": asked, "as_me": true, "send_at": "2999-01-01T09:00"}
	call := claude.Go("draft_message", args)
	prompt, code := nextDraft(w.Owner)
	wantIn(t, prompt, "🕘 It goes on Tue Jan 1 2999 09:00", "as your own words", "In reply to “shall we meet?”:\n```\n│ At nine")
	w.Owner.Send("yes " + code)
	result, _ := call.Wait()
	wantIn(t, result, "It goes by itself on Tue Jan 1 2999")

	args["text"], args["send_at"] = "At ten", time.Now().Add(4*time.Second).Format(time.RFC3339)
	args["files"] = []string{plant(t, w, "project/map.txt", "turn left")}
	claude.Go("draft_message", args)
	_, code = nextDraft(w.Owner)
	w.Owner.Send("yes " + code)
	sent := w.Guest.Next()
	wantEqual(t, sent.Text, "At ten")
	wantEqual(t, sent.ReplyTo, asked)
	_, file := w.Guest.WaitFile()
	wantEqual(t, string(file), "turn left")

	// An answer to it is for the owner.
	w.Guest.Send("see you", waserver.Quote(sent.ID))
	w.Guest.Send("@claude are you there?")
	wantIn(t, claude.Next().Content, "are you there?")
}
