package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var mistakes = map[string]string{
	" \n":                              "line 1: the file is empty",
	"\n[]":                             "line 2: the file must hold one object",
	"```json\n{}\n```":                 "line 1: remove the ``` lines",
	"null":                             "line 1: the file must hold one object",
	"{\r\n\"a\": [1,\r\n]}":            "line 3: remove the comma before ]",
	"{\n// note\n}":                    "line 2: JSON has no comments",
	"{\n“a”: 1}":                       "line 2: use straight double quotes",
	"{\"a\": 1\n\"b\": 2}":             "line 2: a comma is missing",
	"{\"a\": [+1555]}":                 "line 1: put the number in double quotes",
	"{\"a\": \"C:\\Users\"}":           "line 1: a backslash must be doubled",
	"{\"a\": \"x,\n\"b\": 1}":          "line 1: a value is cut short",
	"{\n\"a\": [":                      "line 2: the file ends too early",
	"{\u00a0}":                         "line 1: the character U+00A0",
	"{\x00}\x00":                       "line 1: it holds a zero byte",
	"{}\n{}":                           "line 2: invalid character",
	"{\"a\": 1,\n\"\\u0061\": 2}":      `line 2: the key "a" is given twice`,
	"{\"a\": [{\"b\":1,\n\n\"b\":2}]}": `line 3: the key "b" is given twice`,
}

func TestMistakesNameTheLineAndCause(t *testing.T) {
	for text, want := range mistakes {
		if _, err := ParseObject("f.json", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "f.json, "+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, err := ParseObject("f.json", []byte(`{"a":`+strings.Repeat("[", 1<<20))); err == nil {
		t.Error("endless nesting was accepted")
	}
}

func TestByteOrderMarks(t *testing.T) {
	const text = "{\r\n\"é\": \"ü\"}"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, data := range []string{text, "\ufeff" + text, little, big} {
		o, err := ParseObject("f.json", []byte(data))
		must(t, err)
		if got, _ := o.Get("é"); string(got) != `"ü"` {
			t.Errorf("%q: got %s", data, got)
		}
	}
}

func TestEditKeepsTheRest(t *testing.T) {
	o, err := ParseObject("f.json", []byte(`{"z": 12345678901234567890, "gone": 1, "in": {"y": "a && <b>", "x": 1e999}, "a": null}`))
	must(t, err)
	in, err := o.Child("in")
	must(t, err)
	must(t, in.SetValue("new", "c && d"))
	must(t, o.SetValue("in", in))
	o.Set("last", json.RawMessage("[]"))
	if !o.Delete("gone") || o.Delete("gone") {
		t.Error("Delete should report whether the key was there")
	}
	const want = `{
  "z": 12345678901234567890,
  "in": {
    "y": "a && <b>",
    "x": 1e999,
    "new": "c && d"
  },
  "a": null,
  "last": []
}
`
	if got, err := o.Indented(); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestReadFileRefusals(t *testing.T) {
	dir := t.TempDir()
	if _, err := ReadFile(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent: got %v", err)
	}
	huge, link := filepath.Join(dir, "huge"), filepath.Join(dir, "link")
	must(t, os.WriteFile(huge, make([]byte, maxFileSize+1), 0o600))
	cases := map[string]string{dir: "not a regular file", huge: "larger than"}
	if os.Symlink("absent", link) == nil {
		cases[link] = "missing"
	}
	for path, want := range cases {
		if _, err := ReadFile(path); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func FuzzParseObject(f *testing.F) {
	for text := range mistakes {
		f.Add([]byte(text))
	}
	f.Add([]byte(`{"a" : [1, {"b": null}], "c": {"d": "\n"}, "": -0.5}`))
	values := func(t *testing.T, o *Object) (all []any) {
		for _, key := range o.Keys() {
			raw, _ := o.Get(key)
			compact, err := json.Marshal(raw)
			must(t, err)
			all = append(all, key, string(compact))
		}
		return all
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		o, err := ParseObject("f.json", data)
		if err != nil {
			if _, ok := errors.AsType[*FileError](err); !ok {
				t.Fatalf("%T: %v", err, err)
			}
			return
		}
		out, err := o.Indented()
		must(t, err)
		again, err := ParseObject("f.json", out)
		must(t, err)
		if !reflect.DeepEqual(values(t, o), values(t, again)) {
			t.Fatalf("%q came back as %q", data, out)
		}
	})
}
