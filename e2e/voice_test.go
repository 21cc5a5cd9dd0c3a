package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func voiceNote(t *testing.T, path string) waserver.File {
	t.Helper()
	ogg, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return waserver.File{Kind: waserver.Voice, Data: ogg, Seconds: 3}
}

func TestRealSpeechBecomesTheMessage(t *testing.T) {
	programs := map[string]string{}
	for _, name := range []string{"flite", "opusenc", "pocketsphinx_continuous"} {
		path, err := exec.LookPath(name)
		if programs[name] = path; err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("%v. Install flite, opus-tools, pocketsphinx and pocketsphinx-en-us", err)
		}
	}
	w := start(t)
	w.Patience = time.Minute // the engine needs seconds of a core that other tests share
	const said = "please run the tests and tell me if they pass"
	wav, ogg := filepath.Join(w.Home, "said.wav"), filepath.Join(w.Home, "said.ogg")
	for _, line := range [][]string{{"flite", "-voice", "slt", "-t", said, "-o", wav}, {"opusenc", "--bitrate", "24", wav, ogg}} {
		if output, err := exec.CommandContext(t.Context(), line[0], line[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", line, err, output)
		}
	}
	w.SetConfig(fmt.Sprintf(`{"transcribe": {"command": [%q, "-infile", "{wav}"]}}`, programs["pocketsphinx_continuous"]))
	claude := w.Session(t)
	id := w.Admin.SendFile(voiceNote(t, ogg))
	w.Admin.Send("and then deploy")
	wantMeta(t, wantNext(t, claude, said), map[string]string{"transcribed": "true", "message_id": id, "attachment_count": "1"})
	wantNext(t, claude, "and then deploy")
	wantIn(t, claude.Call("search_messages", watest.Args{"query": "tests pass"}), id)
}

func TestAVoiceNoteArrivesWhateverTheEngineDoes(t *testing.T) {
	w := start(t)
	answers := make(chan string, 4)
	engine := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		select {
		case answer := <-answers:
			fmt.Fprint(out, answer)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(engine.Close)
	claude := w.Session(t)
	note := voiceNote(t, filepath.Join("..", "internal", "voice", "testdata", "speech.ogg"))

	unheard := w.Admin.SendFile(note)
	wantIn(t, wantNext(t, claude, "(voice)").Meta["note"], "no speech engine")
	w.SetConfig(fmt.Sprintf(`{"transcribe": {"url": %q}}`, engine.URL))
	answers <- `{"error": "out of memory"}`
	failed := w.Admin.SendFile(note)
	wantIn(t, wantNext(t, claude, "(voice)").Meta["note"], "out of memory")
	w.Admin.SendFile(waserver.File{Kind: waserver.Voice, Data: []byte("not a recording")})
	wantIn(t, wantNext(t, claude, "(voice)").Meta["note"], "not Ogg/Opus")

	answers <- `{"text": "first words"}`
	wantIn(t, claude.Call("transcribe_voice_note", watest.Args{"chat_id": watest.AdminNumber, "message_id": unheard}), "first words")
	answers <- `{"text": "second words"}`
	wantIn(t, w.MustRun("transcribe", watest.AdminNumber, failed), "second words")

	// A slow engine holds up its own chat alone, and what it hears approves nothing.
	prompt := askToRun(claude, w.Admin, "abcde", "make")
	w.Admin.SendFile(note, waserver.Quote(prompt.ID))
	w.Admin.Send("after the note")
	w.Guest.Send("meanwhile")
	wantNext(t, claude, "meanwhile")
	answers <- `{"text": "yes abcde"}`
	wantNext(t, claude, "yes abcde")
	wantNext(t, claude, "after the note")
	wantVerdicts(t, claude, "[]")
}
