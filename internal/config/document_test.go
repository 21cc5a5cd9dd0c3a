package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
	"// {}":                            "line 1: the file is empty",
	"{\n# note\n}":                     "line 2: start a comment with //",
	"{\n/* note\n}\n":                  "line 3: the file ends too early",
	"{\n// Jos\xe9\n}":                 "line 2: it is not in UTF-8",
	"{\"a\": \"x”,\n\"b\": 1}":         "line 1: use straight double quotes",
	"{\r\na: 1}":                       "line 2: put keys and text in double quotes",
	"{\"a\": [,]}":                     "line 1: invalid character ','",
	"{\n“a”: 1}":                       "line 2: use straight double quotes",
	"{\"a\": 1\n\"b\": 2}":             "line 2: a comma is missing",
	"{\"a\": [+1555]}":                 "line 1: put the number in double quotes",
	"{\"a\": \"C:\\Users\"}":           "line 1: a backslash must be doubled",
	"{\"a\": \"x,\n\"b\": 1}":          "line 1: a value is cut short",
	"{\n\"a\": [":                      "line 2: the file ends too early",
	"{\u00a0}":                         "line 1: the character U+00A0",
	"{\x00}\x00":                       "line 1: it is not in UTF-8",
	"{}\n{}":                           "line 2: invalid character",
	"{\"a\": 1,\n\"\\u0061\": 2}":      `line 2: the key "a" is given twice`,
	"{\"a\": [{\"b\":1,\n\n\"b\":2}]}": `line 3: the key "b" is given twice`,
}

func TestMistakesNameTheLineAndCause(t *testing.T) {
	for text, want := range mistakes {
		if _, err := ParseDocument("f.json", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "f.json, "+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, err := ParseDocument("f.json", []byte(`{"a":`+strings.Repeat("[", 1<<20))); err == nil {
		t.Error("endless nesting was accepted")
	}
}

func TestByteOrderMarks(t *testing.T) {
	const text = "{ // note\r\n\"é\": \"ü\",} // end"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, data := range []string{text, "\ufeff" + text, little, big, strings.ReplaceAll(text, "\n", "")} {
		o, err := ParseDocument("f.json", []byte(data))
		must(t, err)
		if got := o.Get("é").JSON(); string(got) != `"ü"` {
			t.Errorf("%q: got %s", data, got)
		}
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

func FuzzParseDocument(f *testing.F) {
	for text := range mistakes {
		f.Add([]byte(text))
	}
	f.Add([]byte(`{"a" : [1, {"b": null}], "c": {"d": "\n"}, "": -0.5}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := ParseDocument("f.json", data)
		if err != nil {
			if _, ok := errors.AsType[*FileError](err); !ok {
				t.Fatalf("%T: %v", err, err)
			}
			return
		}
		if d.Changed() || !json.Valid(d.JSON()) {
			t.Fatalf("%q came back as %q", data, d.Bytes())
		}
	})
}
