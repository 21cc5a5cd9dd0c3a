package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"whatsapp-channel/internal/watest"
)

const (
	claudeCallback = "https://claude.ai/api/mcp/auth_callback"
	pkceVerifier   = "a-verifier-of-at-least-forty-three-characters"
)

// A publicServer is serve --public-url behind a reverse proxy on loopback, as behind a tunnel.
type publicServer struct {
	t      *testing.T
	w      *watest.World
	url    string // where requests go
	public string // what serve calls itself
	serve  *watest.Process
	target atomic.Pointer[url.URL]
	// authorization, once set, is added to each request.
	authorization atomic.Pointer[string]
}

func servePublic(t *testing.T, w *watest.World) *publicServer {
	t.Helper()
	p := &publicServer{t: t, w: w}
	tunnel := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(p.target.Load())
		r.Out.Host = r.In.Host
		if value := p.authorization.Load(); value != nil {
			r.Out.Header.Set("Authorization", *value)
		}
	}})
	t.Cleanup(tunnel.Close)
	p.url, p.public = tunnel.URL, tunnel.URL
	p.start()
	return p
}

func (p *publicServer) start(args ...string) {
	p.t.Helper()
	p.serve = p.w.Serve(append([]string{"--http", ":0", "--public-url", p.public}, args...)...)
	_, address, _ := strings.Cut(p.serve.WaitFor("Lead your tunnel to "), "tunnel to ")
	target, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		p.t.Fatal(err)
	}
	p.target.Store(target)
}

// code sends a command such as /connect from the admin's phone, and returns the code that comes back.
func (p *publicServer) code(command string) string {
	p.t.Helper()
	p.w.Admin.Send(command)
	return regexp.MustCompile(`\w{4}-\w{4}`).FindString(p.w.Admin.WaitFor("Your sign-in code is").Text)
}

// post follows no redirect: it returns where that leads, and otherwise the body.
func (p *publicServer) post(address, kind, body string) string {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		p.t.Fatal(err)
	}
	request.Header.Set("Content-Type", kind)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusSeeOther {
		return response.Header.Get("Location")
	}
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func (p *publicServer) postForm(address string, form url.Values) string {
	p.t.Helper()
	return p.post(address, "application/x-www-form-urlencoded", form.Encode())
}

// consent types a code into the page at this address, and returns where the browser goes next.
func (p *publicServer) consent(page, code string) string {
	p.t.Helper()
	return p.postForm(page, url.Values{"code": {code}})
}

// register returns a new client's id and the address of its consent page.
func (p *publicServer) register(name string) (id, page string) {
	p.t.Helper()
	answer := p.post(p.url+"/register", "application/json", `{"client_name":"`+name+`","redirect_uris":["`+claudeCallback+`"]}`)
	id, _ = decode[map[string]any](p.t, answer)["client_id"].(string)
	challenge := sha256.Sum256([]byte(pkceVerifier))
	return id, p.url + "/authorize?" + url.Values{
		"client_id": {id}, "response_type": {"code"}, "redirect_uri": {claudeCallback}, "resource": {p.public + "/mcp"},
		"code_challenge_method": {"S256"}, "code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])},
	}.Encode()
}

// signIn goes through all of a sign-in with a code, as claude.ai is documented to.
func (p *publicServer) signIn(name, code string) httpClient {
	p.t.Helper()
	id, page := p.register(name)
	back, err := url.Parse(p.consent(page, code))
	if err != nil {
		p.t.Fatal(err)
	}
	answer := p.postForm(p.url+"/token", url.Values{
		"grant_type": {"authorization_code"}, "client_id": {id}, "code": {back.Query().Get("code")},
		"code_verifier": {pkceVerifier}, "redirect_uri": {claudeCallback},
	})
	token, ok := decode[map[string]any](p.t, answer)["access_token"].(string)
	if !ok {
		p.t.Fatalf("no token: %s", answer)
	}
	return httpClient{p.t, p.url + "/mcp", map[string]string{"Authorization": "Bearer " + token}}
}
