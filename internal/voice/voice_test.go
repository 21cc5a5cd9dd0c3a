package voice

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/config"
)

// The recording is the sentence through `flite -voice slt`, then `opusenc --bitrate 16`.
const (
	recording = "testdata/speech.ogg"
	sentence  = "please run the tests and tell me if they pass"
)

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			const advice = "%s is missing: apt-get install flite pocketsphinx pocketsphinx-en-us opus-tools"
			if os.Getenv("CI") == "true" {
				t.Fatalf(advice, program)
			}
			t.Skipf(advice, program)
		}
	}
}

func TestRealSpeech(t *testing.T) {
	need(t, "flite", "opusenc", "pocketsphinx_continuous")
	wav, fresh := filepath.Join(t.TempDir(), "a.wav"), filepath.Join(t.TempDir(), "a.ogg")
	for _, args := range [][]string{
		{"flite", "-voice", "slt", "-t", sentence, "-o", wav},
		{"opusenc", "--bitrate", "64", "--framesize", "60", wav, fresh}, // the codec's other mode
	} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", args[0], err, out)
		}
	}
	engine := config.Transcribe{Command: []string{"pocketsphinx_continuous", "-infile", "{wav}"}}
	for _, path := range []string{recording, fresh} {
		if got, err := Transcribe(t.Context(), engine, path); got != sentence {
			t.Errorf("%s: heard %q, %v", path, got, err)
		}
	}
}

// TestMain lets the test binary stand in for an engine.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "engine" {
		os.Exit(m.Run())
	}
	switch act := os.Args[2]; act {
	case "path":
		fmt.Println(os.Args[3])
	case "complain":
		fmt.Fprint(os.Stderr, strings.Repeat("loading\n", 5000), "error: failed to read the model\n")
	case "fail":
		fmt.Println("half a sentence")
		os.Exit(3)
	case "flood":
		for {
			fmt.Println(strings.Repeat("la ", 1000))
		}
	case "hang":
		time.Sleep(time.Minute)
	default:
		fmt.Println(act)
	}
}

func command(act string) config.Transcribe {
	return config.Transcribe{Command: []string{os.Args[0], "engine", act, "{wav}"}}
}

// check wants the transcript, or after "error: " a part of the error.
func check(t *testing.T, engine config.Transcribe, want string) {
	t.Helper()
	got, err := Transcribe(t.Context(), engine, recording)
	if reason, fails := strings.CutPrefix(want, "error: "); fails {
		if err == nil || got != "" || !strings.Contains(err.Error(), reason) || len(err.Error()) > 1000 {
			t.Errorf("got %q, %v; want an error with %q", got, err, reason)
		}
	} else if err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestCommand(t *testing.T) {
	check(t, command(" two\n lines; $HOME "), "two lines; $HOME")
	check(t, command(" [BLANK_AUDIO]"), "error: no words")
	check(t, command("complain"), "error: failed to read the model")
	check(t, command("fail"), "error: exit status 3")
	check(t, command("flood"), "error: over 256 KiB")
	check(t, config.Transcribe{Command: []string{filepath.Join(t.TempDir(), "absent"), "{wav}"}}, "error: absent")
	check(t, config.Transcribe{Command: []string{"whisper-cli"}}, `error: add {wav}`)
}

func TestNoEngine(t *testing.T) {
	if _, err := Transcribe(t.Context(), config.Transcribe{}, recording); !errors.Is(err, ErrNoEngine) {
		t.Errorf("got %v", err)
	}
}

func TestWAVIsRemoved(t *testing.T) {
	path, err := Transcribe(t.Context(), command("path"), recording)
	if _, gone := os.Stat(path); err != nil || !strings.HasSuffix(path, ".wav") || !os.IsNotExist(gone) {
		t.Errorf("%q: %v, %v", path, err, gone)
	}
}

func TestHungEngineEndsWithContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := Transcribe(ctx, command("hang"), recording); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestEndpointRequest(t *testing.T) {
	t.Setenv("SPEECH_KEY", "secret")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, _, err := r.FormFile("file")
		if err != nil {
			t.Error(err)
			return
		}
		wav, _ := io.ReadAll(file)
		if len(wav) < 2*sampleRate || string(wav[:wavHeaderSize]) != string(wavHeader((len(wav)-wavHeaderSize)/2)) || r.ContentLength < 0 {
			t.Errorf("bad upload: %d bytes of WAV, length %d", len(wav), r.ContentLength)
		}
		fmt.Fprintf(w, `{"text": "%s %s %s"}`, r.URL.RequestURI(), r.FormValue("model"), r.Header.Get("Authorization"))
	}))
	defer server.Close()
	for path, want := range map[string]string{
		"":                             "/v1/audio/transcriptions",
		"/openai/v1/":                  "/openai/v1/audio/transcriptions",
		"/v1/audio/transcriptions?v=1": "/v1/audio/transcriptions?v=1",
		"/inference":                   "/inference",
	} {
		check(t, config.Transcribe{URL: server.URL + path, Model: "small", APIKeyEnv: "SPEECH_KEY"}, want+" small Bearer secret")
	}
	check(t, config.Transcribe{URL: server.URL}, "/v1/audio/transcriptions whisper-1")
	check(t, config.Transcribe{URL: server.URL, APIKeyEnv: "UNSET_SPEECH_KEY"}, "error: is not set")
	check(t, config.Transcribe{URL: server.Listener.Addr().String()}, "error: must start with http")
}

func TestAKeyInTheURLStaysOutOfErrors(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	_, err := Transcribe(t.Context(), config.Transcribe{URL: server.URL + "/v1?api-key=secret"}, recording)
	if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), server.Listener.Addr().String()) {
		t.Errorf("got %v", err)
	}
}

func TestEndpointFailures(t *testing.T) {
	t.Setenv("SPEECH_KEY", "secret")
	for _, c := range []struct {
		status       int
		body, reason string
	}{
		{200, `{"error": "failed to read audio"}`, "failed to read audio"},
		{200, `{"text": " \n"}`, "heard no words"},
		{200, `<html>Sign in</html>`, "Sign in"},
		{200, ``, "no transcript"},
		{200, strings.Repeat(" ", maxOutput+1), "over 256 KiB"},
		{401, `{"error": {"message": "wrong key secret"}}`, "wrong key (the key)"},
		{302, ``, "302 Found"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		check(t, config.Transcribe{URL: server.URL, APIKeyEnv: "SPEECH_KEY"}, "error: "+c.reason)
		server.Close()
	}
}
