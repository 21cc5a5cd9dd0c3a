package channel

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func TestABatchIsAnsweredOnOneLine(t *testing.T) {
	const notice = `{"jsonrpc":"2.0","method":"notice"}`
	call := func(id string) string { return `{"jsonrpc":"2.0","id":` + id + `,"method":"ping"}` }
	for _, c := range []struct{ name, in, want string }{
		{"calls", "[" + call("1") + "," + notice + "," + call(`"b"`) + "]\n" + call("3"), `[1,"b"] 3`},
		{"one call", " [" + call("1") + "]", "[1]"},
		{"notifications only", "[" + notice + "]\n" + call("1"), "1"},
		{"a bad member", "[7," + call("1") + "]", "[-32600,1]"},
		{"only bad members", "[7,[]]", "[-32600,-32600]"},
		{"an id twice", "[" + call("1") + "," + call("1") + "]", "[-32600,1]"},
		{"empty", "[]", "-32600"},
		{"too many", "[" + strings.Repeat(notice+",", maxBatch) + notice + "]", "-32600"},
		{"cut short", "[" + call("1"), "-32700"},
	} {
		var out strings.Builder
		p := newPipe(strings.NewReader(c.in), &out, func(string, json.RawMessage) bool { return true })
		for {
			message, err := p.Read(t.Context())
			if err != nil {
				break
			}
			if err := p.Write(t.Context(), &jsonrpc.Response{ID: message.(*jsonrpc.Request).ID, Result: []byte("{}")}); err != nil {
				t.Fatal(err)
			}
		}
		var lines []string
		for line := range strings.Lines(out.String()) {
			var answer any
			if err := json.Unmarshal([]byte(line), &answer); err != nil {
				t.Fatal(err)
			}
			short, _ := json.Marshal(outline(answer))
			lines = append(lines, string(short))
		}
		if got := strings.Join(lines, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// outline reduces each answer to its error's code, else its id.
func outline(answer any) any {
	if batch, ok := answer.([]any); ok {
		for i := range batch {
			batch[i] = outline(batch[i])
		}
		return batch
	}
	fields := answer.(map[string]any)
	if failure, ok := fields["error"].(map[string]any); ok {
		return failure["code"]
	}
	return fields["id"]
}
