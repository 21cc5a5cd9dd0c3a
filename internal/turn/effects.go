package turn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// ProgressAfter is how long a turn works before it shows progress, and the least
	// time between two changes of that line.
	ProgressAfter = 10 * time.Second
	// SilentAfter is how long a session may show no sign of life before its chat is told.
	SilentAfter = 2 * time.Minute
	// lineLife is a little under the 15 minutes for which phones accept an edit.
	lineLife = 14 * time.Minute
	// longestNarration fits "Now I will run the tests to see whether that has mended it."
	longestNarration = 120
)

// An Action is something that the hub does for a turn.
type Action string

// The actions.
const (
	StartLine  Action = "start line"  // send Text as the progress message named Line
	EditLine   Action = "edit line"   // give that message this Text
	SendResult Action = "send result" // Text is the model's, in Markdown
	Announce   Action = "announce"    // Text is ours, and has no detail
	Report     Action = "report"      // Text is a cause, which only admins may read
	MarkBegun  Action = "mark begun"  // its messages must not simply be offered again
	Settle     Action = "settle"      // its messages have had their result or their notice
)

// An Effect is one action.
type Effect struct {
	Action Action
	Text   string
}

// The functions below change a copy of the turn, whose slices the original shares.

func begin(t *Turn, e Event, now time.Time) []Effect {
	*t = Turn{Chat: t.Chat, Tasks: t.Tasks, Began: now, NoTools: e.NoTools, Replied: true}
	return work(t, e, now)
}

func work(t *Turn, e Event, now time.Time) []Effect {
	t.active, t.warned = now, false
	switch e.Kind {
	case Prompted:
		t.Replied, t.Tasks = t.Replied && e.NoReplyNeeded, without(t.Tasks, e.Call)
	case Wrote:
		t.Notes = append(slices.Clip(t.Notes), e.Text)
	case Replied:
		t.Replied, t.Notes = true, nil
	case ToolEnded:
		t.Replied, t.running = t.Replied && e.Use == Speaks, without(t.running, e.Call)
	case ToolStarted:
		t.Replied, t.running = t.Replied && e.Use == Speaks, append(without(t.running, e.Call), e.Call)
		if e.Text != "" {
			t.Doing = e.Text
		}
		if e.Use == Acts {
			return []Effect{{Action: MarkBegun}}
		}
	}
	return nil
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other == item })
}

func wait(t *Turn, e Event, _ time.Time) []Effect {
	t.Wants = e.Text
	return nil
}

func reportDialog(t *Turn, _ Event, _ time.Time) []Effect {
	t.Wants = "an answer in the terminal"
	return []Effect{{Report, "Claude is waiting at a dialog that can only be answered in the terminal."}}
}

func showProgress(t *Turn, _ Event, now time.Time) []Effect {
	if t.active.IsZero() { // the last holder knew
		t.active = now
	}
	if len(t.running) == 0 && !t.warned && now.Sub(t.active) > SilentAfter {
		t.warned = true
		return []Effect{{Report, "The model has been silent for two minutes. It may be thinking, or its service may be stuck. It still has your message."}}
	}
	if t.Doing == t.shown || min(now.Sub(t.Began), now.Sub(t.shownAt)) < ProgressAfter {
		return nil
	}
	t.shown, t.shownAt = t.Doing, now
	if edit := t.editLine("⏳ "+t.Doing, now); edit != nil {
		return edit
	}
	t.Line, t.LineAt = fmt.Sprint("progress ", t.Chat.JID, " ", now.UnixNano()), now
	return []Effect{{StartLine, "⏳ " + t.Doing}}
}

func (t *Turn) editLine(text string, now time.Time) []Effect {
	if t.Line == "" || now.Sub(t.LineAt) > lineLife {
		return nil
	}
	return []Effect{{EditLine, text}}
}

func end(t *Turn, e Event, now time.Time) []Effect {
	took := now.Sub(t.Began).Round(time.Second).String()
	t.Tasks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Tasks, e.Tasks))))
	line, last := "✖️ Ended after ", []Effect(nil)
	switch e.Kind {
	case Stopped:
		t.Tasks = nil
		last = []Effect{{Announce, cmp.Or(e.Text, "⏹️ Stopped after "+took+".")}}
	case Interrupted:
		last = []Effect{{Announce, "⏹️ Stopped at the computer, before it had finished."}}
	case Failed:
		last = []Effect{{Report, e.Text}}
	default:
		line, last = "✔️ Done in ", sendResult(t, e, now)
		if last == nil && t.State == Stopping {
			last = []Effect{{Announce, "It had finished before it could be stopped."}}
		}
	}
	return slices.Concat(t.editLine(line+took, now), last, []Effect{{Action: Settle}})
}

// sendResult sends the last words, and before them what the model found on the way.
func sendResult(t *Turn, e Event, _ time.Time) []Effect {
	notes, words := t.Notes, strings.TrimSpace(e.Text)
	t.Notes = nil
	if t.Replied {
		return nil
	}
	var parts []string
	for i, note := range notes {
		// Last words that are shorter still may only point at it.
		pointedAt := i == len(notes)-1 && len(words) < len(note) && !strings.HasSuffix(note, ":")
		if note != words && (pointedAt || strings.Contains(note, "\n") || utf8.RuneCountInString(note) > longestNarration) {
			parts = append(parts, note)
		}
	}
	if result := strings.TrimSpace(strings.Join(append(parts, words), "\n\n")); result != "" {
		return []Effect{{SendResult, result}}
	}
	return []Effect{{Announce, "Claude has finished, without an answer."}}
}

func die(t *Turn, e Event, now time.Time) []Effect {
	var effects []Effect
	if t.Live() {
		effects = t.editLine("✖️ Ended after "+now.Sub(t.Began).Round(time.Second).String(), now)
	}
	if e.Text != "" && (t.Live() || len(t.Tasks) > 0) {
		effects = append(effects, Effect{Report, e.Text})
	}
	return effects
}
