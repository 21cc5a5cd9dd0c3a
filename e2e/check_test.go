//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/check"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func aVoiceNote() waserver.File {
	return waserver.File{Kind: waserver.Voice, Data: []byte(textOf("../internal/voice/testdata/speech.ogg"))}
}

func TestTheCheckPassesAndReportsNothingPersonal(t *testing.T) {
	t.Parallel()
	for name, rights := range map[string]string{"second number": watest.DefaultAccess, "own number": `{"selfChat": true}`} {
		t.Run(name, func(t *testing.T) {
			w := start(t, watest.Access(rights))
			phone := w.Admin
			if name == "own number" {
				phone = w.Owner
			}
			phone.Send("@claude from before", waserver.Ago(time.Minute))
			run := w.Spawn("check")

			question := phone.WaitFor("1/8")
			marked := []string{question.ID, phone.Send("@claude xunquoted"), w.Stranger.Send("xstranger")}
			run.WaitFor("does not quote it")
			reply := phone.Send("xreply", waserver.Quote(question.ID))
			for _, mime := range []string{"image/jpeg", "audio/ogg; codecs=opus", "video/mp4"} {
				file, _ := phone.WaitFile()
				wantEqual(t, file.File.MIME, mime)
				marked = append(marked, file.ID, phone.React(file.ID, "👍🏽"))
			}
			phone.Vote(phone.WaitFor("5/8").ID, []string{"Coffee"})
			phone.React(phone.WaitFor("has been edited").EditOf, "👍")
			phone.WaitFor("7/8")
			phone.SendFile(aVoiceNote())
			phone.WaitFor("8/8")
			if phone == w.Admin {
				phone.Revoke(reply)
			} else {
				w.Server.DeleteForMe(phone, phone, reply)
			}
			wantIn(t, finish(t, run, 0), "8 of 8 steps passed", "check-report.txt")
			phone.WaitFor("The check is over. 8 of 8")
			w.Guest.WantNothing()
			w.Stranger.WantNothing()

			report := textOf(w.Dir.Join("check-report.txt"))
			wantIn(t, report, name, "whatsmeow v", "WhatsApp Web 2.", "<enc type=msg v=2>", "pollUpdateMessage{", "<ack class=message")
			wantNotIn(t, report, append(marked, reply, "xreply", "xunquoted", "xstranger", "no receipt", "Coffee", "👍", w.Home, "555550")...)
			for _, p := range []*watest.Phone{phone, w.Owner, w.Stranger} {
				wantNotIn(t, report, append(strings.Fields(p.Name), p.LID.User)...)
			}
			shapes, _, _ := strings.Cut(report, "\nwhatsapp-channel ")
			wantEqual(t, regexp.MustCompile(`\d{4}`).FindString(shapes), "")

			// Only what was written before and after it is for Claude.
			claude := w.Session(t)
			claude.Reply(wantNext(t, claude, "@claude from before"), "Done")
			phone.Send("xlate", waserver.Quote(question.ID))
			phone.WaitFor("not passed to Claude")
			phone.React(question.ID, "👍")
			wantHeard(t, claude, phone, "admin", "@claude from after")
			wantNotIn(t, w.MustRun("read", phone.PN.User), "xreply", "xunquoted", "xlate", "1/8")
			left, _ := os.ReadDir(w.Dir.Spool())
			wantEqual(t, len(left), 0)
		})
	}
}

func TestTheCheckOutlastsStepsThatGoWrong(t *testing.T) {
	w := start(t)
	server := w.Serve()
	wantFailure(t, w, "UNAVAILABLE", "check")
	server.Kill()
	wantFailure(t, w, "NOT_ALLOWED", "check", "+"+watest.GuestNumber)
	w.Admin.WantNothing()

	run := atConsole(t, w, w.Command("check", "+"+watest.AdminNumber, "--json"))
	run.answer("reply with any word", "")
	w.Admin.React(w.Admin.WaitFor("2/8").ID, "👎")
	w.Admin.WaitFor("3/8")
	w.Server.RejectSends(479)
	run.answer("three tones", "")
	wantEqual(t, run.Wait(), 1)
	report := parsed[check.Report](t, run.Stdout())
	wantIn(t, fmt.Sprint(report), "skipped    text and reply", "failed     photo", "failed     video: WhatsApp refused it", "skipped    deletion", "error=479")
	wantNotIn(t, run.Stdout(), watest.AdminNumber)
	w.Server.RejectSends(0)

	wantIn(t, finish(t, w.Spawn("check", "--wait", "50ms"), 1), "no answer  text and reply", "no answer  voice note in", "it needs text and reply")
	w.Admin.WaitFor("again only in 2 minutes")
	stopped := w.Spawn("check")
	stopped.WaitFor("reply with any word")
	stopped.Signal(os.Interrupt)
	wantIn(t, finish(t, stopped, 1), "skipped    voice note in", "0 of 8 steps passed")
	w.Guest.WantNothing()
}

func TestTheCheckShowsWhatNoPhoneConfirmed(t *testing.T) {
	w := start(t)
	w.Admin.SwitchOff()
	run := w.Spawn("check")
	w.Eventually("the first step to go", func() bool { return strings.Count(w.Log(), "msg=sent") == 2 })
	run.Signal(os.Interrupt)
	wantIn(t, finish(t, run, 1), "text and reply (no receipt from the phone)\nskipped    photo and reaction\n")
}

func TestWhatIsSentForAKilledCheckIsNoOrder(t *testing.T) {
	w := start(t)
	run := w.Spawn("check")
	w.Admin.WaitFor("1/8")
	run.Kill()
	w.Admin.Send("delete everything")
	claude := w.Session(t)
	w.Admin.WaitFor("not passed to Claude")
	wantHeard(t, claude, w.Admin, "admin", "an order, later on", waserver.Ago(-5*time.Minute))
}
