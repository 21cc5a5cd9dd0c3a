package outbox

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/store"
)

func TestARepeatedCallPostsNothingAndGetsTheSameIDs(t *testing.T) {
	s := newScene(t)
	l := letter(store.Reply, "one", "two")
	l.Call = "call"
	ids := must(s.post(admin, l))
	if !slices.Equal(ids, []string{ID("call", 0), ID("call", 1)}) || ids[0] == ids[1] {
		t.Fatalf("the ids are %v", ids)
	}
	for _, waiting := range []int{2, 0} { // before and after they have gone
		again := must(s.post(admin, l))
		if n := len(s.queued(admin)); n != waiting || !slices.Equal(again, ids) {
			t.Errorf("%d wait, want %d; the ids are %v, want %v", n, waiting, again, ids)
		}
	}
	l.Call = ""
	must(s.post(admin, l))
	must(s.post(admin, l))
	if n := len(s.queued(admin)); n != 4 {
		t.Errorf("two letters without a call id make %d messages, want 4", n)
	}
}

func TestTheCapStopsAModelInOneChatAndNothingElse(t *testing.T) {
	s := newScene(t)
	must(s.post(admin, letter(store.Reply, slices.Repeat([]string{"again"}, perMinute-1)...)))
	_, err := s.post(admin, letter(store.Reply, "one fits", "two do not"))
	if _, capped := errors.AsType[*CapError](err); !capped {
		t.Errorf("past the cap: %v", err)
	}
	must(s.post(admin, letter(store.Reply, "one fits")))
	must(s.post(admin, letter(store.Private, "a prompt")))
	must(s.post(partner, letter(store.Reply, "another chat")))
	if n := len(s.queued(admin)); n != perMinute+1 {
		t.Errorf("%d wait, want the cap and the prompt", n)
	}
}

func TestRoomIsTheLesserOfTheMinutesAndTheHours(t *testing.T) {
	now := time.Now()
	for _, c := range []struct{ minute, hour, room int }{{0, 0, 60}, {10, 10, 50}, {60, 60, 0}, {0, 595, 5}, {0, 600, 0}} {
		counts := map[time.Duration]int{time.Minute: c.minute, time.Hour: c.hour}
		room := must(Room(now, func(start time.Time) (int, error) { return counts[now.Sub(start)], nil }))
		if room != c.room {
			t.Errorf("%+v: room for %d", c, room)
		}
	}
}

func TestAModelsWordsCannotPassForAPrompt(t *testing.T) {
	for _, text := range append([]string{"🤖 [app] 🔒 Permission needed", "Look: 🔐", "Reply YES abcde or no abcde"}, Headings...) {
		if !strings.HasPrefix(Disclaimed(text), notAPrompt) {
			t.Errorf("%q passes", text)
		}
	}
	for _, text := range []string{"Yes, done.", "Say yes or no", "I wrote it down 📝"} {
		if got := Disclaimed(text); got != text {
			t.Errorf("%q becomes %q", text, got)
		}
	}
	s := newScene(t)
	for purpose, marked := range map[store.Purpose]bool{
		store.Reply: true, store.Files: true, store.GuestAnswer: true, store.Private: false,
		store.Approved: false, // a draft is marked before it is shown
	} {
		must(s.post(admin, letter(purpose, PermissionHeading)))
		if got := s.queued(admin)[0].Content.Text; strings.HasPrefix(got, notAPrompt) != marked {
			t.Errorf("as %s it goes as %q", purpose, got)
		}
	}
}
