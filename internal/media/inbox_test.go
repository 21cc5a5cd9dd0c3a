package media

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

func attachment(name, mime string) chat.Message {
	return chat.Message{ID: "../a/b", Kind: chat.Document, Media: &chat.Media{Name: name, MIME: mime}}
}

func writeHello(f *os.File) error {
	_, err := f.WriteString("hello")
	return err
}

func TestReceiveNamesSafely(t *testing.T) {
	dir := config.Dir(t.TempDir())
	for _, c := range []struct{ name, mime, want string }{
		{"résumé 2026.PDF", "", "résumé-2026-*.pdf"},
		{"../../x", "application/pdf", "x-*.pdf"},
		{`..\x.txt`, "", "x-*.txt"},
		{"..", "../../etc", "document-*.bin"},
		{"Invoice 12.03.2026", "application/pdf", "Invoice-12-03-2026-*.pdf"},
		{"backup.7z.001", "application/octet-stream", "backup-7z-*.001"},
		{"CON", "", "CON-*.bin"},
		{"NUL.a.tar.gz", "", "NUL-a-*.tar.gz"},
		{"CLAUDE.md", "", "CLAUDE-*.md"},
		{".mcp.json", "", "mcp-*.json"},
		{"--rf $(id) \"<b>'\n.sh", "", "rf-id-b-*.sh"},
		{"a\u202efdp\u3164.exe", "", "a-fdp-*.exe"},
		{"a.txt:stream", "text/plain", "a-txt-stream-*.txt"},
		{strings.Repeat("語", 300) + ".txt", "", strings.Repeat("語", 20) + "-*.txt"},
		{"", "image/jpeg", "document-*.jpg"},
		{"", "audio/ogg; codecs=opus", "document-*.ogg"},
	} {
		m := attachment(c.name, c.mime)
		name, err := Receive(dir, m, writeHello)
		must(t, err)
		if ok, _ := filepath.Match(strings.Replace(c.want, "*", "??????????", 1), name); !ok {
			t.Errorf("%q became %q, want %q", c.name, name, c.want)
		}
		m.Media.File = name
		path, ok := Path(dir, m)
		if !ok || filepath.Dir(path) != dir.Inbox() || read(t, path) != "hello" {
			t.Errorf("%q lies at %q", c.name, path)
		}
		wantPrivate(t, path)
		if again, _ := Receive(dir, m, writeHello); again != name {
			t.Errorf("%q has a second copy, %q", name, again)
		}
		m.ID += "2"
		if other, _ := Receive(dir, m, writeHello); other == name {
			t.Errorf("%q was given to two messages", name)
		}
	}
}

func FuzzInboxName(f *testing.F) {
	f.Add("../a b.tar.gz", "image/png")
	safe := regexp.MustCompile(`^[\pL\pN][\pL\pN\pM_-]*-[a-z2-7]{10}(\.tar)?\.[a-z0-9]+$`)
	f.Fuzz(func(t *testing.T, claimed, mime string) {
		if name := inboxName(attachment(claimed, mime)); !safe.MatchString(name) || len(name) > 100 {
			t.Fatalf("got %q", name)
		}
	})
}

func TestFailedDownloadLeavesNothing(t *testing.T) {
	dir, lost := config.Dir(t.TempDir()), errors.New("connection lost")
	if _, err := Receive(dir, chat.Message{}, func(f *os.File) error { return errors.Join(writeHello(f), lost) }); !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
	if _, err := Receive(dir, chat.Message{}, func(f *os.File) error { return f.Truncate(MaxDownload + 1) }); !chat.Invalid.Is(err) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, dir.Inbox())
}

func TestInboxDropsOldestButNeverTheNewFile(t *testing.T) {
	dir := config.Dir(t.TempDir())
	plant(t, dir.Join("inbox", ".partial-crashed"), 1, 2*time.Hour)
	plant(t, dir.Join("inbox", ".partial-running"), 1, time.Minute)
	// These lie in the future, so that the new file looks the oldest.
	plant(t, dir.Join("inbox", "a-newer"), maxInbox/2, -2*time.Hour)
	plant(t, dir.Join("inbox", "b-older"), maxInbox/2, -time.Hour)
	name, err := Receive(dir, attachment("new.txt", ""), writeHello)
	must(t, err)
	wantFiles(t, dir.Inbox(), ".partial-running", "a-newer", name)
}

func TestPathAndRemoveStayInTheInbox(t *testing.T) {
	dir := config.Dir(t.TempDir())
	plant(t, dir.Keys(), 1, 0)
	plant(t, dir.Join("inbox", "a.txt"), 1, 0)
	Remove(dir, "a.txt")
	for _, name := range []string{"", ".", "..", "../device.db", dir.Keys(), "a.txt"} {
		if path, ok := Path(dir, chat.Message{Media: &chat.Media{File: name}}); ok {
			t.Errorf("%q lies at %q", name, path)
		}
		Remove(dir, name)
	}
	wantFiles(t, string(dir), "device.db", "inbox")
	wantFiles(t, dir.Inbox())
}
