package agent

import (
	"context"
	"encoding/json"
	"strings"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/turn"
)

// steps turns what a back end says of a turn into turn events.
type steps struct {
	to    supervisor
	tools map[string]string // the names of those that run, by the call's id
	text  string            // what the model has written since its last tool call
}

func newSteps(to supervisor) *steps { return &steps{to: to, tools: map[string]string{}} }

func (s *steps) wrote(text string) { s.text = strings.TrimSpace(s.text + "\n\n" + text) }

func (s *steps) toolStarted(ctx context.Context, id, tool string, input json.RawMessage) {
	if s.text != "" {
		s.to.report(ctx, turn.Event{Kind: turn.Wrote, Text: s.text})
	}
	s.tools[id], s.text = tool, ""
	s.to.report(ctx, claudecode.ToolEvent(turn.ToolStarted, id, tool, input))
}

func (s *steps) toolEnded(ctx context.Context, id string) {
	if tool, runs := s.tools[id]; runs {
		delete(s.tools, id)
		s.to.report(ctx, claudecode.ToolEvent(turn.ToolEnded, id, tool, nil))
	}
}
