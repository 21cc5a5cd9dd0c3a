package markup

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func TestSplit(t *testing.T) {
	const family = "👩‍👩‍👧" // eight units
	for _, c := range []struct {
		name, text string
		limit      int
		want       []string
	}{
		{"blank", " \n", 10, nil},
		{"exact fit", "12345", 5, []string{"12345"}},
		{"no limit", "a b", 0, []string{"a b"}},
		{"paragraph first", "one two three\n\nfour\nfive six", 22, []string{"one two three", "four\nfive six"}},
		{"then line", "one two\n  three four", 16, []string{"one two", "  three four"}},
		{"then word", "one two three", 9, []string{"one two", "three"}},
		{"URL stays whole", "a https://example.com", 20, []string{"a", "https://example.com"}},
		{"emoji", family + family + family, 20, []string{family + family, family}},
		{"flags", "🇧🇷🇲🇽🇦🇷", 7, []string{"🇧🇷", "🇲🇽", "🇦🇷"}},
		{"accent", "abe\u0301c", 3, []string{"ab", "e\u0301c"}},
		{"grapheme over the limit", "e\u0301\u0301\u0301", 3, []string{"e\u0301\u0301", "\u0301"}},
		{"block moves whole", "some words\n´´´\naa\nbb\ncc\n´´´", 22, []string{"some words", "´´´\naa\nbb\ncc\n´´´"}},
		{"block is reopened", "´´´\naaaa\n  bbbb\n  cccc\n´´´\nend", 20, []string{"´´´\naaaa\n  bbbb\n´´´", "´´´\n  cccc\n´´´\nend"}},
	} {
		for i := range c.want {
			c.want[i] = ticks(c.want[i])
		}
		if got := Split(ticks(c.text), c.limit); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
		}
	}
}

func TestSplitCodeJoinsBackExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := []string{"", "x", "  indented  ", "\tif a { b }", "😀 é"}
	for range 500 {
		code := []string{"first"}
		for range random.IntN(40) {
			code = append(code, lines[random.IntN(len(lines))])
		}
		want := strings.Join(code, "\n")
		var got []string
		for _, part := range Split(reopening+want+closing, 50+random.IntN(40)) {
			if !strings.HasPrefix(part, reopening) || !strings.HasSuffix(part, closing) {
				t.Fatalf("not a block: %q", part)
			}
			got = append(got, part[len(reopening):len(part)-len(closing)])
		}
		if strings.Join(got, "\n") != want {
			t.Fatalf("%q became %q", want, got)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(ticks("intro\n\n´´´go\ncode code code\n\n  more\n´´´\nend 👩‍👩‍👧 e\u0301"), uint8(17))
	f.Add("😀\r\n \u0301", uint8(2))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		if !utf8.ValidString(text) {
			return
		}
		limit := max(2, int(size))
		parts := Split(text, limit)
		for _, part := range parts {
			if len(utf16.Encode([]rune(part))) > limit || !utf8.ValidString(part) || strings.TrimSpace(part) == "" {
				t.Fatalf("bad part %q for limit %d", part, limit)
			}
		}
		content := func(s string) string {
			return strings.Join(strings.Fields(strings.NewReplacer("`", "", "│", "").Replace(s)), "")
		}
		if content(strings.Join(parts, "")) != content(text) {
			t.Fatalf("%q became %q", text, parts)
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	for name, unit := range map[string]string{"prose": "some words é\n", "one word": "x", "one grapheme": "\u0301", "blocks": reopening + "x" + closing + "\n"} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Split(text, MaxPart)
			}
		})
	}
}
