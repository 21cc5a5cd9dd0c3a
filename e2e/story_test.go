package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
)

// start gives a parallel test a linked program.
func start(t *testing.T, opts ...watest.Option) *watest.World {
	t.Helper()
	t.Parallel()
	return watest.Start(t, append(opts, watest.FewKeys())...)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func wantNotIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func wantGone(t *testing.T, path ...string) {
	t.Helper()
	if _, err := os.Lstat(filepath.Join(path...)); err == nil {
		t.Errorf("%s exists", filepath.Join(path...))
	}
}

// wantMeta checks an event's meta. An empty value means that the key is absent.
func wantMeta(t *testing.T, e watest.Event, want map[string]string) {
	t.Helper()
	for key, value := range want {
		if e.Meta[key] != value {
			t.Errorf("%s is %q, want %q, in %+v", key, e.Meta[key], value, e)
		}
	}
}

// wantNext checks the very next event, which shows that nothing came before it.
func wantNext(t *testing.T, claude *watest.Session, content string) watest.Event {
	t.Helper()
	e := claude.Next()
	if e.Content != content {
		t.Fatalf("the next event is %+v, want %q", e, content)
	}
	return e
}

// wantError calls a tool that must fail with this code, and returns its text.
func wantError(t *testing.T, claude *watest.Session, code, tool string, args watest.Args) string {
	t.Helper()
	text, failed := claude.Try(tool, args)
	if !failed || !strings.HasPrefix(text, code+": ") {
		t.Errorf("%s(%v) gave %q, want a failure with %s", tool, args, text, code)
	}
	return text
}

// codeIn returns the code of a prompt.
func codeIn(t *testing.T, prompt string) string {
	t.Helper()
	_, rest, ok := strings.Cut(prompt, `Reply "yes `)
	if !ok {
		t.Fatalf("not a prompt:\n%s", prompt)
	}
	return rest[:5]
}

func scanWith(t *testing.T, w *watest.World, phone *watest.Phone) {
	t.Helper()
	if err := phone.Scan(t.Context(), w.QR()); err != nil {
		t.Fatal(err)
	}
}

// finish waits for a command to end with this code, and returns all it printed.
func finish(t *testing.T, p *watest.Process, exit int) string {
	t.Helper()
	if got := p.Wait(); got != exit {
		t.Fatalf("exit %d, want %d:\n%s%s", got, exit, p.Stdout(), p.Stderr())
	}
	return p.Stdout() + p.Stderr()
}

func TestTheWholeJob(t *testing.T) {
	w := start(t)
	claude := w.Session(t, watest.Project("shop"))

	id := w.Admin.Send("are the tests green?")
	event := wantNext(t, claude, "are the tests green?")
	wantMeta(t, event, map[string]string{
		"chat_id": watest.AdminNumber + "@s.whatsapp.net", "message_id": id,
		"user": watest.AdminNumber, "from": watest.AdminNumber, "role": "admin", "redelivered": "",
	})

	claude.AskPermission("tbxkq", "Bash", `{"command":"go test ./..."}`)
	wantIn(t, w.Admin.WaitFor("🔐 Permission request [tbxkq]").Text, "shop", "Bash", "go test ./...", `Reply "yes tbxkq" or "no tbxkq"`)
	if tick := w.Admin.WaitReaction(w.Admin.Send("Yes TBXKQ")); tick != "✅" {
		t.Errorf("the answer got %q", tick)
	}
	claude.WantVerdict("tbxkq", "allow")

	wantIn(t, claude.Reply(event, "**All green.**"), "sent")
	w.Admin.WaitFor("*All green.*")
	if exit := claude.Close(); exit != 0 || len(claude.Unread()) > 0 {
		t.Errorf("exit %d, with further events %v", exit, claude.Unread())
	}
}
