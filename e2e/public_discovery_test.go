package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// The requests go to the port on loopback, with the headers that a tunnel gives them.
func TestAHostedClientFindsOutHowToSignIn(t *testing.T) {
	const public = "https://wa.example.com"
	w := start(t)
	serve := w.Serve("--http", ":0", "--public-url", public)
	_, local, _ := strings.Cut(strings.TrimSpace(serve.WaitFor("Lead your tunnel to ")), "tunnel to ")
	for _, host := range []string{"wa.example.com", strings.TrimPrefix(local, "http://")} {
		ask := func(method, path string, want int) (challenge, body string) {
			t.Helper()
			request, _ := http.NewRequestWithContext(t.Context(), method, local+path, nil) // the address is serve's own
			request.Host = host
			request.Header.Set("X-Forwarded-Host", "other.invalid")
			request.Header.Set("X-Forwarded-For", "127.0.0.1")
			response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			wantEqual(t, response.StatusCode, want)
			text, _ := io.ReadAll(response.Body)
			return response.Header.Get("WWW-Authenticate"), string(text)
		}
		challenge, _ := ask("POST", "/mcp", http.StatusUnauthorized)
		wantIn(t, challenge, `resource_metadata="`+public+`/.well-known/oauth-protected-resource/mcp"`, `scope="read"`)
		for _, path := range []string{"/.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-protected-resource"} {
			_, resource := ask("GET", path, http.StatusOK)
			wantIn(t, resource, `"resource":"`+public+`/mcp"`, `"authorization_servers":["`+public+`"]`)
		}
		_, server := ask("GET", "/.well-known/oauth-authorization-server", http.StatusOK)
		wantIn(t, server, `"issuer":"`+public+`"`, `"code_challenge_methods_supported":["S256"]`,
			`"token_endpoint_auth_methods_supported":["none"]`, `"authorization_response_iss_parameter_supported":true`)
	}

	// Left to itself, the SDK refuses a public Host on a loopback port.
	p := &publicServer{t: t, w: w, url: local, public: public}
	client := p.signIn("Claude", p.code("/connect"))
	client.headers["Host"] = "wa.example.com"
	wantIn(t, client.call("get_status", nil), "ready")

	// The newest protocol has no handshake, and so needs a server without sessions.
	client.headers["Mcp-Protocol-Version"], client.headers["Mcp-Method"] = "2026-07-28", "tools/list"
	status, tools := client.post("tools/list", map[string]any{"_meta": map[string]any{
		"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": map[string]any{},
	}})
	wantEqual(t, status, http.StatusOK)
	wantIn(t, tools, "search_messages")
}
