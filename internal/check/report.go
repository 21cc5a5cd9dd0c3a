package check

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"whatsapp-channel/store"
)

// mostShapes keeps the report short enough to paste, on a busy account too.
const mostShapes = 150

// A Result is how a step came out.
type Result string

// The results.
const (
	Passed     Result = "ok"
	Failed     Result = "failed"
	Unanswered Result = "no answer"
	Skipped    Result = "skipped"
)

// A Step is one line of the report.
type Step struct {
	Name   string `json:"step"`
	Result Result `json:"result"`
	Note   string `json:"note,omitempty"`
	// Unconfirmed counts its messages that WhatsApp accepted, but no phone sent a receipt for.
	Unconfirmed int `json:"unconfirmed,omitempty"`

	ids []string // of what it sent
}

// A Report has no phone number, id, name or text of anyone's.
type Report struct {
	OK        bool     `json:"ok"` // some step passed, and the others were skipped at worst
	Program   string   `json:"program"`
	Library   string   `json:"library"`
	Client    string   `json:"clientVersion"`
	OwnNumber bool     `json:"ownNumber"` // it ran in the self-chat
	Steps     []Step   `json:"steps"`
	Shapes    []string `json:"shapes"` // each once, in the order of their first coming
}

func (r *run) report(done []Step) Report {
	report := Report{
		Program:   fmt.Sprintf("%s %s/%s %s", r.Version, runtime.GOOS, runtime.GOARCH, runtime.Version()),
		Library:   libraryVersion(),
		Client:    r.Link.Status().ClientVersion,
		OwnNumber: r.Gate.Policy().IsSelf(r.to.Address),
		Steps:     done,
		Shapes:    r.shapes.list(),
	}
	report.OK = report.count(Passed) > 0 && report.count(Failed)+report.count(Unanswered) == 0
	return report
}

// countUnconfirmed is for the end of the run, when receipts have had the most time.
func (r *run) countUnconfirmed(done []Step) error {
	return r.DB.View(func(tx *store.Tx) error {
		for i, s := range done {
			for _, id := range s.ids {
				send, _, err := tx.Send(id)
				if err != nil {
					return err
				}
				if send.Content == nil && send.Failure == nil && !send.Received {
					done[i].Unconfirmed++
				}
			}
		}
		return nil
	})
}

func libraryVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "go.mau.fi/whatsmeow" {
				return module.Version
			}
		}
	}
	return "unknown"
}

func (r Report) count(result Result) (n int) {
	for _, s := range r.Steps {
		if s.Result == result {
			n++
		}
	}
	return n
}

func (r Report) tally() string {
	return fmt.Sprintf("%d of %d steps passed.", r.count(Passed), len(r.Steps))
}

// String has the steps last, so that they are what stays on the screen.
func (r Report) String() string {
	number := "a second number"
	if r.OwnNumber {
		number = "own number"
	}
	lines := slices.Concat([]string{"Shapes of <stanzas> and of the {messages} that came:"}, r.Shapes, []string{
		"",
		"whatsapp-channel " + r.Program,
		"whatsmeow " + r.Library,
		"WhatsApp Web " + r.Client + ", " + number,
		"",
	})
	for _, s := range r.Steps {
		line := fmt.Sprintf("%-10s %s", s.Result, withNote(s.Name, s.Note))
		if s.Unconfirmed > 0 {
			line += " (no receipt from the phone)"
		}
		lines = append(lines, line)
	}
	return strings.Join(append(lines, "", r.tally()), "\n")
}

func withNote(text, note string) string {
	if note == "" {
		return text
	}
	return text + ": " + note
}

type shapes struct {
	mu   sync.Mutex
	seen []string
}

func (s *shapes) add(shape string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.seen) < mostShapes && !slices.Contains(s.seen, shape) {
		s.seen = append(s.seen, shape)
	}
}

func (s *shapes) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}
