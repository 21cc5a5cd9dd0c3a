package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
	"whatsapp-channel/store"
)

func plantFile(t *testing.T, content []byte, path ...string) string {
	t.Helper()
	full := filepath.Join(path...)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(full), 0o700), os.WriteFile(full, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	return full
}

// sentAgo puts an earlier reply to the admin in the archive, and returns its id.
func sentAgo(t *testing.T, w *watest.World, age time.Duration) string {
	t.Helper()
	db, err := store.Open(w.Dir.Archive(watest.OwnerNumber))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	m := chat.Message{
		ID: "OLD" + age.String(), Time: time.Now().Add(-age), FromMe: true, Ours: true, Kind: chat.Text, Text: "earlier",
		Chat: chat.AddressOf(watest.AdminNumber + "@s.whatsapp.net"), Sender: chat.AddressOf(watest.OwnerNumber + "@s.whatsapp.net"),
	}
	if err := db.Update(func(tx *store.Tx) error { _, _, err := tx.Add(m); return err }); err != nil {
		t.Fatal(err)
	}
	return m.ID
}

func TestReplyFormatsSplitsAndEdits(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	say := func(text string) string {
		return claude.Call("reply", watest.Args{"chat_id": watest.AdminNumber, "text": text})
	}
	for markdown, want := range map[string]string{
		"# Done\n\n**bold**, *slanted*, ~~gone~~":     "*Done*\n\n*bold*, _slanted_, ~gone~",
		"see __init__.py, *.go and `a**b**`":          "see __init__.py, *.go and `a**b**`",
		"```go\nx := **p // _a_\n```":                 "```\nx := **p // _a_\n```",
		"* [docs](https://example.com/a_b_c)\n* more": "- docs (https://example.com/a_b_c)\n- more",
	} {
		say(markdown)
		wantEqual(t, w.Admin.Next().Text, want)
	}
	say("| test | time |\n|---|---|\n| unit | 2 s |")
	wantIn(t, w.Admin.Next().Text, "unit", "2 s")

	const family = "👨‍👩‍👧"
	result := say("```\n" + strings.Repeat("x := "+family+"\n", 900) + "```")
	families := 0
	parts := strings.Count(result, ",") + 1
	for i := range parts {
		part := w.Admin.Next().Text
		wantIn(t, part, fmt.Sprintf("(%d/%d)\n```", i+1, parts))
		if families += strings.Count(part, family); utf8.RuneCountInString(part) > 4000 || strings.Count(part, "```") != 2 {
			t.Errorf("a part of %d characters with a broken fence", utf8.RuneCountInString(part))
		}
	}
	wantEqual(t, families, 900)
	long := strings.Repeat("A **long** story. ", 2000)
	say(long)
	wantIn(t, w.Admin.Next().Text, "A *long* story.", "reply.md")
	if _, whole := w.Admin.WaitFile(); string(whole) != long {
		t.Errorf("the document has %d bytes of %d", len(whole), len(long))
	}

	theirs := w.Admin.Send("and?", waserver.Timer(24*time.Hour))
	claude.Reply(claude.WaitFor("and?"), "working")
	mine := w.Admin.WaitFor("working")
	wantEqual(t, mine.Timer, 24*time.Hour)
	on := func(id, key, value string) watest.Args {
		return watest.Args{"chat_id": watest.AdminNumber, "message_id": id, key: value}
	}
	wantIn(t, claude.Call("edit_message", on(mine.ID, "text", "**done**")), mine.ID)
	wantEqual(t, w.Admin.WaitFor("*done*").EditOf, mine.ID)
	wantError(t, claude, "NOT_ALLOWED", "edit_message", on(theirs, "text", "words in their mouth"))
	wantError(t, claude, "INVALID", "edit_message", on(sentAgo(t, w, 16*time.Minute), "text", "too late"))
	claude.Call("edit_message", on(sentAgo(t, w, 14*time.Minute), "text", "just in time"))
	w.Admin.WaitFor("just in time")
	wantError(t, claude, "NOT_FOUND", "react", on("NOSUCH", "emoji", "👍"))
	for _, wrong := range []string{"ok", "é", "👍👍", ":+1:"} {
		wantError(t, claude, "INVALID", "react", on(theirs, "emoji", wrong))
	}
	for _, emoji := range []string{"❤️", "1️⃣", "🇧🇷", family} {
		claude.Call("react", on(theirs, "emoji", emoji))
		wantEqual(t, w.Admin.WaitReaction(theirs), emoji)
	}
	wantError(t, claude, "INVALID", "reply", watest.Args{"chat_id": watest.AdminNumber, "text": " \n"})
	record := claude.Call("fetch_messages", watest.Args{"chat_id": watest.AdminNumber, "limit": 2})
	wantIn(t, record, theirs, "~Ada Admin [👨‍👩‍👧 me]: and?", mine.ID, "me (Claude) [edited]: *done*")
	wantIn(t, w.MustRun("log"), "msg=sent to=+"+watest.AdminNumber+" id="+mine.ID)
}

func TestFilesGoAsWhatTheyAre(t *testing.T) {
	w := start(t)
	claude := w.Session(t)
	speech, err := os.ReadFile("../internal/media/testdata/hello.ogg")
	if err != nil {
		t.Fatal(err)
	}
	docs := filepath.Join(w.Home, "docs")
	w.SetAccess(fmt.Sprintf(`{"fileRoots": [%q], %s`, docs, watest.DefaultAccess[1:]))
	plantFile(t, []byte("%PDF-1.7\n"), claude.Project, "résumé.pdf")
	claude.Call("reply", watest.Args{"chat_id": watest.AdminNumber, "text": "three files", "files": []string{
		"résumé.pdf", plantFile(t, picture(t), w.Temp, "shot.png"), plantFile(t, speech, docs, "hello.ogg"),
	}})
	w.Admin.WaitFor("three files")
	pdf, content := w.Admin.WaitFile()
	wantEqual(t, fmt.Sprintln(pdf.File.Kind, pdf.File.Name, pdf.File.MIME, string(content)), "document résumé.pdf application/pdf %PDF-1.7\n\n")
	photo, _ := w.Admin.WaitFile()
	if image := photo.Proto.GetImageMessage(); image.GetWidth() != 320 || len(image.GetJPEGThumbnail()) == 0 {
		t.Errorf("the photo is %v", photo.Proto)
	}
	voice, _ := w.Admin.WaitFile()
	wantEqual(t, voice.File.Kind, waserver.Voice)
	wantEqual(t, len(voice.Proto.GetAudioMessage().GetWaveform()), 64)
	wantEqual(t, photo.File.MIME, "image/jpeg")
}

func TestFilesAndNamesCannotReachTheWrongPerson(t *testing.T) {
	w := start(t, watest.Before(func(w *watest.World) { w.Owner.SaveContact(w.Admin, "Priya Shah") }))
	claude := w.Session(t)
	to := func(who string, files ...string) watest.Args {
		return watest.Args{"chat_id": who, "text": "private", "files": files}
	}
	inside, outside := plantFile(t, []byte("a"), claude.Project, "a.txt"), plantFile(t, []byte("key"), w.Home, "id_rsa")
	if err := cmp.Or(os.Symlink(outside, filepath.Join(claude.Project, "out")), os.Symlink(w.Dir.Keys(), filepath.Join(claude.Project, "keys"))); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	for _, path := range []string{w.Dir.Keys(), w.Dir.Access(), "keys"} {
		wantError(t, claude, "NOT_ALLOWED", "reply", to(watest.AdminNumber, inside, path))
	}
	wantError(t, claude, "NOT_FOUND", "reply", to(watest.AdminNumber, "missing.txt"))
	wantError(t, claude, "INVALID", "reply", to(watest.AdminNumber, "."))
	upward, _ := filepath.Rel(claude.Project, outside)
	for _, args := range []watest.Args{
		to(watest.AdminNumber, outside), to(watest.AdminNumber, upward), to(watest.AdminNumber, "out"), to(watest.GuestNumber, inside),
	} {
		call := claude.Go("reply", args)
		w.Admin.Send("no " + codeIn(t, w.Admin.WaitFor(`Reply "yes `).Text))
		if text, _ := call.Wait(); !strings.HasPrefix(text, "NOT_APPROVED") {
			t.Errorf("%v gave %s", args, text)
		}
	}
	wantEqual(t, w.Server.Stats().Uploads, 0)
	w.Guest.WantNothing()

	namesake := w.NewPhone("15555550166", "Priya")
	w.MustRun("access", "allow", namesake.Number)
	wantHeard(t, claude, namesake, "guest", "call me Priya")
	for _, guess := range []string{"Priya", "Shah"} {
		wantIn(t, wantError(t, claude, "AMBIGUOUS", "reply", to(guess)), watest.AdminNumber)
	}
	claude.Call("reply", to("priya shah"))
	w.Admin.WaitMatch("the reply", func(m waserver.Message) bool { return m.Text == "private" })
}
