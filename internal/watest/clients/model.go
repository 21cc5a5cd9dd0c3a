package clients

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"whatsapp-channel/internal/watest"
)

// A Request is what a client has asked of the model.
type Request struct {
	From  Kind
	Model string
	Tools []string // the names of those on offer; one in a namespace is "namespace__name"
	// Text is the user's newest message, with whatever the client has added to it.
	Text string
	// Results are the outputs of the tools called since that message, oldest first.
	Results []string
	Body    string // the whole request, as JSON
}

// A Reply is what the model does: it says Text, then makes its Calls.
type Reply struct {
	Text  string
	Calls []Call
	// Status, if set, makes it an API error with Text as its message.
	Status int
	// Hang makes it answer nothing, until the client gives up.
	Hang bool
}

// A Call is one use of a tool.
type Call struct {
	Tool  string
	Input map[string]any
}

// Say is a final answer.
func Say(text string) Reply { return Reply{Text: text} }

// Use calls one tool. An MCP tool is mcp__SERVER__TOOL for both clients.
func Use(tool string, input map[string]any) Reply { return Reply{Calls: []Call{{tool, input}}} }

// Fail is an API error.
func Fail(status int, message string) Reply { return Reply{Status: status, Text: message} }

// Shell runs a command, in the way that makes the asking client seek approval.
func (r Request) Shell(command string) Reply {
	if r.From == Codex {
		return Use("exec_command", map[string]any{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "a test"})
	}
	return Use("Bash", map[string]any{"command": command, "description": "a test"})
}

// A Model speaks Anthropic's Messages API and OpenAI's Responses API.
type Model struct {
	URL string

	mu       sync.Mutex
	requests []Request
}

// NewModel serves a script until the test ends. Requests run it side by side, and
// it may block.
func NewModel(t watest.TB, script func(Request) Reply) *Model {
	m, over := new(Model), make(chan struct{})
	serve := func(from Kind, read func([]byte, *Request) error, write func(stream, Request, Reply)) http.HandlerFunc {
		return func(w http.ResponseWriter, in *http.Request) {
			body, err := io.ReadAll(in.Body)
			if err != nil {
				return // the client was killed
			}
			r := Request{From: from, Body: string(body)}
			if err := read(body, &r); err != nil {
				t.Errorf("the model cannot read a request from %s: %v", from, err)
			}
			id := m.record(r)
			switch reply := script(r); {
			case reply.Hang:
				select {
				case <-in.Context().Done():
				case <-over:
				}
			case reply.Status != 0:
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(reply.Status)
				_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": reply.Text}})
			default:
				w.Header().Set("Content-Type", "text/event-stream")
				write(stream{w, id}, r, reply)
			}
		}
	}
	site := http.NewServeMux()
	site.HandleFunc("POST /v1/messages", serve(Claude, readMessages, writeMessage))
	site.HandleFunc("POST /v1/responses", serve(Codex, readInput, writeResponse))
	server := httptest.NewServer(site)
	t.Cleanup(func() {
		close(over)
		server.Close()
	})
	m.URL = server.URL
	return m
}

func (m *Model) record(r Request) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, r)
	return len(m.requests)
}

// Requests returns the requests so far whose Text contains text, oldest first.
func (m *Model) Requests(text string) []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.requests), func(r Request) bool { return !strings.Contains(r.Text, text) })
}

type object = map[string]any

// A stream is one answer, as server-sent events.
type stream struct {
	w  io.Writer
	id int
}

func (s stream) send(kind string, event object) {
	event["type"] = kind
	fmt.Fprintf(s.w, "event: %s\ndata: %s\n\n", kind, encode(event))
}

// name returns an id that no other item of any answer has.
func (s stream) name(prefix string, n int) string { return fmt.Sprintf("%s_%d_%d", prefix, s.id, n) }

func encode(v any) string {
	data, _ := json.Marshal(v) // scripts give plain values
	return string(data)
}

// content is text or a list of blocks: both APIs take either.
type content []struct {
	Type, Text string
	Content    content
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	type blocks content
	return json.Unmarshal(data, (*blocks)(c))
}

func (c content) text() string {
	var parts []string
	for _, block := range c {
		if block.Text != "" {
			parts = append(parts, block.Text)
		}
	}
	return strings.Join(parts, "\n")
}
