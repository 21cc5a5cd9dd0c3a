package claudecode

import (
	"encoding/json"
	"strings"
	"testing"

	"whatsapp-channel/relay"
)

func TestARequestGetsItsOwnInputOrNone(t *testing.T) {
	const meant, decoy = "ls # don’t run:\ntouch x", "ls # don't run: touch x"
	request := relay.ToolCall{Tool: "Bash", Preview: string(shell("", decoy).Input)}
	calls := Calls{shell("1", "make"), shell("2", meant)}
	if got, ok := calls[:1].Identify(request); got.Input != nil || !ok {
		t.Errorf("with another call running: %+v", got)
	}
	if got, ok := calls.Identify(request); got.UseID != "2" || string(got.Input) != string(calls[1].Input) || !ok {
		t.Errorf("with its own call running: %+v", got)
	}
	calls = calls.After(shell("3", decoy))
	if got, ok := calls.Identify(request); got.Input != nil || ok {
		t.Errorf("with two that look alike: %+v", got)
	}
}

func shell(useID, command string) Hook {
	input, _ := json.Marshal(map[string]string{"command": command})
	return Hook{Event: "PreToolUse", Tool: "Bash", UseID: useID, Input: input}
}

func TestLikeCallsAreAskedAboutInTurn(t *testing.T) {
	calls, request := Calls{shell("1", "make"), shell("2", "make")}, shell("", "make")
	request.Event = "PermissionRequest"
	for _, want := range []string{"1", "2", "2"} {
		if got := calls.UseIDOf(request); got != want {
			t.Errorf("the request is about %q, want %q", got, want)
		}
		calls = calls.After(request)
	}
}

func TestAnEndlessSubjectIsLeftOutOfProgress(t *testing.T) {
	for length, want := range map[int]string{3: "Bash: xxx", longestSubject + 1: "Bash"} {
		if got := activity("Bash", []byte(`{"command": "`+strings.Repeat("x", length)+`"}`)); got != want {
			t.Errorf("for %d letters it is %q", length, got)
		}
	}
}
