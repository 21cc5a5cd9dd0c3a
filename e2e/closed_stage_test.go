//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// The two ways to set up, each with one guest.
var (
	onPersonalNumber = []string{"--allow", "+" + watest.GuestNumber}
	onSecondNumber   = []string{"--number", "second", "--admin", "+" + watest.AdminNumber, "--allow", "+" + watest.GuestNumber}
)

// afterSetup returns a world with just the rights that setup --yes gives.
func afterSetup(t *testing.T, answers []string, opts ...watest.Option) *watest.World {
	t.Helper()
	w := start(t, append(opts, watest.Unpaired(), watest.NoAccess())...)
	setup := w.Spawn(append([]string{"setup", "--yes", "--no-open", "--client", "cursor"}, answers...)...)
	scanWith(t, w, w.Owner)
	finish(t, setup, 0)
	return w
}

// onBothNumbers tells a story twice. The admin is the phone that approves.
func onBothNumbers(t *testing.T, story func(t *testing.T, w *watest.World, admin *watest.Phone)) {
	t.Parallel()
	t.Run("personal", func(t *testing.T) {
		w := afterSetup(t, onPersonalNumber)
		story(t, w, w.Owner)
	})
	t.Run("second", func(t *testing.T) {
		w := afterSetup(t, onSecondNumber)
		story(t, w, w.Admin)
	})
}

// allowedGroup makes a group of the account and these people, and allows it.
func allowedGroup(w *watest.World, name string, people ...waserver.Person) *waserver.Group {
	group := w.Server.NewGroup(name, w.Owner, people...)
	w.WaitAcked()
	w.MustRun("access", "allow", group.JID.String())
	return group
}

// tell has a phone address Claude, and returns the push.
func tell(claude *watest.Session, from *watest.Phone, text string, opts ...waserver.Option) watest.Event {
	from.Send("@claude "+text, opts...)
	return claude.WaitFor(text)
}

// beginTurn is tell, and the hook with which Claude Code takes the push up.
func beginTurn(claude *watest.Session, from *watest.Phone, text string, opts ...waserver.Option) {
	e := tell(claude, from, text, opts...)
	claude.Hook("UserPromptSubmit", watest.Args{"prompt": channelTag(e)})
}

func reactionTo(e watest.Event, emoji string) watest.Args {
	return watest.Args{"chat_id": e.Meta["chat_id"], "message_id": e.Meta["message_id"], "emoji": emoji}
}

// flush returns once a phone has had all that was posted to a chat so far, since a
// chat's sends keep their order.
func flush(claude *watest.Session, phone *watest.Phone, opts ...waserver.Option) {
	e := tell(claude, phone, fmt.Sprint("anything else after ", len(phone.Received()), "?"), opts...)
	claude.Call("react", reactionTo(e, "👀"))
	phone.WaitReaction(e.Meta["message_id"])
}

// answerDraft makes a call, which must become a draft, and gives the admin's verdict.
// It returns the prompt.
func answerDraft(t *testing.T, claude *watest.Session, admin *watest.Phone, verdict, tool string, args watest.Args) string {
	t.Helper()
	call := claude.Go(tool, args)
	prompt, code := nextDraft(admin)
	admin.Send(verdict + " " + code)
	wantResult(t, call, verdict == "no")
	return prompt
}

func nextDraft(admin *watest.Phone) (prompt, code string) {
	const heading = "📝 Draft ["
	prompt = admin.WaitMatch("a draft", func(m waserver.Message) bool { return m.EditOf == "" && strings.Contains(m.Text, heading) }).Text
	_, rest, _ := strings.Cut(prompt, heading)
	code, _, _ = strings.Cut(rest, "]")
	return prompt, code
}

// contentOf returns every field of a message, and the content of its file.
func contentOf(t *testing.T, m waserver.Message) string {
	t.Helper()
	if m.File == nil {
		return m.Proto.String()
	}
	data, err := m.File.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return m.Proto.String() + string(data)
}

// allOn returns all that a phone has had.
func allOn(t *testing.T, phone *watest.Phone) string {
	t.Helper()
	var all []string
	for _, m := range phone.Received() {
		all = append(all, contentOf(t, m))
	}
	return strings.Join(all, "\n")
}

// recycle gives a phone's number to someone else, and returns their phone.
func recycle(old *watest.Phone) *watest.Phone {
	newcomer := *old
	newcomer.Phone = old.Reregister("Newcomer")
	return &newcomer
}
