package relay

import (
	"regexp"
	"strings"
	"testing"

	"whatsapp-channel/access"
	"whatsapp-channel/store"
)

var verdicts = []struct {
	text    string
	outcome store.Outcome
	code    string
}{
	{"yes abcde", store.Allowed, "abcde"},
	{" Y  ABCDE\n", store.Allowed, "abcde"},
	{"Yes\u00a0abcde.", store.Allowed, "abcde"},
	{"NO abcde!", store.Denied, "abcde"},
	{"n", store.Denied, ""},
	{"no worry", store.Denied, "worry"}, // chat, unless a prompt has that code
	{"always abcde", store.Allowed, "abcde"},
	{"no abcde, use the other branch instead of this one", store.Denied, "abcde"},
	{"No, use ninja", store.Denied, ""}, // chat, unless it quotes a prompt
	{"nobody, really", store.Pending, ""},
	{"no rush", store.Pending, ""},
	{"yes abcde?", store.Pending, ""},
	{"yes abcle", store.Pending, ""},
	{"yes abcde fghij", store.Pending, ""},
	{"yes abcde but not now", store.Pending, ""},
	{"don't approve that", store.Pending, ""},
	{"not yes abcde", store.Pending, ""},
	{`Reply "yes abcde" or "no abcde"`, store.Pending, ""},
	{"abcde", store.Pending, ""},
	{"", store.Pending, ""},
}

func TestOnlyAWholeMessageIsAVerdict(t *testing.T) {
	for _, c := range verdicts {
		if v := parseVerdict(c.text); v.outcome != c.outcome || v.code != c.code {
			t.Errorf("%q reads as %q %q, want %q %q", c.text, v.outcome, v.code, c.outcome, c.code)
		}
	}
}

func TestOnlyAThumbIsAVerdict(t *testing.T) {
	for emoji, want := range map[string]store.Outcome{
		"👍": store.Allowed, "👍🏿": store.Allowed, "👍\ufe0f": store.Allowed, "👎🏻": store.Denied,
		"": store.Pending, "✅": store.Pending, "👍👎": store.Pending, "🏽": store.Pending,
	} {
		if got := parseThumb(emoji); got != want {
			t.Errorf("%q reads as %q, want %q", emoji, got, want)
		}
	}
}

// FuzzVerdict holds the parser to the grammar, written another way.
func FuzzVerdict(f *testing.F) {
	for _, c := range verdicts {
		f.Add(c.text)
	}
	const space = `[\s\v\x{85}\pZ]`
	grammar := regexp.MustCompile(`^` + space + `*(y|yes|always|n|no)(?:` + space + `+([a-km-z]{5}))?` + space + `*[.!]*` + space + `*$`)
	f.Fuzz(func(t *testing.T, text string) {
		want, wantCode := store.Pending, ""
		words, _ := access.CutCall(text)
		if match := grammar.FindStringSubmatch(strings.ToLower(words)); match != nil && len(text) <= longestVerdict {
			want, wantCode = map[byte]store.Outcome{'y': store.Allowed, 'a': store.Allowed, 'n': store.Denied}[match[1][0]], match[2]
		}
		if v := parseVerdict(text); v.reason != "" {
			if v.outcome != store.Denied || want != store.Pending || !strings.Contains(text, v.reason) {
				t.Errorf("%q reads as %+v", text, v)
			}
		} else if v.outcome != want || v.code != wantCode {
			t.Errorf("%q reads as %q %q, want %q %q", text, v.outcome, v.code, want, wantCode)
		}
	})
}
