package oauth

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/grant"
)

const (
	issuer   = "https://wa.example.com"
	callback = "https://claude.ai/api/mcp/auth_callback"
	verifier = "a-verifier-of-at-least-forty-three-characters"
)

// A scene is a server on a fake clock, with one registered client. No request leaves the process.
type scene struct {
	*Server
	t      *testing.T
	dir    config.Dir
	client string
	told   []string
	log    strings.Builder
}

func play(t *testing.T, story func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sc := &scene{t: t, dir: config.Dir(t.TempDir())}
		sc.Server = &Server{Issuer: issuer, Grants: grant.In(sc.dir), Log: slog.New(slog.NewTextHandler(&sc.log, nil))}
		sc.Tell = func(_ context.Context, g grant.Grant) error {
			sc.told = append(sc.told, g.Name)
			return nil
		}
		sc.client = sc.register("Claude", callback)["client_id"]
		story(sc)
	})
}

func (sc *scene) do(method, target, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(sc.t.Context(), method, target, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	mux, w := http.NewServeMux(), httptest.NewRecorder()
	sc.Route(mux)
	mux.ServeHTTP(w, r)
	return w
}

// texts returns the fields of a JSON answer that are strings.
func texts(w *httptest.ResponseRecorder) (fields map[string]string) {
	_ = json.Unmarshal(w.Body.Bytes(), &fields)
	return fields
}

func (sc *scene) register(name string, redirects ...string) map[string]string {
	body, _ := json.Marshal(map[string]any{"client_name": name, "redirect_uris": redirects})
	return texts(sc.do("POST", "/register", string(body)))
}

func encode(form, changes url.Values) string {
	maps.Copy(form, changes)
	return form.Encode()
}

func (sc *scene) page(changes url.Values) string {
	sum := sha256.Sum256([]byte(verifier))
	return "/authorize?" + encode(url.Values{
		"client_id": {sc.client}, "redirect_uri": {callback}, "response_type": {"code"}, "state": {"s"}, "resource": {issuer + "/mcp"},
		"code_challenge_method": {"S256"}, "code_challenge": {base64.RawURLEncoding.EncodeToString(sum[:])},
	}, changes)
}

func (sc *scene) connect() string {
	code, err := sc.Grants.NewCode(grant.Terms{})
	sc.want(err, nil)
	return code
}

// returned is what the browser carries back to the client.
func returned(w *httptest.ResponseRecorder) url.Values {
	back, _ := url.Parse(w.Header().Get("Location"))
	return back.Query()
}

// consent returns the authorization code, if the sign-in code earns one.
func (sc *scene) consent(code string) string {
	return returned(sc.do("POST", sc.page(nil), url.Values{"code": {code}}.Encode())).Get("code")
}

func (sc *scene) exchange(code string, changes url.Values) map[string]string {
	return texts(sc.do("POST", "/token", encode(url.Values{
		"grant_type": {"authorization_code"}, "client_id": {sc.client}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {callback},
	}, changes)))
}

func (sc *scene) signIn() map[string]string { return sc.exchange(sc.consent(sc.connect()), nil) }

func (sc *scene) refresh(tokens map[string]string) map[string]string {
	return texts(sc.do("POST", "/token", url.Values{"grant_type": {"refresh_token"}, "client_id": {sc.client}, "refresh_token": {tokens["refresh_token"]}}.Encode()))
}

func (sc *scene) works(tokens map[string]string) bool {
	_, _, err := sc.Grants.Verify(tokens["access_token"], sc.Resource())
	return err == nil
}

func (sc *scene) file() string {
	data, _ := os.ReadFile(sc.dir.Join(grant.File))
	return string(data)
}

func (sc *scene) want(got, want any) {
	sc.t.Helper()
	if got != want {
		sc.t.Errorf("got %v, want %v", got, want)
	}
}

func (sc *scene) wantIn(text, part string, want bool) {
	sc.t.Helper()
	if strings.Contains(text, part) != want {
		sc.t.Errorf("%q in the text is not %v:\n%s", part, want, text)
	}
}
