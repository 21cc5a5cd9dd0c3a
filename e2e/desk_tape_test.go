//go:build unix

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
)

var record = flag.Bool("record", false, "rewrite the hub's recordings of the real claude's hooks")

// A tape is what has happened in a scene so far. The hub's tests replay it.
type tape struct {
	steps     []tapeStep
	told      []string
	hooksSeen int
}

// A tapeStep is one line of a recording.
type tapeStep struct {
	Phone      string          `json:"phone,omitempty"`
	ID         string          `json:"id,omitempty"`
	Hook       *tapedHook      `json:"hook,omitempty"`
	Transcript json.RawMessage `json:"transcript,omitempty"`
	Told       []string        `json:"told,omitempty"`
}

// A tapedHook has the fields that the program reads.
type tapedHook struct {
	claudecode.Hook
	Prompt string `json:"prompt,omitempty"`
}

// tapeHooks adds the hooks since its last call. A Notification depends on timing.
func (s *deskScene) tapeHooks() {
	for _, event := range s.Hooks()[s.tape.hooksSeen:] {
		s.tape.hooksSeen++
		if !slices.Contains(claudecode.HookEvents, event.Event) || event.Event == "Notification" {
			continue
		}
		hook := parsed[tapedHook](s.t, event.JSON)
		if head, _, found := strings.Cut(hook.Prompt, "</task-id>"); found {
			hook.Prompt = head + "</task-id>"
		}
		hook.Folder = ""
		if hook.Transcript != "" {
			hook.Transcript = "transcript.jsonl"
		}
		s.tape.steps = append(s.tape.steps, tapeStep{Hook: &hook})
	}
}

// play runs a story, and compares what Claude Code did with the recording of that name.
func (s *deskScene) play(name string, story func()) {
	s.t.Helper()
	s.t.Log("scene:", name)
	s.tape = tape{hooksSeen: len(s.Hooks())}
	story()
	s.tapeHooks()
	got := normalised(append(s.tape.steps, tapeStep{Told: s.tape.told}))
	s.wantSettled()

	path := filepath.Join("..", "internal", "hub", "testdata", name+".jsonl")
	if *record {
		s.must(os.WriteFile(path, []byte(got), 0o600))
	} else if want := textOf(path); got != want {
		s.t.Errorf("Claude Code's hooks differ from %s. If it has changed, run this test with -record, and then the hub's tests.\ngot:\n%swant:\n%s", path, got, want)
	}
}

var (
	// varying finds what differs from run to run, by the name that replaces it.
	varying = map[string]*regexp.Regexp{
		"conversation": regexp.MustCompile(`"session_id":"([^"]+)"`),
		"prompt":       regexp.MustCompile(`"prompt_id":"([^"]+)"`),
		"call":         regexp.MustCompile(`"tool_use_id":"([^"]+)"`),
		"message":      regexp.MustCompile(`"phone":"[^"]*","id":"([^"]+)"`),
		"task":         regexp.MustCompile(`<task-id>([^<]+)<`),
	}
	unreadAttributes = regexp.MustCompile(` (chat_id|delayed_s|from|role|ts|user|user_name)=\\"[^"]*"`)
)

func normalised(steps []tapeStep) string {
	var lines strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&lines, "%s\n", config.Encode(step))
	}
	text := unreadAttributes.ReplaceAllString(lines.String(), "")
	for name, pattern := range varying {
		count := 0
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			if strings.Contains(text, match[1]) {
				count++
				text = strings.ReplaceAll(text, match[1], fmt.Sprint(name, "-", count))
			}
		}
	}
	return text
}
