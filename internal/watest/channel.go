package watest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Claude Code drops any other key without a word.
var metaKey = regexp.MustCompile(`^\w+$`)

// An Event is a message pushed into the session.
type Event struct {
	Content string
	Meta    map[string]string
}

// A Verdict is an answer to a permission request.
type Verdict struct {
	Code     string `json:"request_id"`
	Behavior string `json:"behavior"`
}

func (s *Session) notified(f frame) error {
	switch f.Method {
	case "notifications/claude/channel":
		e, err := parseEvent(f.Params)
		if err != nil {
			return err
		}
		s.watch.update(func() { s.events = append(s.events, e) })
	case "notifications/claude/channel/permission":
		var v Verdict
		if err := json.Unmarshal(f.Params, &v); err != nil || v.Behavior != "allow" && v.Behavior != "deny" {
			return errors.New("a verdict must be allow or deny")
		}
		s.watch.update(func() { s.verdicts = append(s.verdicts, v) })
	}
	return nil
}

func parseEvent(params []byte) (Event, error) {
	var raw struct {
		Content *string
		Meta    Args
	}
	if err := json.Unmarshal(params, &raw); err != nil || raw.Content == nil {
		return Event{}, errors.New("an event's content must be a string")
	}
	e := Event{Content: *raw.Content, Meta: map[string]string{}}
	for key, value := range raw.Meta {
		text, ok := value.(string)
		if !ok || !metaKey.MatchString(key) {
			return Event{}, fmt.Errorf("meta %q must be a word with a string for its value", key)
		}
		e.Meta[key] = text
	}
	return e, nil
}

// Next returns the next event.
func (s *Session) Next() Event {
	s.t.Helper()
	return s.WaitMatch("an event", func(Event) bool { return true })
}

// WaitFor returns the next event whose content contains text. It consumes that
// one and all before it.
func (s *Session) WaitFor(text string) Event {
	s.t.Helper()
	return s.WaitMatch(fmt.Sprintf("an event with %q", text), func(e Event) bool { return strings.Contains(e.Content, text) })
}

// WaitMatch is WaitFor for any condition; what describes it for a failure.
func (s *Session) WaitMatch(what string, match func(Event) bool) (e Event) {
	s.t.Helper()
	s.await(what, func(ctx context.Context) (err error) {
		e, err = s.take(ctx, match)
		return err
	})
	return e
}

// Receive is Next for a loop that must not fail the test. It returns an error
// once ctx ends, or the program has exited and no event is left.
func (s *Session) Receive(ctx context.Context) (Event, error) {
	return s.take(ctx, func(Event) bool { return true })
}

func (s *Session) take(ctx context.Context, match func(Event) bool) (e Event, err error) {
	err = s.watch.until(ctx, func() bool {
		i := slices.IndexFunc(s.events, match)
		if i < 0 {
			return false
		}
		e, s.passed = s.events[i], append(s.passed, s.events[:i+1]...)
		s.events, s.passed = s.events[i+1:], s.passed[max(0, len(s.passed)-tailLines):]
		return true
	})
	return e, err
}

// Unread returns the events that have come and have not been consumed.
func (s *Session) Unread() []Event {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	return slices.Clone(s.events)
}

// Reply answers an event with the reply tool, and returns the tool's text.
func (s *Session) Reply(to Event, text string) string {
	s.t.Helper()
	return s.Call("reply", Args{"chat_id": to.Meta["chat_id"], "text": text})
}

// AskPermission relays a permission prompt, as Claude Code does when a tool needs one.
func (s *Session) AskPermission(code, tool, preview string) {
	s.t.Helper()
	s.Notify("notifications/claude/channel/permission_request", Args{
		"request_id": code, "tool_name": tool, "description": "Use " + tool, "input_preview": preview,
	})
}

// WantVerdict waits for a further verdict on a code, which must be this one:
// "allow" or "deny".
func (s *Session) WantVerdict(code, behavior string) {
	s.t.Helper()
	var got string
	s.await("a verdict on "+code, func(ctx context.Context) error {
		return s.watch.until(ctx, func() bool {
			for i, v := range s.verdicts {
				if v.Code == code && !s.settled[i] {
					got, s.settled[i] = v.Behavior, true
					return true
				}
			}
			return false
		})
	})
	if got != behavior {
		s.t.Fatalf("the verdict on %s is %s, want %s", code, got, behavior)
	}
}

// Verdicts returns every verdict so far.
func (s *Session) Verdicts() []Verdict {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	return slices.Clone(s.verdicts)
}
