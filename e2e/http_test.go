package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
)

// An httpClient is one MCP client of serve --http.
type httpClient struct {
	t       *testing.T
	url     string
	headers map[string]string
}

// serveHTTP starts serve on a free port, and returns its address and token.
func serveHTTP(t *testing.T, w *watest.World, args ...string) (url, token string) {
	t.Helper()
	server := w.Serve(append([]string{"--http", ":0"}, args...)...)
	server.WaitFor("Serving")
	_, address, _ := strings.Cut(server.Stdout(), "MCP is at ")
	url, _, _ = strings.Cut(address, ". ")
	path := w.Dir.Join("http-token")
	secret, err := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Fatalf("the token's file is missing or not private: %v", err)
	}
	return url, strings.TrimSpace(string(secret))
}

func dialHTTP(t *testing.T, url, token string) httpClient {
	t.Helper()
	c := httpClient{t, url, map[string]string{"Authorization": "Bearer " + token}}
	c.post("initialize", watest.Args{"protocolVersion": "2025-11-25", "capabilities": watest.Args{}, "clientInfo": watest.Args{"name": "x", "version": "1"}})
	return c
}

func (c httpClient) do(method string, body []byte) (status int, answer string) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url, bytes.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for name, value := range c.headers {
		request.Header.Set(name, value)
	}
	request.Host = c.headers["Host"]
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	if id := response.Header.Get("Mcp-Session-Id"); id != "" {
		c.headers["Mcp-Session-Id"] = id
	}
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (c httpClient) post(method string, params any) (status int, answer string) {
	c.t.Helper()
	body, _ := json.Marshal(watest.Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	return c.do(http.MethodPost, body)
}

func (c httpClient) call(tool string, args watest.Args) string {
	c.t.Helper()
	_, answer := c.post("tools/call", watest.Args{"name": tool, "arguments": args})
	return answer
}

func TestHTTPServesManyClientsWithTheToken(t *testing.T) {
	w := start(t)
	url, token := serveHTTP(t, w)
	wantIn(t, url, "http://127.0.0.1:")
	first, second := dialHTTP(t, url, token), dialHTTP(t, url, token)
	hello := watest.Args{"chat_id": watest.AdminNumber, "text": "over HTTP"}

	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Authorization", "", 401}, {"Authorization", "Bearer ", 401}, {"Authorization", "Bearer " + token[1:], 401},
		{"Host", "example.com", 403}, {"Origin", "https://example.com", 403}, {"Origin", "null", 403},
	} {
		wrong := httpClient{t, url, maps.Clone(first.headers)}
		wrong.headers[c.header] = c.value
		if status, answer := wrong.post("tools/call", watest.Args{"name": "reply", "arguments": hello}); status != c.status {
			t.Errorf("%s: %q gave %d, %s", c.header, c.value, status, answer)
		}
	}
	status, health := httpClient{t, strings.Replace(url, "/mcp", "/healthz", 1), nil}.do(http.MethodGet, nil)
	wantEqual(t, [2]any{status, health}, [2]any{200, "ok\n"})
	status, _ = first.do(http.MethodPost, []byte("{"))
	wantEqual(t, status, 400)
	w.Admin.WantNothing()

	// What one client leaves unanswered goes to the next.
	w.Admin.Send("anyone there?")
	wantIn(t, first.call("wait_for_messages", watest.Args{"timeout_s": 10}), "anyone there?")
	first.do(http.MethodDelete, nil)
	wantIn(t, second.call("wait_for_messages", watest.Args{"timeout_s": 10}), "anyone there?", "redelivered")
	wantIn(t, second.call("reply", hello), "sent")
	w.Admin.WaitFor("over HTTP")
	wantIn(t, second.call("reply", watest.Args{"chat_id": watest.StrangerNumber, "text": "hi"}), "NOT_ALLOWED", `"isError":true`)
	audit := w.MustRun("log")
	wantIn(t, audit, "msg=sent", "refused op=reply", "refused http=")
	wantNotIn(t, audit, token[1:], "over HTTP")

	url, same := serveHTTP(t, w, "--read-only")
	wantEqual(t, same, token)
	reader := dialHTTP(t, url, token)
	wantIn(t, reader.call("search_messages", watest.Args{"query": "anyone"}), "anyone there?")
	wantIn(t, reader.call("reply", hello), "unknown tool")
	wantFailure(t, w, "UNAVAILABLE", "serve", "--http", strings.Split(url, "/")[2])
}
