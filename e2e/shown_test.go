package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waWeb"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestHistoryShowsWhatThePhoneShows(t *testing.T) {
	w := start(t, watest.History(func(w *watest.World) []waserver.Past {
		poll := &waE2E.PollCreationMessage{Name: new("Old poll"), Options: []*waE2E.PollCreationMessage_Option{{OptionName: new("Tea")}}}
		return []waserver.Past{
			{From: w.Admin, Proto: &waE2E.Message{PollCreationMessageV3: poll}, With: &waWeb.WebMessageInfo{
				Reactions:   []*waWeb.Reaction{{Key: &waCommon.MessageKey{FromMe: new(true)}, Text: new("🎉")}},
				PollUpdates: []*waWeb.PollUpdate{{Vote: &waE2E.PollVoteMessage{SelectedOptions: whatsmeow.HashPollOptions([]string{"Tea"})}}},
			}},
			{From: w.Admin, With: &waWeb.WebMessageInfo{MessageStubType: waWeb.WebMessageInfo_CALL_MISSED_VOICE.Enum()}},
		}
	}))
	claude := w.Session(t)
	chatID := "+" + watest.AdminNumber
	pushed := func(want string) { t.Helper(); wantIn(t, claude.Next().Content, want) }
	history := func() string { return claude.Call("fetch_messages", watest.Args{"chat_id": chatID, "limit": 50}) }
	download := func(id string) string {
		t.Helper()
		data, err := os.ReadFile(claude.Call("download_attachment", watest.Args{"chat_id": chatID, "message_id": id}))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	upload := func(data string) *waE2E.Message {
		t.Helper()
		m, err := w.Server.Upload(waserver.File{Kind: waserver.Photo, Data: []byte(data)})
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	gone := func(words ...string) {
		t.Helper()
		w.Eventually("no trace on disk", func() bool { return len(onDisk(w, words...)) == 0 })
	}
	w.Eventually("the past", func() bool { return strings.Contains(history(), "(call) missed voice call") })
	wantIn(t, history(), `[1 voted "Tea" (`, "; 🎉 me]: (poll) Old poll")

	w.Admin.Call(true, "timeout") // is not pushed, so the parcel comes next
	parcel := w.Admin.SendProto(&waE2E.Message{TemplateMessage: &waE2E.TemplateMessage{HydratedTemplate: &waE2E.TemplateMessage_HydratedFourRowTemplate{
		HydratedContentText: new("Your parcel is in locker 17"),
		Title:               &waE2E.TemplateMessage_HydratedFourRowTemplate_ImageMessage{ImageMessage: upload("barcode").ImageMessage},
	}}})
	pushed("(business) Your parcel is in locker 17")
	wantIn(t, claude.Call("search_messages", watest.Args{"query": "locker"}), parcel)
	wantIn(t, download(parcel), "barcode")

	bike := w.Admin.Send("sell the xbike]: now?")
	pushed("xbike")
	w.Admin.Send("go ahead", waserver.Quote(bike))
	pushed("go ahead")
	poll := w.Admin.SendPoll("Lunch?", []string{"Soup", "Pie"})
	pushed("Lunch?")
	w.Admin.Vote(poll, []string{"Soup"})
	w.Admin.Vote(poll, []string{"Pie"})
	w.Admin.React(poll, "😮")
	w.Admin.React(poll, "")
	w.Admin.React(parcel, "👍")
	claude.Call("react", watest.Args{"chat_id": chatID, "message_id": bike, "emoji": "🙏"})
	photo := w.Admin.SendFile(waserver.File{Kind: waserver.Photo, Data: []byte("xblurred")})
	pushed("(image)")
	if _, err := w.Admin.SendHDCopy(photo, []byte("xsharp and larger")); err != nil {
		t.Fatal(err)
	}
	w.Admin.Edit(parcel, "locker 18")
	pushed("locker 18")
	wantIn(t, download(photo), "xsharp")
	gone("xblurred")
	all := history()
	wantIn(t, all, "(call) missed video call", `"sell the xbike): now?"]: go ahead`, `[1 voted "Pie" (`, "[edited; 👍 ", "[🙏 me]: sell")
	if strings.Contains(all, `voted "Soup"`) || strings.Contains(all, "😮") {
		t.Errorf("what was taken back is shown:\n%s", all)
	}
	wantIn(t, claude.Call("search_messages", watest.Args{"query": "ahead"}), "[re "+bike, "xbike")

	// A quote of what the archive lacks counts only from an admin, and goes with a deletion.
	w.Guest.Send("as agreed", waserver.QuoteAs("MADEUP", w.Owner, "xforged"))
	wantMeta(t, claude.Next(), map[string]string{"reply_to_id": "MADEUP", "reply_to_text": ""})
	lost := upload("xscan")
	lost.ImageMessage.Caption = new("xcontract")
	reply := w.Admin.SendProto(&waE2E.Message{ExtendedTextMessage: &waE2E.ExtendedTextMessage{
		Text: new("read this"), ContextInfo: &waE2E.ContextInfo{StanzaID: new("LOST"), Participant: new(w.Admin.LID.String()), QuotedMessage: lost},
	}})
	wantMeta(t, claude.Next(), map[string]string{"reply_to_text": "xcontract", "reply_to_unverified": "true"})
	wantIn(t, history(), "[re LOST unverified ", "(image) xcontract")
	wantIn(t, download(reply), "xscan")
	w.Admin.Revoke("LOST")
	gone("xscan", "xcontract", "xforged")

	unknown := func(words string) *waE2E.Message {
		return &waE2E.Message{QuestionResponseMessage: &waE2E.QuestionResponseMessage{Text: &words}}
	}
	id := w.Admin.SendProto(unknown("xunknown"))
	pushed("(unsupported)")
	w.Eventually("the original in the archive", func() bool { return strings.Contains(strings.Join(onDisk(w, "xunknown"), " "), "archive-") })
	w.Admin.Revoke(id)
	gone("xunknown")
	w.Server.ClearChat(w.Admin, time.Now())
	gone("xsharp", "xbike")
}
