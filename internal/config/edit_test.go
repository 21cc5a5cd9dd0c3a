package config

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func parse(t *testing.T, text string) *Document {
	t.Helper()
	d, err := ParseDocument("f.json", []byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return d
}

func TestAnEditChangesOnlyWhatItMust(t *testing.T) {
	for _, c := range []struct{ file, value, want string }{
		{`{}`, `["b && c"]`, "{\n  \"a\": [\n    \"b && c\"\n  ]\n}"},
		{`{"z": 12345678901234567890, "a" : [1e999]} // end`, `[1e999,2]`, `{"z": 12345678901234567890, "a" : [1e999, 2]} // end`},
		{"{\r\n\t\"z\": 1 // one\r\n}", `{"b":1}`, "{\r\n\t\"z\": 1, // one\r\n\t\"a\": {\r\n\t\t\"b\": 1\r\n\t}\r\n}"},
		{"{\"a\": [\n  1, // one\n  // 2,\n]}", `[1,3]`, "{\"a\": [\n  1, // one\n  // 2,\n  3,\n]}"},
		{"{\"a\": [\n  1, // one\n  2, // two\n  3\n]}", `[1]`, "{\"a\": [\n  1 // one\n  // two\n]}"},
		{`{"a": [1, 2, 3]}`, `[2]`, `{"a": [2]}`},
		{`{"a": {"b": /* why */ 1, "c": 2}}`, `{"b":3}`, `{"a": {"b": /* why */ 3}}`},
	} {
		d := parse(t, c.file)
		d.Set("a", json.RawMessage(c.value))
		if got := string(d.Bytes()); got != c.want {
			t.Errorf("%q with %s is %q, want %q", c.file, c.value, got, c.want)
		}
	}
}

// A generator writes JSON in every layout, with numbered comments.
type generator struct {
	*rand.Rand
	comments int
}

func (g *generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g *generator) gap() string {
	g.comments++
	return strings.ReplaceAll(g.pick("", "", " ", "\n  ", "\r\n\t", " // <#>\n", "/* <#>\n */ "), "#", fmt.Sprint(g.comments))
}

func (g *generator) value(depth int, brackets string) string {
	if brackets == "" || depth == 0 {
		return g.pick("1", "null", `"a,\"]//"`, "1e3")
	}
	var parts []string
	for _, i := range g.Perm(4)[:g.IntN(4)] {
		key := ""
		if brackets == "{}" {
			key = []string{`"a"`, `","`, `"{"`, `""`}[i] + g.gap() + ":" + g.gap()
		}
		parts = append(parts, g.gap()+key+g.value(depth-1, g.pick("{}", "[]", ""))+g.gap())
	}
	inside := strings.Join(parts, ",")
	if len(parts) > 0 {
		inside += g.pick("", ",")
	}
	return brackets[:1] + inside + g.gap() + brackets[1:]
}

func TestEditsMeanWhatTheySayAndKeepComments(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(1, 2))}
	for range 5000 {
		depth, brackets := 1+g.IntN(3), g.pick("{}", "[]")
		old := `{"a":` + g.value(depth, brackets) + "}"
		wanted := parse(t, `{"a":`+g.value(3, brackets)+"}")
		d := parse(t, old)
		d.Set("a", wanted.Get("a").JSON())
		text := string(d.Bytes())
		var got, want any
		must(t, parse(t, text).Decode(&got))
		must(t, wanted.Decode(&want))
		// Deeper down, a comment goes with the object or list that holds it.
		lostComment := depth == 1 && strings.Count(text, "<") != strings.Count(old, "<")
		if !reflect.DeepEqual(got, want) || lostComment || parse(t, old).IsStrict() && !d.IsStrict() {
			t.Fatalf("%q with %s is %q", old, wanted.JSON(), text)
		}
	}
}
