package setup

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"whatsapp-channel/internal/config"
)

func TestRelayoutKeepsWhatHasNotChanged(t *testing.T) {
	for _, c := range [][3]string{
		{`{}`, `{"a":[1]}`, "{\n  \"a\": [\n    1\n  ]\n}"},
		{"{\n\t\"a\" : [1.0, \"\\u00e9\"] ,\n\t\"b\": 1\n}", `{"a":[1.0,"\u00e9"],"c":{"d":1}}`, "{\n\t\"a\" : [1.0, \"\\u00e9\"],\n\t\"c\": {\n\t\t\"d\": 1\n\t}\n}"},
		{"{\r\n  \"a,b\": [\r\n    1,\r\n    1\r\n  ]\r\n}", `{"a,b":[1,1,2]}`, "{\r\n  \"a,b\": [\r\n    1,\r\n    1,\r\n    2\r\n  ]\r\n}"},
	} {
		if got := string(relayout([]byte(c[0]), []byte(c[1]))); got != c[2] {
			t.Errorf("%q with %s is %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestRelayoutNeverChangesTheMeaning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	space := func() string { return pick("", " ", "\n  ", "\r\n\t") }
	var value func(depth, kind int) string
	value = func(depth, kind int) string {
		if kind == 2 || depth == 0 {
			return pick("1", "null", `"a,\"]"`, "1e3")
		}
		var parts []string
		for _, i := range random.Perm(4)[:random.IntN(4)] {
			key := []string{[]string{`"a"`, `","`, `"{"`, `""`}[i] + space() + ":", ""}[kind]
			parts = append(parts, space()+key+space()+value(depth-1, random.IntN(3))+space())
		}
		return "{["[kind:kind+1] + strings.Join(parts, ",") + space() + "}]"[kind:kind+1]
	}
	for range 3000 {
		old, fresh := value(3, 0), compact([]byte(value(3, 0)))
		if got := relayout([]byte(old), []byte(fresh)); !json.Valid(got) || compact(got) != fresh {
			t.Fatalf("%q with %s is %q", old, fresh, got)
		}
	}
}

func TestEditKeepsALinkItsModeAndAByteOrderMark(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it has neither modes nor, for most users, links")
	}
	target, link := filepath.Join(t.TempDir(), "dotfile"), filepath.Join(t.TempDir(), "settings.json")
	must(t, os.WriteFile(target, []byte("\ufeff{\"a\": 1}\n\n"), 0o600), os.Chmod(target, 0o640), os.Symlink(target, link))
	change := editJSON(&Change{File: link}, func(file *config.Object) error { return file.SetValue("a", 2) })
	must(t, os.WriteFile(target, []byte("\ufeff{\"a\": 1, \"later\": true}\n\n"), 0), change.Apply(t.Context()))
	text, _ := os.ReadFile(target)
	if info, _ := os.Stat(target); string(text) != "\ufeff{\"a\": 2, \"later\": true}\n\n" || info.Mode().Perm() != 0o640 {
		t.Errorf("the file is %q, with mode %v", text, info.Mode())
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}
