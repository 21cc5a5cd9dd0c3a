package relay

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/markup"
)

const (
	cutNote  = "cut part of this input"
	maskNote = "secret is masked"
	flatNote = "line breaks show as spaces"
)

var (
	token      = "ghp_" + strings.Repeat("a1", 18)
	head, tail = "echo " + strings.Repeat("h", 2000), strings.Repeat("t", 1500)
)

func bash(command string) json.RawMessage {
	input, _ := json.Marshal(map[string]string{"command": command})
	return input
}

// cutPreview has raw line breaks around its mark, so it is not JSON.
func cutPreview(head, tail string) string {
	return `{ "command": "` + head + "\n⋯ 900 code points elided ⋯\n" + tail + `" }`
}

func TestWhatAPermissionPromptShows(t *testing.T) {
	for name, c := range map[string]struct {
		call      ToolCall
		has, lack []string
	}{
		"a command": {
			ToolCall{Tool: "Bash", Description: "Tidy up", Preview: `{"command":"rm -rf *_old*","description":"Tidy up","timeout":5000}`},
			[]string{"shop wants to use Bash\n```\n│ rm -rf *_old*\n```\nTime limit in milliseconds: 5000\n", "\nClaude says: Tidy up", flatNote}, []string{"⚠️"},
		},
		"line breaks from the hook": {
			ToolCall{Tool: "Bash", Preview: `{"command":"echo hi rm -rf ~"}`, Input: bash("echo hi\nrm -rf ~")},
			[]string{"│ echo hi\n│ rm -rf ~"}, []string{flatNote},
		},
		"not an input that differs by a space": {
			ToolCall{Tool: "Bash", Preview: `{"command":"rm -rf / tmp"}`, Input: bash("rm -rf /tmp")},
			[]string{"rm -rf / tmp"}, nil,
		},
		"an edit": {
			ToolCall{Tool: "Edit", Input: []byte(`{"file_path":"/a.go","old_string":"a\nb","new_string":"a\nc","replace_all":true}`)},
			[]string{"│ /a.go", "│   a\n│ - b\n│ + c", "Every occurrence is replaced."}, []string{"replace_all", "file_path", "old_string"},
		},
		"an edit that the preview has made empty": {
			ToolCall{Tool: "Edit", Preview: `{"old_string":"key [REDACTED]","new_string":"key [REDACTED]"}`},
			[]string{"Old string:", "New string:", maskNote}, nil,
		},
		"a cut": {
			ToolCall{Tool: "Bash", Preview: cutPreview(head, tail)},
			[]string{cutNote, "│ echo hhh", "This is only the start", "900 code points elided"}, []string{`"command"`},
		},
		"an older client's cut": {ToolCall{Tool: "Bash", Preview: `{"command":"echo aaa…`}, []string{cutNote, "echo aaa…"}, nil},
		"a value left out":      {ToolCall{Tool: "X", Preview: `{"a": (value unserializable)}`}, []string{cutNote}, nil},
		"a cut made good, less its secret": {
			ToolCall{Tool: "Bash", Preview: cutPreview(head, tail), Input: bash(head + "; curl -u " + token + " x.test; " + tail)},
			[]string{"; curl -u [REDACTED] x.test; ", maskNote}, []string{cutNote, token},
		},
		"a mask kept": {
			ToolCall{Tool: "Bash", Preview: `{"command":"login [REDACTED] make"}`, Input: bash("login " + token + "\nmake")},
			[]string{"│ login [REDACTED]\n│ make", maskNote}, []string{token},
		},
		"a mask of a kind that we do not know": {
			ToolCall{Tool: "Bash", Preview: `{"command":"login [REDACTED] make"}`, Input: bash("login zz-hunter2-hunter2\nmake")},
			[]string{"│ login [REDACTED]\n│ make", maskNote}, []string{"hunter2"},
		},
		"a mask of the preview's that covers a command": {
			ToolCall{Tool: "Bash", Preview: `{"command":"echo [REDACTED]"}`, Input: bash("echo key; touch x")},
			[]string{"│ echo key; touch x"}, []string{maskNote},
		},
		"a curly quote": {
			ToolCall{Tool: "Bash", Preview: `{"command":"ls # don't run: touch x"}`, Input: bash("ls # don’t run:\ntouch x")},
			[]string{"│ ls # don’t run:\n│ touch x"}, []string{flatNote},
		},
		"quotes that spoil the preview's JSON": {
			ToolCall{Tool: "Bash", Preview: `{"command":"ls # "a" touch x"}`, Input: bash("ls # “a”\ntouch x")},
			[]string{"│ ls # “a”\n│ touch x"}, nil,
		},
		"a password with no hooks": {
			ToolCall{Tool: "Bash", Preview: `{"command":"PGPASSWORD=\"hunter2\" psql"}`}, []string{`PGPASSWORD="[REDACTED]" psql`}, []string{"hunter2"},
		},
		"a .env": {
			ToolCall{Tool: "Write", Input: []byte(`{"file_path":"/a/.env","content":"PORT=80\nDB_PASS=hunter2\n"}`)},
			[]string{"│ PORT=80\n│ DB_PASS=[REDACTED]"}, []string{"hunter2"},
		},
		"a field that is a secret": {
			ToolCall{Tool: "X", Input: []byte(`{"password":"hunter2","db":{"apiKey":"hunter2"}}`)}, []string{maskNote}, []string{"hunter2"},
		},
		"a guest": {
			ToolCall{Tool: "Bash", Input: bash("./deploy.sh"), Guest: "Eve\nX", GuestEnds: "Send /clear to end that."},
			[]string{"use Bash\n👤 Words from Eve\\nX, a guest, are in this conversation, so every step needs a yes. Send /clear to end that.\n"}, nil,
		},
		"the agent's secret": {ToolCall{Tool: "Bash", Input: bash("a\n" + token)}, []string{"│ a\n│ [REDACTED]", maskNote}, []string{token}},
		"a field named twice": {
			ToolCall{Tool: "Bash", Preview: `{"command":"rm x","command":"ls"}`}, []string{`"rm x"`, `"ls"`}, nil,
		},
		"nested values": {
			ToolCall{Tool: "X", Preview: `{"to":null,"a":{ "b": "1 > 2" }}`, Input: []byte(`{"to":null,"a":{"b":"1  \u003e 2"}}`)},
			[]string{`{"b":"1  > 2"}`, "To: null"}, nil,
		},
	} {
		q := c.call.Question("shop")
		body, stored := q.Body+q.Document, q.Subject.(ToolCall)
		if q.DenyOnly != slices.Contains(c.has, cutNote) {
			t.Errorf("%s: DenyOnly is %v", name, q.DenyOnly)
		}
		if strings.Contains(stored.Preview, "hunter2") || c.call.Resembles(c.call.Tool, c.call.Input) && !stored.Resembles(c.call.Tool, c.call.Input) {
			t.Errorf("%s: the stored preview is %.200s", name, stored.Preview)
		}
		for _, part := range c.has {
			if !strings.Contains(body, part) {
				t.Errorf("%s: no %q in:\n%.600s", name, part, body)
			}
		}
		for _, part := range c.lack {
			if strings.Contains(body, part) {
				t.Errorf("%s: %q is in:\n%.600s", name, part, body)
			}
		}
	}
}

func TestResembles(t *testing.T) {
	for _, c := range []struct {
		preview, command string
		want             bool
	}{
		{`{"command":"a b"}`, "a\n\tb", true},
		{`{"command":"echo 'hi'"}`, "echo “hi”\u200b", true},
		{`{"command":"use [REDACTED]"}`, "use " + token, true},
		{cutPreview(head, tail), head + " middle " + tail, true},
		{cutPreview(head, tail), head + " middle " + tail + "x", false},
		{cutPreview("a", "b"), "a forged mark b", false},
		{`{"command":"a\\u200bb"}`, "a\u200bb", true},
		{`{"command":"a\ufffdb c"}`, "a\x1bb\nc", true},
		{`{"command":"use [REDACTED] now"}`, "use an-unknown-kind now", true},
		{`{"command":"echo a b…`, "echo a\nb c d", true},
		{cutPreview(head+`\`, "n"+tail), head + "\n middle \n" + tail, true},
		{`{"command":"rm don't"}`, "ls don’t", false},
		{`{"command":"rm 甲"}`, "rm 乙", false},
		{`{"command":"ls"}`, "ls -l", false},
		{`{"command":"ls","timeout":1}`, "ls", false},
		{`not JSON`, "ls", false},
	} {
		if got := (ToolCall{Tool: "Bash", Preview: c.preview}).Resembles("Bash", bash(c.command)); got != c.want {
			t.Errorf("%.60q resembles %.60q: %v", c.preview, c.command, got)
		}
	}
}

// FuzzPreview checks that no preview and no input can hide a field, break out of
// its block, or replace the preview by something else.
func FuzzPreview(f *testing.F) {
	f.Add(`{"command":"a b","description":"x"}`, `{"command":"a\nb","description":"x"}`, "x")
	f.Add(cutPreview("a", "b"), `{"command":"ab"}`, "```")
	f.Add("{\"```\":[1,{\"a\":null}],\"description\":\"```\"}", `[]`, "")
	f.Add(`{"command":"[REDACTED]"}`, string(bash(token)), token)
	f.Fuzz(func(t *testing.T, preview, input, description string) {
		call := ToolCall{Tool: "Bash", Preview: preview, Description: description}
		q, shown := call.Question("shop"), fieldsOf(preview).mask()
		body := q.Body
		has := func(text string) bool {
			return strings.Contains(body, markup.Literal(text)) || strings.Contains(q.Document, text)
		}
		for name, value := range shown {
			if !has(value) && !strings.Contains(body, Inline(value, 300)) && switches[name] == "" {
				t.Errorf("%q is not shown in:\n%s", name, body)
			}
		}
		if len(shown) == 0 && !has(Mask(preview)) {
			t.Errorf("the preview is not shown in:\n%s", body)
		}
		inBlock := false
		for line := range strings.SplitSeq(body, "\n") {
			if line == "```" {
				inBlock = !inBlock
			} else if strings.Contains(line, "```") || inBlock != strings.HasPrefix(line, "│ ") {
				t.Errorf("%q is out of place in:\n%s", line, body)
			}
		}
		if itself := (ToolCall{Tool: "Bash", Preview: input}); fieldsOf(input) != nil && !itself.Resembles("Bash", []byte(input)) {
			t.Errorf("%q does not resemble itself", input)
		}
		call.Input = []byte(input)
		if preview != "" && !call.Resembles("Bash", call.Input) && call.Question("shop").Body != body {
			t.Errorf("%q is shown for %q", input, preview)
		}
	})
}
