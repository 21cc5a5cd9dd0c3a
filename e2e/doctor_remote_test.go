//go:build unix

package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
)

func TestDoctorGoesThroughTheTunnel(t *testing.T) {
	w := start(t)
	plantScript(t, w, "claude", "echo '2.1.358 (Claude Code)'")
	registerByHand(t, w, w.Command().Path, "")
	w.MustRun("setup", "--yes")
	wantDiagnosis(t, w, "ok remote access: off")
	p := servePublic(t, w)
	p.signIn("Claude", p.code("/connect"))
	wantDiagnosis(t, w, "ok remote access: "+p.url+"/mcp answers; grants: 1", "warning remote access: port 443")

	// Each of these stands between the tunnel and serve, and keeps some paths to itself.
	serve := httputil.NewSingleHostReverseProxy(p.target.Load())
	for finding, obstacle := range map[string]struct {
		path   string
		status int
	}{
		"/mcp answers 502":                       {"/", http.StatusBadGateway},
		"without this server's WWW-Authenticate": {"/", http.StatusUnauthorized},
		"oauth-authorization-server answers 404": {"/.well-known/", http.StatusNotFound},
		"something other than this server":       {"/.well-known/", http.StatusOK},
	} {
		between := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, obstacle.path) {
				http.Error(w, "hunter2", obstacle.status)
			} else {
				serve.ServeHTTP(w, r)
			}
		}))
		p.target.Store(&url.URL{Scheme: "http", Host: between.Listener.Addr().String()})
		wantDiagnosis(t, w, "broken remote access: "+finding)
		between.Close()
	}

	p.serve.Kill()
	wantDiagnosis(t, w, "warning remote access: grants (1) cannot be used")
	if err := os.WriteFile(w.Dir.Join("grants.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantDiagnosis(t, w, "broken remote access: Delete it")
}
