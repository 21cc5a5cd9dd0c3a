package hub

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
)

// A recordedStep is one line of a file in testdata. The desk scenes in e2e write
// them from the real Claude Code, and fail when it no longer behaves so:
//
//	go test ./e2e -run TestDesk -record
type recordedStep struct {
	Phone, ID  string          // the admin's message
	Hook       json.RawMessage // a hook's input
	Transcript json.RawMessage // a line of the transcript
	Told       []string        // a part of each message that the phone has got
}

func TestRecordingsOfTheRealClaude(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/*.jsonl")
	if len(files) == 0 {
		t.Fatal("testdata has no recordings")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			play(t, func(sc *scene) {
				recording, err := os.ReadFile(file)
				sc.must(err)
				shop := sc.open("shop")
				shop.hook(Hook{Event: "SessionStart"})
				for line := range bytes.Lines(recording) {
					var step recordedStep
					sc.must(json.Unmarshal(line, &step))
					shop.replay(step)
				}
				shop.wantUnseen(0)
				shop.close()
				sc.pass(5 * time.Second)
				sc.open("shop").want()
				sc.wantTold(admin)
			})
		})
	}
}

func (c *client) replay(step recordedStep) {
	sc := c.sc
	sc.t.Helper()
	transcript := sc.dir.Join("transcript.jsonl")
	switch {
	case step.Phone != "":
		sc.write(admin, step.Phone, func(m *chat.Message) { m.ID = step.ID })
		c.read()
	case step.Transcript != nil:
		sc.must(os.WriteFile(transcript, step.Transcript, 0o600))
	case step.Hook != nil:
		hook, err := claudecode.ReadHook(bytes.NewReader(step.Hook), "")
		sc.must(err)
		hook.Transcript = transcript
		denied := c.hook(hook)
		if !denied && hook.Event == "PreToolUse" && strings.HasSuffix(hook.Tool, "__reply") {
			var input struct{ Text string }
			sc.must(json.Unmarshal(hook.Input, &input))
			c.reply(admin, "", input.Text)
		}
	default:
		sc.wantTold(admin, step.Told...)
	}
}
