package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// wantHeard has a phone write, and checks that this is the very next event. It
// is then answered, so that it leaves nothing open.
func wantHeard(t *testing.T, claude *watest.Session, from *watest.Phone, role, text string, opts ...waserver.Option) watest.Event {
	t.Helper()
	from.Send(text, opts...)
	e := wantNext(t, claude, text)
	wantMeta(t, e, map[string]string{"role": role})
	claude.Call("react", watest.Args{"chat_id": e.Meta["chat_id"], "message_id": e.Meta["message_id"], "emoji": "👀"})
	return e
}

func TestStrangersAndBroadcastsGetNowhere(t *testing.T) {
	w := start(t, watest.History(func(w *watest.World) []waserver.Past {
		return []waserver.Past{{From: w.Admin, Text: "an old order", Unread: true}}
	}))
	var strangers []*watest.Phone
	for i := range 6 {
		strangers = append(strangers, w.NewPhone(fmt.Sprint(15555550150+i), "Admin"))
		strangers[i].Send("in the backlog")
	}
	claude := w.Session(t)
	w.WaitOnline()
	for _, stranger := range strangers {
		stranger.Send("/status")
	}
	w.Admin.PostStatus("a status")
	if _, err := w.Server.PostNewsletter("news"); err != nil {
		t.Fatal(err)
	}
	w.Owner.Send("delete it", waserver.To(w.Guest))
	w.Owner.Send("a note to self")
	w.Admin.Send("@claude in a closed group", waserver.To(w.Server.NewGroup("Closed", w.Admin, w.Owner)))
	twin := w.NewPhone("15555550160", "Admin", waserver.WithLID(watest.AdminNumber))
	twin.Send("same digits, but a hidden id", waserver.HideNumber())

	// One person, however WhatsApp addresses them.
	for i, how := range []waserver.Option{waserver.FromDevice(7), waserver.ByNumber(), waserver.HideNumber()} {
		wantMeta(t, wantHeard(t, claude, w.Admin, "admin", fmt.Sprint("me again ", i), how), map[string]string{
			"chat_id": watest.AdminNumber + "@s.whatsapp.net", "user": watest.AdminNumber,
		})
	}
	for _, to := range []string{strangers[0].Number, "status@broadcast", waserver.Newsletter.String(), twin.LID.String(), "me"} {
		wantError(t, claude, "NOT_ALLOWED", "reply", watest.Args{"chat_id": to, "text": "hello"})
	}
	for _, phone := range append(strangers, twin, w.Guest) {
		phone.WantNothing()
	}
	reasons := []string{"+15555550150 is not in allowFrom", "behind this hidden id", "allowGroups is off", "own chat is off"}
	wantIn(t, w.MustRun("log"), append(reasons, "the account wrote it to someone else", "op=reply")...)
	wantIn(t, w.MustRun("access", "show"), append(reasons, "Closed")...)
	claude.Close()
	for _, signal := range w.Owner.Signals() {
		if signal.Kind == waserver.Available {
			t.Error("it announced itself as available, which silences the phone")
		}
	}
}

func TestNoMistakeOpensTheGate(t *testing.T) {
	w := start(t, watest.NoAccess())
	claude := w.Session(t)
	for _, file := range []string{"", `{}`, `{"allowFrom": []}`, `{"allowFrom": ["nonsense", ""], "selfChat": true}`, `{"allowFrom": [], "allowGroups": true}`} {
		if file != "" {
			w.SetAccess(file)
		}
		w.Stranger.Send("let me in")
		w.Owner.Send("delete it", waserver.To(w.Guest))
		claude.Reply(wantHeard(t, claude, w.Owner, "admin", "@claude only me, with "+file), "only you")
		wantError(t, claude, "NOT_ALLOWED", "reply", watest.Args{"chat_id": watest.StrangerNumber, "text": "hello"})
		if strings.Contains(file, "nonsense") {
			wantIn(t, claude.Call("get_status", nil), `"nonsense" is not a phone number`)
		}
	}

	w.SetAccess("\ufeff{\r\n\"allowFrom\": [" + watest.AdminNumber + ", \"\u202a+1 (555) 555\u20110102\u202c\"],\r\n\"admin\": []}")
	wantHeard(t, claude, w.Admin, "guest", "a typo promotes nobody")
	wantHeard(t, claude, w.Guest, "guest", "pasted from contacts")
	wantIn(t, claude.Call("get_status", nil), `"admin"`, "admins")

	for file, cause := range map[string]string{"{\n\"allowFrom\": [\"*\" 1]}": "line 2", `{"paused": true,` + watest.DefaultAccess[1:]: "paused"} {
		w.SetAccess(file)
		w.Stranger.Send("now?")
		w.Admin.Send("held for " + cause)
		w.WaitAcked()
		wantIn(t, claude.Call("get_status", nil), "Stopped", cause, "1 waiting for Claude")
		wantIn(t, wantError(t, claude, "UNAVAILABLE", "reply", watest.Args{"chat_id": watest.AdminNumber, "text": "hello"}), cause)
		if kept, _ := os.ReadFile(w.Dir.Access()); string(kept) != file || len(claude.Unread()) > 0 {
			t.Errorf("the file is now %s, and the events are %v", kept, claude.Unread())
		}
		w.SetAccess(watest.DefaultAccess)
		claude.Reply(wantNext(t, claude, "held for "+cause), "thanks")
	}
	wantIn(t, w.Log(), "access.json cannot be used, and no earlier valid one admitted +"+watest.StrangerNumber)
	w.Stranger.WantNothing()

	w.SetAccess(`{"allowFrom": ["*"]}`)
	wantHeard(t, claude, w.Stranger, "guest", "anyone is a guest")
}

func TestWhatsAppSettlesSpellings(t *testing.T) {
	w := start(t)
	brazil := w.NewPhone("553155550001", "Bia", waserver.AlsoSpelled("5531955550001"))
	mexico := w.NewPhone("5215555550001", "Memo", waserver.AlsoSpelled("525555550001"))
	listed := w.NewPhone("5531955550002", "Listed")
	other := w.NewPhone("553155550002", "Other", waserver.AlsoSpelled("5531955550002"))
	w.SetAccess(`{"allowFrom": ["+55 31 95555-0001", "+52 55 5555 0001", "+55 31 95555-0002", "+1 555 555 0199"]}`)
	claude := w.Session(t)
	other.Send("a separate account")
	for _, phone := range []*watest.Phone{brazil, mexico, listed} {
		wantMeta(t, wantHeard(t, claude, phone, "admin", "from "+phone.Name), map[string]string{"user": phone.Number})
	}
	claude.Call("reply", watest.Args{"chat_id": "+55 31 95555-0001", "text": "olá"})
	brazil.WaitFor("olá")
	wantIn(t, w.MustRun("read", "+55 31 95555-0001"), "from Bia", "olá")
	wantIn(t, claude.Call("get_status", nil), "+15555550199 is not on WhatsApp")
	other.WantNothing()

	argentina := w.NewPhone("5491155550001", "Ana", waserver.AlsoSpelled("541155550001"))
	w.Server.FailLookups(true)
	w.MustRun("access", "allow", "+54", "11", "5555", "0001")
	w.WaitLog("cannot ask WhatsApp about the numbers")
	wantIn(t, claude.Call("get_status", nil), "such as +541155550001")
	argentina.Send("xfirst", waserver.HideNumber())
	argentina.Send("xsecond")
	w.Stranger.Send("xstranger", waserver.HideNumber())
	wantHeard(t, claude, brazil, "admin", "nobody waits for them")
	wantNotIn(t, claude.Call("search_messages", watest.Args{"query": "xstranger"}), watest.StrangerNumber, w.Stranger.LID.User)
	w.Stranger.Revoke(w.Stranger.Send("xdeleted", waserver.HideNumber()), waserver.HideNumber())
	w.WaitAcked()
	w.Eventually("what was deleted meanwhile to be in no file", func() bool { return len(onDisk(w, "xdeleted")) == 0 })
	if len(onDisk(w, "xsecond")) == 0 {
		t.Error("a message was acknowledged, and is not on disk")
	}
	w.Server.FailLookups(false)
	wantNext(t, claude, "xfirst")
	wantNext(t, claude, "xsecond")
	wantHeard(t, claude, brazil, "admin", "and no stranger got in")
	w.Eventually("the stranger's text to be in no file", func() bool { return len(onDisk(w, "xstranger")) == 0 })
	w.Stranger.WantNothing()
}

func TestGroups(t *testing.T) {
	w := start(t)
	team := w.Server.NewGroup("Team", w.Admin, w.Owner, w.Guest, w.Stranger)
	in := waserver.To(team)
	rights := func(more string) {
		w.SetAccess(fmt.Sprintf(`{"allowGroups": true, "allowedGroups": [%q], "trustedChats": [%[1]q], %s %s`, team.JID, more, watest.DefaultAccess[1:]))
	}
	rights("")
	claude := w.Session(t)
	wantMeta(t, wantHeard(t, claude, w.Stranger, "guest", "any member", in), map[string]string{
		"chat_id": team.JID.String(), "group": "true", "group_name": "Team", "user": watest.StrangerNumber,
	})

	rights(`"requireAllowFromInGroups": true, "requireMention": true,`)
	w.Stranger.Send("@claude not listed", in)
	w.Owner.Send("@claude the account itself", in)
	w.Admin.Send("for someone else", in, waserver.Mention(w.Guest.LID))
	w.Admin.Send("ask @claude later", in)
	wantHeard(t, claude, w.Admin, "admin", "by number", in, waserver.Mention(w.Owner.PN))
	wantHeard(t, claude, w.Guest, "guest", "by hidden id", in, waserver.Mention(w.Owner.LID))
	claude.Reply(wantHeard(t, claude, w.Admin, "admin", "@Claude by name", in), "here I am")
	answer := w.Guest.WaitFor("here I am").ID
	chatter := w.Admin.Send("chatter", in)
	w.Guest.Send("a quote that claims to be of Claude", in, waserver.QuoteAs(chatter, w.Owner, "here I am"))
	wantHeard(t, claude, w.Guest, "guest", "by reply", in, waserver.Quote(answer))

	// On a personal number, a mention of the account is for its owner.
	rights(`"selfChat": true,`)
	w.Guest.Send("coming tonight?", in, waserver.Mention(w.Owner.LID))
	w.Owner.Send("yes I am", in)
	wantHeard(t, claude, w.Owner, "admin", "@claude book a table", in)
}
