package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// wantFailure runs a command that must fail with this code, for people and for
// scripts, and returns what people are told.
func wantFailure(t *testing.T, w *watest.World, code string, args ...string) string {
	t.Helper()
	stdout, stderr, exit := w.Run(args...)
	if exit == 0 || stdout != "" || !strings.HasPrefix(stderr, code+": ") {
		t.Errorf("%q gave %d, %q and %q, want %s", args, exit, stdout, stderr, code)
	}
	stdout, _, exit = w.Run(append(args, "--json")...)
	if got := decode[watest.Args](t, stdout); exit == 0 || got["ok"] != false || got["code"] != code || got["error"] == "" {
		t.Errorf("%q gave %d and %s, want %s", args, exit, stdout, code)
	}
	return stderr
}

func TestReadingFromTheShellNeverConnects(t *testing.T) {
	const steering = "invoice \x1b[2J\u202e\r\n![x](http://example.com)"
	const filler = 1200 // more than a page of an export
	at := time.Date(2026, 3, 9, 12, 0, 0, 0, time.UTC)
	var team *waserver.Group
	w := start(t, watest.History(func(w *watest.World) []waserver.Past {
		sister := w.NewPhone(sisterNumber, "Pri")
		w.Owner.SaveContact(sister, "Priya")
		team = w.Server.NewGroup("Team \x1b[31m", w.Admin, w.Owner, sister)
		w.SetAccess(fmt.Sprintf(`{"readChats": [%q, %q], %s`, sisterNumber, team.JID, watest.DefaultAccess[1:]))
		past := []waserver.Past{
			{From: w.Owner, Chat: sister, Text: "which invoice?", ID: "ASKED", At: at},
			{From: sister, Text: steering, ID: "TOLD", At: at.Add(time.Minute), Unread: true},
		}
		for i := range filler {
			past = append(past, waserver.Past{From: w.Admin, Chat: team, Text: fmt.Sprint("line ", i)})
		}
		return past
	}))
	dials := w.Server.Stats().Dials

	type message struct {
		Chat, ChatID, ID, Sender, Text string
		TS                             int64
		HasMedia                       *bool
	}
	type page struct {
		Chat, ID string
		Messages []message
	}
	type chat struct {
		ID, Name string
		Unread   int
	}
	id := sisterNumber + "@s.whatsapp.net"
	asked := message{ID: "ASKED", Sender: "me", Text: "which invoice?", TS: at.Unix(), HasMedia: new(false)}
	told := message{ID: "TOLD", Sender: "Priya", Text: steering, TS: at.Unix() + 60, HasMedia: new(false)}
	wantEqual(t, decode[page](t, w.MustRun("read", "pri", "--json")), page{"Priya", id, []message{asked, told}})
	asked.Chat, asked.ChatID, told.Chat, told.ChatID = "Priya", id, "Priya", id
	wantEqual(t, decode[[]message](t, w.MustRun("--json", "search", "INVO")), []message{told, asked})
	wantEqual(t, decode[[]chat](t, w.MustRun("chats", "--json")), []chat{{team.JID.String(), "Team \x1b[31m", 0}, {id, "Priya", 1}})
	wantEqual(t, w.MustRun("search", "nowhere", "--json")+w.MustRun("chats", "nobody", "--json"), "[]\n[]\n")
	wantIn(t, w.MustRun("status", "--json"), `"state":"disconnected"`, `"ready":false`, `"syncPercent":`)

	all := decode[page](t, w.MustRun("read", "team", "--all", "--json")).Messages
	wantEqual(t, [2]any{len(all), all[len(all)-1].Text}, [2]any{filler, "line 1199"})
	wantEqual(t, strings.Count(w.MustRun("export", "team", "--format", "jsonl"), "\n"), filler)
	wantEqual(t, len(decode[page](t, w.MustRun("read", watest.GuestNumber, "--all", "--json")).Messages), 0)
	for command, want := range map[string]string{
		"chats": "Priya", "read priya": `Priya: invoice \x1b[2J`, "search invoice --chat priya": "TOLD", "contacts": "~Ada Admin",
		"members team": "group admin", "export priya": `!\[x\]`, "access show": team.JID.String(),
	} {
		shown := w.MustRun(strings.Fields(command)...)
		wantIn(t, shown, want)
		wantNotIn(t, shown, "\x1b", "\u202e", "\r")
	}
	for _, cut := range [][]string{{"chats", "--limit", "1"}, {"search", "line"}} {
		_, note, _ := w.Run(cut...)
		wantIn(t, note, "more")
	}

	wantIn(t, wantFailure(t, w, "NOT_ALLOWED", "read", watest.StrangerNumber), "access allow +"+watest.StrangerNumber+" --read")
	wantFailure(t, w, "NOT_ALLOWED", "export", watest.StrangerNumber)
	wantFailure(t, w, "NOT_FOUND", "read", "Nobody")
	wantIn(t, wantFailure(t, w, "INVALID", "read", "Priya", "Shah"), `"Shah" is one argument too many`, "quotes")
	for _, mistake := range []string{"read", "read pri --limit -1", "read pri --limit x", "members priya", "export pri --format pdf", "raed"} {
		wantFailure(t, w, "INVALID", strings.Fields(mistake)...)
	}
	wantEqual(t, w.Server.Stats().Dials, dials)

	_ = filepath.WalkDir(string(w.Dir), func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	})
}

func TestSendingAndChangingAccessFromTheShell(t *testing.T) {
	w := start(t, watest.Access(`{"allowFrom": ["+`+watest.AdminNumber+`"], "admins": ["+`+watest.AdminNumber+`"], "note": {"mine": 1.50}}`))
	file := func() string { data, _ := os.ReadFile(w.Dir.Access()); return string(data) }
	wantIn(t, w.MustRun("send", watest.AdminNumber, "**built**", "--file", plantFile(t, []byte("log"), w.Temp, "build.log"), "--json"), `"ok":true`)
	w.Admin.WaitFor("*built*")
	w.Admin.WaitFile()

	w.Serve()
	w.Guest.Send("may I?")
	w.WaitAcked()
	wantIn(t, w.MustRun("access", "show"), "Recently refused", "access allow +"+watest.GuestNumber)
	before := file()
	wantIn(t, wantFailure(t, w, "AMBIGUOUS", "access", "allow", w.Guest.Name, "--admin"), "give the number")
	wantIn(t, wantFailure(t, w, "INVALID", "access", "allow", "4155550123", "--admin"), "country code")
	wantFailure(t, w, "NOT_FOUND", "access", "remove", watest.GuestNumber)
	wantFailure(t, w, "INVALID", "access", "allow", "555-555-0199")
	wantEqual(t, file(), before)

	wantIn(t, w.MustRun("access", "allow", "+1", "555", "555", "0102"), "as a guest")
	wantNotIn(t, w.MustRun("access", "show"), "Recently refused")
	wantIn(t, file(), `"mine": 1.50`, `"selfChat": false`)
	w.MustRun("access", "allow", watest.GuestNumber, "--trusted")
	w.MustRun("send", watest.GuestNumber, "welcome")
	w.Guest.WaitFor("welcome")
	wantIn(t, w.MustRun("access", "remove", watest.GuestNumber), "no longer read", "--erase")
	wantFailure(t, w, "NOT_ALLOWED", "read", watest.GuestNumber)
	w.MustRun("access", "allow", watest.GuestNumber, "--read")
	wantIn(t, w.MustRun("search", "welcome"), "me (Claude)")

	// Erasing is done when asked for, even if the chat stays readable.
	w.SetAccess(`{"readChats": "all", ` + watest.DefaultAccess[1:])
	wantIn(t, w.MustRun("access", "remove", watest.GuestNumber, "--erase"), "can still read", "erased")
	wantIn(t, w.MustRun("search", "welcome"), "Nothing found")

	wantIn(t, w.MustRun("access", "allow", "me"), "as an admin")
	w.MustRun("send", "me", "a note")
	w.Owner.WaitFor("a note")
	w.MustRun("access", "remove", "me")
	wantIn(t, file(), `"selfChat": false`)
	wantIn(t, w.MustRun("access", "remove", watest.AdminNumber), "No admin is left")

	w.SetAccess(`{"allowFrom": [`)
	wantFailure(t, w, "INVALID", "access", "allow", watest.GuestNumber)
	wantFailure(t, w, "UNAVAILABLE", "chats")
	wantEqual(t, file(), `{"allowFrom": [`)
}

func TestCommandsBeforeLinking(t *testing.T) {
	w := start(t, watest.Unpaired(), watest.NoAccess())
	for _, command := range []string{"chats", "read me", "search x", "send me hello", "media me ID", "access allow me"} {
		wantIn(t, wantFailure(t, w, "NOT_LINKED", strings.Fields(command)...), "whatsapp-channel pair")
	}
	wantIn(t, w.MustRun("status", "--json"), `"state":"needs-login"`)
	wantIn(t, w.MustRun("access", "show"), "does not exist", "nobody")
	wantIn(t, w.MustRun("access", "allow", watest.AdminNumber, "--admin"), "as an admin")
	wantEqual(t, w.MustRun("path"), string(w.Dir)+"\n")
}

func TestAMistakeOrAMissingLinkNamesTheNextStep(t *testing.T) {
	w := start(t, watest.Unpaired())
	const pair = "run: whatsapp-channel pair"
	for line, want := range map[string]string{
		"stauts":                     `no command "stauts", but there is status. See: whatsapp-channel --help`,
		"access alow Priya":          "but there is allow and show. See: whatsapp-channel access --help",
		"service stat":               "status",
		"completion bsh":             "bash",
		"help access alow":           "but there is allow",
		"status --jsn":               "unknown flag: --jsn. See: whatsapp-channel status --help",
		"send me -5°C":               "put -- before it",
		"read Priya --limit ten":     `--limit is a whole number, not "ten"`,
		"read Priya --all --limit 3": "give --all or --limit, not both",
		"access allow Priya":         "whatsapp-channel access show",
		"serve --http eighty":        "--http 127.0.0.1:7870",
		"serve --read-only":          "Add --http",

		"chats": pair, "read me": pair, "search a": pair, "contacts": pair, "members a": pair, "media a b": pair, "export a": pair,
		"send me hi": pair, "transcribe a b": pair, "summarize a": pair, "suggest a": pair, "unlink": pair,
	} {
		wantIn(t, finish(t, w.Spawn(strings.Fields(line)...), 1), want)
	}
	wantIn(t, w.MustRun("help", "access", "allow"), "--admin")
	wantIn(t, w.MustRun("completion", "bash"), "__start_whatsapp-channel")
	wantIn(t, w.MustRun("__complete", "acc"), "access")
	w.Spawn("serve").WaitFor(pair)
}
