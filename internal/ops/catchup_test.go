package ops

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

var morning = time.Date(2026, 3, 10, 9, 0, 0, 0, time.UTC)

func group(n int) chat.Address { return chat.AddressOf(chat.JID(fmt.Sprintf("120363555%03d@g.us", n))) }

func newInbox(t *testing.T) *scene {
	s := newScene(t)
	s.ok(os.WriteFile(s.env.Dir.Access(), []byte(`{"readChats": "all"}`), 0o600))
	return s
}

// hear archives live messages, a second apart.
func (s *scene) hear(in, from chat.Address, at time.Time, texts ...string) {
	s.ok(s.env.DB.Update(func(tx *store.Tx) error {
		for i, text := range texts {
			sent := at.Add(time.Duration(i) * time.Second)
			m := chat.Message{ID: fmt.Sprint("L", sent.Unix()), Chat: in, Sender: from, FromMe: from == account, Text: text, Time: sent}
			if _, _, err := tx.Add(m); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (s *scene) shows(op *Op, args string, wants ...string) string {
	s.Helper()
	got := must(s.call(op, args))
	for _, want := range wants {
		if !strings.Contains(got, want) {
			s.Fatalf("%s %s lacks %q:\n%s", op.Name, args, want, got)
		}
	}
	return got
}

func numberedTexts(label string, n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprintf("%s %d.", label, i))
	}
	return texts
}

func TestWhatDidIMissAndWhoIsWaitingTakeOneCallEach(t *testing.T) {
	s := newInbox(t)
	var today, lastWords []string
	total := 0
	for n := range 30 {
		in, from := person(110+n), person(110+n)
		if n%5 == 0 {
			in = group(n)
		}
		old := numberedTexts("old", 128)
		if n < 10 {
			old = append(old, "old")
		}
		s.hear(in, from, morning.AddDate(0, 0, -3), old...)
		fresh := numberedTexts(fmt.Sprint("news from ", n), 4)
		s.hear(in, from, morning, fresh...)
		speaker, author := from, from.String()
		if n%3 == 0 {
			speaker, author = account, "me"
		}
		last := fmt.Sprintf("last word %d.", n)
		s.hear(in, speaker, morning.Add(time.Hour), last)
		today = append(append(today, fresh...), last)
		lastWords = append(lastWords, "[last] "+author+": "+last)
		total += len(old) + len(fresh) + 1
	}
	missed := s.shows(CatchUp.Op, `{"since": "2026-03-10T00:00Z"}`, today...)
	waiting := s.shows(ListChats.Op, "", lastWords...)
	if both := missed + waiting; total != 4000 || strings.Contains(both, "More") || strings.Contains(both, "The rest") || strings.Contains(both, ": old") {
		t.Errorf("of %d messages:\n%s", total, both)
	}
}

func TestCatchingUpIsFairAndPutsPeopleAndMentionsFirst(t *testing.T) {
	s := newInbox(t)
	mention := "@" + account.JID.User()
	s.hear(readable, readable, morning, "are you coming?")
	s.hear(group(1), guest, morning.Add(time.Minute), append([]string{mention + " your turn"}, numberedTexts("chatter", 300)...)...)
	s.hear(group(2), guest, morning, mention+" seen already")
	s.hear(group(2), account, morning.Add(time.Minute), "yes")
	s.hear(group(2), guest, morning.Add(time.Hour), numberedTexts(strings.Repeat("長", 500), 300)...)
	got := s.shows(CatchUp.Op, "", "are you coming?", "301 unread, mentions me", "your turn", "chatter 299.", "300 unread\n", "not connected")
	if len(got) > budget || strings.Contains(got, "seen already") || strings.Index(got, string(group(2).JID)) < strings.Index(got, "are you coming?") {
		t.Errorf("%d bytes:\n%s", len(got), got)
	}
	s.shows(CatchUp.Op, `{"since": "2026-03-10T00:00Z"}`, "at least 201 new, mentions me", "your turn", "seen already", "The rest")
	rest := regexp.MustCompile(`chatter (\d+)\.(?s:.*?)The rest: fetch_messages before=(\S+)`).FindStringSubmatch(got)
	s.shows(Fetch.Op, fmt.Sprintf(`{"chat_id": %q, "before": %q, "limit": 1}`, group(1).JID, rest[2]), fmt.Sprintf("chatter %d.", must(strconv.Atoi(rest[1]))-1))
}

func TestCatchingUpGoesOnUntilEveryChatIsShownOnce(t *testing.T) {
	s := newInbox(t)
	const each = catchUpChats + 5
	for n := range each {
		s.hear(person(110+n), person(110+n), morning, fmt.Sprintf("word %d.", n))
		s.hear(group(n), guest, morning, fmt.Sprintf("word %d.", each+n))
	}
	page := s.shows(CatchUp.Op, "")
	all := page
	for range 2 {
		_, next, _ := strings.Cut(page, "cursor=")
		page = s.shows(CatchUp.Op, fmt.Sprintf(`{"cursor": %q}`, next))
		all += page
	}
	for n := range 2 * each {
		if times := strings.Count(all, fmt.Sprintf("word %d.", n)); times != 1 || strings.Contains(page, "cursor=") {
			t.Fatalf("word %d came %d times:\n%s", n, times, all)
		}
	}
	for _, args := range []string{`{"cursor": "2"}`, `{"since": "lately"}`} {
		_, err := s.call(CatchUp.Op, args)
		s.fails(err, chat.Invalid, "which")
	}
}

func TestUnreadFollowsThePhone(t *testing.T) {
	s := newInbox(t)
	s.hear(guest, guest, morning, "one", "two", "three", "four")
	for _, step := range []struct {
		chat.Update
		want string
	}{
		{chat.Update{Read: &chat.Reading{IDs: []string{fmt.Sprint("L", morning.Unix())}, Through: time.Now()}}, "3 unread"},
		{chat.Update{Read: &chat.Reading{Through: morning.Add(time.Second)}}, "2 unread"},
		{chat.Update{Read: &chat.Reading{Through: morning.Add(-time.Hour)}}, "2 unread"},
		{chat.Update{Read: &chat.Reading{IDs: []string{"UNKNOWN"}, Through: time.Now()}}, "no stored messages"},
		{chat.Update{Flagged: true}, "1 unread"},
	} {
		step.Address = guest
		s.ok(s.env.DB.Update(func(tx *store.Tx) error { return tx.Apply(step.Update) }))
		s.shows(CatchUp.Op, "", step.want)
	}
}

func TestAnEmptyResultSaysWhatItLeftOut(t *testing.T) {
	s := newScene(t)
	s.hear(stranger, stranger, morning, "tea")
	for op, args := range map[*Op]string{CatchUp.Op: "", ListChats.Op: "", Search.Op: `{"query": "tea"}`} {
		s.shows(op, args, "may not be read are left out")
	}
	for args, words := range map[string]string{`{"kind": "photo"}`: "one of: image", `{"limit": 5}`: "nothing to search for"} {
		_, err := s.call(Search.Op, args)
		s.fails(err, chat.Invalid, words)
	}
}

func TestEveryReadingSaysWhileHistoryIsArriving(t *testing.T) {
	s := newInbox(t)
	s.hear(guest, guest, morning, "coffee")
	readings := map[*Op]string{CatchUp.Op: "", ListChats.Op: "", Search.Op: `{"query": "tea"}`, Fetch.Op: fmt.Sprintf(`{"chat_id": %q}`, guest.JID)}
	for _, syncing := range []bool{true, false} {
		s.ok(os.WriteFile(s.env.Dir.Join("link.json"), fmt.Appendf(nil, `{"syncing": %v}`, syncing), 0o600))
		for op, args := range readings {
			if got := s.shows(op, args); strings.Contains(got, "History is still arriving") != syncing {
				t.Errorf("with syncing %v, %s says: %s", syncing, op.Name, got)
			}
		}
	}
}

func TestAChatThatIsKeptInPartSaysSo(t *testing.T) {
	s := newScene(t)
	s.ok(os.WriteFile(s.env.Dir.Access(), fmt.Appendf(nil, `{"allowFrom": [%q], "readChats": [%q], "selfChat": true, "requireMention": true}`, guest.JID, readable.JID), 0o600))
	for op, args := range map[*Op]string{Fetch.Op: `{"chat_id": %q}`, Search.Op: `{"chat_id": %q, "query": "dinner"}`} {
		const limit = "Only what is addressed to Claude"
		s.shows(op, fmt.Sprintf(args, guest.JID), limit)
		if whole := s.shows(op, fmt.Sprintf(args, readable.JID)); strings.Contains(whole, limit) {
			t.Error(whole)
		}
	}
}
