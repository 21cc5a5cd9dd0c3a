package media

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// plant makes a sparse file of this size and age.
func plant(t testing.TB, path string, size int64, age time.Duration) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, nil, 0o600))
	must(t, os.Truncate(path, size))
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

func wantFiles(t *testing.T, folder string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(folder)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		t.Errorf("%s holds %q, want %q", filepath.Base(folder), got, want)
	}
}

func wantPrivate(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		t.Errorf("%s has mode %v", path, info.Mode())
	}
}

func TestSpoolCopiesAndDescribes(t *testing.T) {
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	_, err := w.Create("a.txt")
	must(t, errors.Join(err, w.Close()))
	opus := read(t, "testdata/hello.ogg") // flite and opusenc; between one and two seconds
	const mp4 = "\x00\x00\x00\x18ftypmp42\x00\x00\x00\x00mp42isom"

	dir := config.Dir(t.TempDir())
	for _, c := range []struct {
		name, content string
		kind          chat.Kind
		mime          string
		seconds       int
	}{
		{"résumé.pdf", "%PDF-1.7\n", chat.Document, "application/pdf", 0},
		{"not-really.txt", "%PDF-1.7\n", chat.Document, "application/pdf", 0},
		{"not-really.png", "words", chat.Document, "text/plain", 0},
		{"NOTES.MD", "<div>notes</div>", chat.Document, "text/markdown", 0},
		{"App.tsx", "<div>hello</div>\n", chat.Document, "text/plain", 0},
		{"query.sql", "-- a, b\nselect a, b\n", chat.Document, "text/plain", 0},
		{"letter.rtf", `{\rtf1 hello}`, chat.Document, "text/rtf", 0},
		{"a.zip", zipped.String(), chat.Document, "application/zip", 0},
		{"a.xlsx", zipped.String(), chat.Document, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", 0},
		{"a.gif", "GIF89a\x01\x00\x01\x00", chat.Document, "image/gif", 0},
		{"blob", "\x00\x01\x02\x03\xfe", chat.Document, "application/octet-stream", 0},
		{"a.mp4", mp4, chat.Video, "video/mp4", 0},
		{"a.m4a", mp4, chat.Audio, "audio/mp4", 0},
		{"tagged", "\x00\x00\x00\x18ftypM4A \x00\x00\x00\x00mp42isom", chat.Audio, "audio/mp4", 0},
		{"a.mp3", "ID3\x03\x00\x00\x00\x00\x00\x00" + strings.Repeat("\xff\xfb\x90\x00"+strings.Repeat("\x00", 413), 4), chat.Audio, "audio/mpeg", 0},
		{"a.aac", "\xff\xf1\x50\x80\x00\x1f\xfc", chat.Audio, "audio/aac", 0},
		{"note.opus", opus, chat.Voice, "audio/ogg; codecs=opus", 2},
		{"cut.ogg", opus[:len(opus)-3], chat.Document, "audio/ogg", 0},
	} {
		kind, file, err := Spool(dir, strings.NewReader(c.content), filepath.Join("private", c.name))
		must(t, err)
		if kind != c.kind || file.MIME != c.mime || file.Seconds != c.seconds || file.Name != c.name || file.Size != int64(len(c.content)) {
			t.Errorf("%s: got %s %+v", c.name, kind, file)
		}
		if filepath.Dir(file.Path) != dir.Spool() || read(t, file.Path) != c.content {
			t.Errorf("%s: %s is no copy in the spool", c.name, file.Path)
		}
		wantPrivate(t, file.Path)
	}
}

func TestSpoolRefusesAndLeavesNothing(t *testing.T) {
	dir := config.Dir(t.TempDir())
	plant(t, dir.Join("huge"), MaxSend+1, 0)
	huge, err := os.Open(dir.Join("huge"))
	must(t, err)
	defer huge.Close()
	_, _, err = Spool(dir, huge, "huge")
	if at, _ := huge.Seek(0, io.SeekCurrent); !chat.Invalid.Is(err) || at != 0 {
		t.Errorf("huge file: %v after %d bytes", err, at)
	}
	if _, _, err := spool(dir, strings.NewReader("12345"), "stream", 4); !chat.Invalid.Is(err) {
		t.Errorf("long stream: %v", err)
	}
	if _, _, err := Spool(dir, strings.NewReader(""), "empty"); !chat.Invalid.Is(err) {
		t.Errorf("empty file: %v", err)
	}
	if _, _, err := Spool(dir, iotest.TimeoutReader(strings.NewReader("12345")), "broken"); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("broken reader: %v", err)
	}
	wantFiles(t, dir.Spool())
}

func TestSweepSpool(t *testing.T) {
	dir := config.Dir(t.TempDir())
	must(t, SweepSpool(dir, nil))
	plant(t, dir.Join("spool", "fresh"), 1, 9*time.Minute)
	plant(t, dir.Join("spool", "queued"), 1, time.Hour)
	plant(t, dir.Join("spool", "sent"), 1, 11*time.Minute)
	must(t, SweepSpool(dir, map[string]bool{dir.Join("spool", "queued"): true}))
	wantFiles(t, dir.Spool(), "fresh", "queued")
}
