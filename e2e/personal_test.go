//go:build unix

package e2e

import (
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

const dailyHint = "was not passed to Claude"

func TestAPersonalNumberStaysPersonal(t *testing.T) {
	w := afterSetup(t, onPersonalNumber, watest.History(func(w *watest.World) []waserver.Past {
		return []waserver.Past{{From: w.Guest, Text: "xanniversary"}, {From: w.Owner, Chat: w.Owner, Text: "xoldnote"}}
	}))
	wantIn(t, w.Owner.WaitFor("linked to your computer").Text, "@claude", "voice", "/listen")
	w.Owner.Send("todo: drop the xstaging tables", waserver.Ago(50*time.Minute))
	claude := w.Session(t)
	hint := w.Owner.WaitFor(dailyHint)
	wantIn(t, hint.Text, "@claude", "voice")
	w.Owner.Send("wifi password xwifi")
	w.Guest.Send("xdinner at eight?")
	w.Owner.Send("xgladly", waserver.To(w.Guest))

	poll := claude.Go("ask", watest.Args{"chat_id": "me", "question": "Which branch?", "options": []string{"main", "next"}})
	question := w.Owner.WaitFor("Which branch?")
	w.Owner.Send("buy xmilk")
	w.Owner.Vote(question.ID, []string{"next"})
	wantResult(t, poll, false, "next")
	w.Guest.WantNothing()
	wantHeard(t, claude, w.Guest, "guest", "@claude what time is it?")
	w.Guest.Send("xdarling")

	// An answer opens a window for what follows, but not for what was written before.
	w.Owner.Send("by quoting", waserver.Quote(hint.ID))
	asked := wantNext(t, claude, "by quoting")
	wantHeard(t, claude, w.Owner, "admin", "while it works")
	claude.Reply(asked, "Done")
	w.Owner.Send("xearlier", waserver.Ago(10*time.Minute))
	wantHeard(t, claude, w.Owner, "admin", "and a follow-up")
	w.Owner.Send("xlater", waserver.Ago(-16*time.Minute))
	wantHeard(t, claude, w.Owner, "admin", "@claude that is all")

	private := []string{"xanniversary", "xoldnote", "xstaging", "xwifi", "xdinner", "xgladly", "xmilk", "xdarling", "xearlier", "xlater"}
	wantNotIn(t, w.MustRun("read", "me")+w.MustRun("read", "+"+watest.GuestNumber), private...)
	w.Eventually("the private words to be in no file", func() bool { return len(onDisk(w, private...)) == 0 })
	wantEqual(t, strings.Count(allOn(t, w.Owner), dailyHint), 1)
}

func TestListenGivesClaudeAChat(t *testing.T) {
	w := afterSetup(t, onPersonalNumber)
	claude := attached(t, w)
	w.Guest.Send("/listen")
	w.Guest.Send("a guest cannot")
	w.Owner.Send("/listen")
	w.Owner.WaitFor("now goes to Claude")
	w.Owner.Send("no need to address")
	e := wantNext(t, claude, "no need to address")
	claude.Call("react", reactionTo(e, "👍"))
	w.Owner.Send("/listen off")
	w.Owner.WaitFor("only what begins with @claude")
	w.Owner.Send("private again", waserver.Ago(-16*time.Minute)) // past the time for follow-ups

	family := waserver.To(w.Server.NewGroup("Family", w.Owner, w.Stranger))
	w.Owner.Send("/listen", family)
	wantEqual(t, w.Owner.WaitFor("other people in it").Chat, w.Owner.LID)
	w.Owner.Send("@claude still closed", family)
	w.Stranger.WantNothing()

	shop := w.Server.NewGroup("Shop", w.Owner)
	in := waserver.To(shop)
	w.Owner.Send("/listen", in)
	wantEqual(t, w.Owner.WaitFor("now goes to Claude").Chat, shop.JID)
	w.Owner.Send("run the tests", in)
	e = wantNext(t, claude, "run the tests")
	claude.Hook("UserPromptSubmit", watest.Args{"prompt": channelTag(e)})
	for code, where := range map[string]waserver.Option{"abcde": in, "bcdef": waserver.To(w.Owner)} {
		wantEqual(t, askToRun(claude, w.Owner, code, "make test").Chat, shop.JID)
		w.Owner.Send("yes "+code, where)
		claude.WantVerdict(code, "allow")
	}
	claude.Hook("Stop", watest.Args{"last_assistant_message": "All pass"})
	wantEqual(t, w.Owner.WaitFor("All pass").Chat, shop.JID)
}

// ownGroup returns a group with the owner alone in it, and a turn that has begun there.
func ownGroup(w *watest.World, claude *watest.Session, name string) *waserver.Group {
	group := w.Server.NewGroup(name, w.Owner)
	w.Owner.Send("/listen", waserver.To(group))
	w.Owner.WaitFor("now goes to Claude")
	beginTurn(claude, w.Owner, "work on "+name, waserver.To(group))
	return group
}

func TestAGroupStopsBeingTheAdminsWhenSomeoneJoins(t *testing.T) {
	w := afterSetup(t, onPersonalNumber)
	claude := attached(t, w)

	announced := ownGroup(w, claude, "Announced")
	claude.Call("reply", watest.Args{"chat_id": announced.JID.String(), "text": "xbefore"})
	before := w.Owner.WaitFor("xbefore")
	prompt := askToRun(claude, w.Owner, "abcde", "cat xcommand")
	announced.Add(w.Stranger)
	for _, id := range []string{before.ID, prompt.ID} {
		if err := w.Stranger.AskFor(id, announced); err != nil {
			t.Fatal(err)
		}
	}
	w.Stranger.Send("yes abcde", waserver.To(announced))
	w.Owner.Send("no abcde")
	claude.WantVerdict("abcde", "deny")
	answerDraft(t, claude, w.Owner, "no", "reply", watest.Args{"chat_id": announced.JID.String(), "text": dotenv})
	claude.Hook("Stop", watest.Args{"last_assistant_message": dotenv})
	flush(claude, w.Stranger, waserver.To(announced))

	silent := ownGroup(w, claude, "Silent")
	claude.Call("reply", watest.Args{"chat_id": silent.JID.String(), "text": "xbefore"})
	before = w.Owner.WaitFor("xbefore")
	silent.AddSilently(w.Guest)
	if err := w.Guest.AskFor(before.ID, silent); err != nil {
		t.Fatal(err)
	}
	claude.Hook("Stop", watest.Args{"last_assistant_message": dotenv})
	silent.Add(w.Admin) // with this notice, the program hears of both
	flush(claude, w.Admin, waserver.To(silent))
	wantNotIn(t, allOn(t, w.Stranger)+allOn(t, w.Guest), "xbefore", "xcommand", "abcde", "xhunter2")
}
