package watest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"whatsapp-channel/internal/proc"
)

// These tests are of the harness, so the program in them is this executable,
// which can be told to misbehave.
func TestMain(m *testing.M) {
	if os.Getenv("WATEST_PUPPET") != "" {
		puppet()
		return
	}
	self, _ := os.Executable()
	os.Setenv("WATEST_BINARY", self)
	os.Exit(m.Run())
}

func puppet() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "ran", os.Args[1])
		_, _ = io.Copy(os.Stdout, os.Stdin)
		return
	}
	go func() {
		_ = proc.WaitParent(context.Background())
		os.Exit(0)
	}()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct {
			ID     json.RawMessage
			Params struct{ Arguments struct{ Print string } }
		}
		if json.Unmarshal(lines.Bytes(), &request) != nil || request.ID == nil {
			continue
		}
		if line := request.Params.Arguments.Print; line != "" {
			fmt.Println(line)
		}
		about := fmt.Sprint(proc.Ancestors()[0], os.Getpid(), os.Environ())
		result, _ := json.Marshal(Args{"content": []Args{{"type": "text", "text": about}}})
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
	}
}

func puppetWorld(t *testing.T) *World {
	t.Parallel()
	w := Start(t, Unpaired())
	w.Setenv("WATEST_PUPPET", "1")
	return w
}

// A witness is a TB that keeps failures to itself.
type witness struct {
	*testing.T
	mu       sync.Mutex
	failures []string
}

func (w *witness) Errorf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

func (w *witness) Fatalf(format string, args ...any) { w.Errorf(format, args...) }

func (w *witness) want(texts ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	contains(w.T, strings.Join(w.failures, "\n"), texts...)
	w.failures = nil
}

func contains(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("no %q in %q", text, got)
		}
	}
}

func push(params string) Args {
	return Args{"print": `{"jsonrpc":"2.0","method":"notifications/claude/channel","params":` + params + `}`}
}

func TestSessionLooksLikeClaudeCode(t *testing.T) {
	w := puppetWorld(t)
	w.Setenv("HTTPS_PROXY", "overridden")
	claude := w.Session(t, Project("shop"))
	contains(t, claude.Call("any", nil), "server:whatsapp]", fmt.Sprint(claude.Pid()), "CLAUDE_PROJECT_DIR="+claude.Project, w.Server.Env()[0])
	contains(t, w.Session(t, Headless()).Call("any", nil), "-p hello]", "ENTRYPOINT=sdk-cli")
	if about := w.Session(t, Client("codex")).Call("any", nil); strings.Contains(about, "CLAUDE") || strings.Contains(about, "server:whatsapp") {
		t.Errorf("another client looks like Claude Code: %s", about)
	}
	contains(t, claude.Hook("Stop", Args{"stop_hook_active": true}), claude.ID, `"hook_event_name":"Stop"`, `"stop_hook_active":true`)
	contains(t, w.Spawn("status").WaitFor("ran"), "ran status")
}

func TestEventsAreConsumedInOrder(t *testing.T) {
	claude := puppetWorld(t).Session(t)
	for _, text := range []string{"one", "two", "three"} {
		claude.Call("any", push(`{"content":"`+text+`","meta":{"chat_id":"1"}}`))
	}
	if got := []string{claude.WaitFor("two").Meta["chat_id"], claude.Next().Content}; !slices.Equal(got, []string{"1", "three"}) {
		t.Errorf("got %q", got)
	}
}

func TestSessionFailsOnWhatClaudeCodeCannotTake(t *testing.T) {
	w, seen := puppetWorld(t), &witness{T: t}
	claude := w.Session(seen)
	claude.Call("any", Args{"print": "a stray line"})
	seen.want("not JSON-RPC")
	claude.Call("any", push(`{"content":"x","meta":{"group":true}}`))
	seen.want(`meta "group"`)
	claude.Call("any", Args{"print": `{"jsonrpc":"2.0","method":"notifications/claude/channel/permission","params":{"request_id":"abcde","behavior":"deny"}}`})
	claude.WantVerdict("abcde", "allow")
	seen.want("is deny, want allow")

	claude.Call("any", push(`{"content":"something else"}`))
	check(t, os.WriteFile(w.Dir.Log(), []byte("the last line of the log"), 0o600))
	w.Patience = time.Millisecond
	claude.WaitFor("never sent")
	w.Patience = patience
	seen.want("never sent", "something else", "the last line of the log")
}

func TestWaysToEnd(t *testing.T) {
	w := puppetWorld(t)
	if exit := w.Session(t).Close(); exit != 0 {
		t.Errorf("exit code %d at the end of input", exit)
	}
	killed, orphan := w.Session(t), w.Session(t)
	killed.Kill()
	if _, isError := killed.Try("any", nil); !isError || proc.Alive(killed.Pid()) {
		t.Error("the program survived Kill")
	}
	orphan.KillParent()
	orphan.Wait()
}
