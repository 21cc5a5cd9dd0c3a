//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestReadingFromAnotherComputer(t *testing.T) {
	w := start(t)
	p := servePublic(t, w)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	laptop := filepath.Join(w.Home, "laptop")
	tokens := filepath.Join(laptop, "login.json")
	there := func(args ...string) *watest.Process { return w.Spawn(append(args, "--state-dir", laptop)...) }
	expire := func() {
		must(os.WriteFile(tokens, regexp.MustCompile(`"expiry":"\d{4}`).ReplaceAll([]byte(textOf(tokens)), []byte(`"expiry":"2001`)), 0o600))
	}
	wantIn(t, finish(t, there("chats", "--remote"), 1), "NOT_LINKED", "login URL")
	wantIn(t, finish(t, there("login", p.url+"/elsewhere"), 1), "more than a host")

	// With no browser, the code is typed.
	cmd := w.Command("login", p.url+"/mcp", "--state-dir", laptop)
	keys, err := cmd.StdinPipe()
	must(err)
	login := w.Launch(cmd)
	fmt.Fprintln(keys, "AAAA-AAAA")
	login.WaitFor("That code is wrong")
	fmt.Fprintln(keys, p.code("/connect"))
	wantIn(t, finish(t, login, 0), "Signed in")
	if info, err := os.Stat(tokens); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the tokens are not the user's alone: %v %v", info, err)
	}

	attached(t, w) // without one, a notice would come between two readings
	w.Guest.Send("invoice \x1b]0;title\a\x1b[2J\u009b31m\nsecond line")
	file := w.Guest.SendFile(waserver.File{Kind: waserver.Document, Name: "../notes.txt", Data: []byte("the notes")})
	w.WaitAcked()
	for _, args := range [][]string{
		{"read", watest.GuestNumber, "--limit", "2"}, {"read", watest.GuestNumber, "--all", "--json"}, {"export", watest.GuestNumber},
		{"search", "invoice"}, {"search", "nothing", "--json"}, {"contacts"}, {"chats", "Gus"},
	} {
		remote := finish(t, there(append(args, "--remote")...), 0)
		wantEqual(t, remote, finish(t, w.Spawn(args...), 0))
		wantNotIn(t, remote, "\x1b", "\a")
	}
	wantIn(t, finish(t, there("search", "invoice", "--remote"), 0), "Gus Guest", "second line")
	wantIn(t, finish(t, there("status", "--remote"), 0), watest.OwnerNumber)
	wantIn(t, finish(t, there("read", watest.StrangerNumber, "--remote", "--json"), 1), `"code":"NOT_ALLOWED"`)
	wantIn(t, finish(t, there("send", watest.GuestNumber, "hi", "--remote"), 1), "unknown flag")
	saved := strings.TrimSpace(finish(t, there("media", watest.GuestNumber, file, "--remote"), 0))
	wantEqual(t, filepath.Dir(saved), filepath.Join(laptop, "inbox"))
	wantText(t, saved, "the notes")

	// Commands that start together refresh between them, and the grant lives on.
	for range 2 {
		expire()
		before := textOf(tokens)
		for _, command := range []*watest.Process{there("chats", "--remote"), there("chats", "--remote"), there("chats", "--remote")} {
			finish(t, command, 0)
		}
		wantNotIn(t, textOf(tokens), regexp.MustCompile(`"refresh_token":"[^"]+`).FindString(before))
	}

	w.Admin.Send("/disconnect all")
	w.Eventually("the grant to end", func() bool { return !strings.Contains(w.MustRun("access", "show"), "Apps that are signed in") })
	wantIn(t, finish(t, there("chats", "--remote"), 1), "has ended", "login "+p.url)
	expire()
	wantIn(t, finish(t, there("chats", "--remote"), 1), "has ended")

	// In a browser, the page leads back to the command.
	login = there("login", p.url)
	login.WaitFor("Code:")
	back := p.consent(regexp.MustCompile(`http\S+`).FindString(login.Stderr()), p.code("/connect"))
	for _, visit := range [][2]string{{strings.Replace(back, "state=", "state=other", 1), "not found"}, {back, "close this page"}} {
		response, err := http.Get(visit[0])
		must(err)
		page, _ := io.ReadAll(response.Body)
		must(response.Body.Close())
		wantIn(t, string(page), visit[1])
	}
	finish(t, login, 0)
	finish(t, there("chats", "--remote"), 0)
	wantIn(t, finish(t, there("logout"), 0), "Signed out")
	wantGone(t, tokens)
	wantNotIn(t, w.MustRun("access", "show"), "Apps that are signed in")
}
