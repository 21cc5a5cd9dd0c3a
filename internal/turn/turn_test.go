package turn

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var start = time.Date(2027, 1, 1, 9, 0, 0, 0, time.UTC)

// results plays a turn, and returns what is sent as its result.
func results(events ...Event) (sent []string) {
	t, _ := Apply(Turn{}, Event{Kind: Prompted}, start)
	for _, e := range events {
		var effects []Effect
		t, effects = Apply(t, e, start)
		for _, effect := range effects {
			if effect.Action == SendResult || effect.Action == Announce {
				sent = append(sent, effect.Text)
			}
		}
	}
	return sent
}

func TestWhatATurnOwes(t *testing.T) {
	tool, reply := Event{Kind: ToolStarted}, Event{Kind: Replied}
	wrote := func(text string) Event { return Event{Kind: Wrote, Text: text} }
	finished := func(text string) Event { return Event{Kind: Finished, Text: text} }
	findings := "The cache is stale:\n- its key has no version"
	for name, c := range map[string]struct {
		events []Event
		want   []string
	}{
		"last words":              {[]Event{finished("42")}, []string{"42"}},
		"a reply was last":        {[]Event{tool, {Kind: ToolStarted, Use: Speaks}, reply, {Kind: ToolEnded, Use: Speaks}, finished("I replied.")}, nil},
		"work after a reply":      {[]Event{reply, tool, finished("42")}, []string{"42"}},
		"work beside a reply":     {[]Event{tool, reply, {Kind: ToolEnded}, finished("42")}, []string{"42"}},
		"a message after a reply": {[]Event{reply, {Kind: Prompted}, finished("42")}, []string{"42"}},
		"a reaction after one":    {[]Event{reply, {Kind: Prompted, NoReplyNeeded: true}, finished("Noted.")}, nil},
		"narration":               {[]Event{wrote("Running the tests."), tool, finished("All 42 tests pass.")}, []string{"All 42 tests pass."}},
		"findings":                {[]Event{wrote(findings), tool, finished("I have mended that, and the tests pass again now.")}, []string{findings + "\n\nI have mended that, and the tests pass again now."}},
		"short findings":          {[]Event{wrote("It is line 42 of auth.go."), tool, finished("See above.")}, []string{"It is line 42 of auth.go.\n\nSee above."}},
		"no words":                {[]Event{tool, finished(" ")}, []string{"Claude has finished, without an answer."}},
		"a stop outlasts a task":  {[]Event{{Kind: StopAsked}, {Kind: Prompted, Call: "1"}, {Kind: Stopped}}, []string{"⏹️ Stopped after 0s."}},
		"a task's result": {[]Event{{Kind: Finished, Text: "Begun.", Tasks: []string{"1"}}, {Kind: Superseded}, {Kind: Prompted, Call: "1"}, finished("42")},
			[]string{"Begun.", "42"}},
	} {
		if got := results(c.events...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNoTurnEndsInSilence(t *testing.T) {
	kinds := []Kind{Prompted, ToolStarted, ToolEnded, Wrote, Replied, Asked, Answered, Blocked, StopAsked, Superseded, Died, Tick}
	kinds = append(kinds, ends...)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var turn Turn
	now, owed := start, false
	for step := range 50_000 {
		e := Event{Kind: kinds[random.IntN(len(kinds))], Text: pick("a", "b\nc"), Call: pick("1", "2"), Tasks: strings.Fields(pick("", "1", "1 2"))}
		now = now.Add(time.Duration(random.IntN(90)) * time.Second)
		before, printed := turn, fmt.Sprint(turn)
		next, effects := Apply(turn, e, now)
		if again, same := Apply(turn, e, now); fmt.Sprint(before) != printed || !reflect.DeepEqual(again, next) || !slices.Equal(same, effects) {
			t.Fatalf("step %d: %s is not pure in %+v", step, e.Kind, before)
		}
		turn = next

		told := slices.ContainsFunc(effects, func(e Effect) bool { return e.Action == SendResult || e.Action == Announce || e.Action == Report })
		switch ended := before.Live() && !turn.Live(); {
		case ended && !told && (owed || before.State == Stopping):
			t.Fatalf("step %d: %s ended %+v in silence", step, e.Kind, before)
		case before.State == Stopping && turn.Live() && turn.State != Stopping:
			t.Fatalf("step %d: %s lost a stop", step, e.Kind)
		case ended || e.Kind == Replied:
			owed = false
		case turn.Live() && slices.Contains([]Kind{Prompted, ToolStarted, ToolEnded}, e.Kind):
			owed = true
		}
	}
}
