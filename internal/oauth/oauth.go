// Package oauth is the OAuth 2.1 authorization server of serve --public-url: public
// clients, dynamic registration, the code flow with PKCE, refresh and revocation.
//
// Anyone on the internet can reach it. Until someone types a sign-in code from an
// admin's phone, it keeps nothing, logs nothing, fetches nothing and tells nobody.
// Package grant has the state.
package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/grant"
)

const (
	// ToolsPath is where the tools are.
	ToolsPath = "/mcp"
	// MetadataPath is where the server describes itself (RFC 8414).
	MetadataPath = "/.well-known/oauth-authorization-server"
	// ScopeRead is what every grant has.
	ScopeRead = "read"
	// ScopeWrite comes from the sign-in code, whatever the client asks for.
	ScopeWrite = "write"
	// maxBody is several times the largest honest request.
	maxBody = 16 << 10
)

// Issuer reads a public URL, with or without ToolsPath, and returns its origin.
func Issuer(publicURL string) (string, error) {
	u, err := url.Parse(publicURL)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && !isLoopback(u) {
		return "", chat.Invalid.Errorf("%q is not an HTTPS address. Give your tunnel's, such as https://wa.example.com, or http://127.0.0.1:PORT to try it out", publicURL)
	}
	if path := strings.TrimSuffix(u.Path, "/"); path != "" && path != ToolsPath || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", chat.Invalid.Errorf("%q has more than a host. Sign-in needs a whole host name, so give only %s://%s", u.Redacted(), u.Scheme, u.Host)
	}
	usualPort := map[string]string{"https": ":443", "http": ":80"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort), nil
}

func isLoopback(u *url.URL) bool {
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "http" && (u.Hostname() == "localhost" || ip.IsLoopback())
}

// A Server signs clients in.
type Server struct {
	// Issuer comes from the command line. No request has a say in it.
	Issuer string
	Grants grant.Store
	Log    *slog.Logger
	// Tell lets the admins know of a new grant. If it fails, there is no grant.
	Tell func(context.Context, grant.Grant) error
}

// Resource is the address of the tools, and the audience of every token.
func (s *Server) Resource() string { return s.Issuer + ToolsPath }

// isResource judges a resource parameter. Some clients leave it out when they refresh.
func (s *Server) isResource(given string) bool {
	issuer, _ := Issuer(given)
	return given == "" || issuer == s.Issuer
}

// Route adds the server's endpoints.
func (s *Server) Route(mux *http.ServeMux) {
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET " + MetadataPath: s.metadata,
		"POST /register":      register,
		"GET /authorize":      s.authorize,
		"POST /authorize":     s.authorize,
		"POST /token":         s.token,
		"POST /revoke":        s.revoke,
	} {
		mux.Handle(pattern, http.MaxBytesHandler(handle, maxBody))
	}
}

func (s *Server) metadata(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, map[string]any{
		"issuer":                                         s.Issuer,
		"authorization_endpoint":                         s.Issuer + "/authorize",
		"token_endpoint":                                 s.Issuer + "/token",
		"registration_endpoint":                          s.Issuer + "/register",
		"revocation_endpoint":                            s.Issuer + "/revoke",
		"scopes_supported":                               []string{ScopeRead, ScopeWrite},
		"response_types_supported":                       []string{"code"},
		"grant_types_supported":                          []string{"authorization_code", "refresh_token"},
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          []string{"none"},
		"revocation_endpoint_auth_methods_supported":     []string{"none"},
		"authorization_response_iss_parameter_supported": true,
	})
}

// Scopes returns those of a grant.
func Scopes(g grant.Grant) []string {
	if g.Write {
		return []string{ScopeRead, ScopeWrite}
	}
	return []string{ScopeRead}
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		refuse(w, "invalid_request", "the body is not a form of at most 16 KiB")
		return
	}
	form := r.PostForm
	client := form.Get("client_id")
	if client == "" { // some libraries send even a public client's id this way
		client, _, _ = r.BasicAuth()
	}
	if !s.isResource(form.Get("resource")) {
		refuse(w, "invalid_target", "the only resource is "+s.Resource())
		return
	}
	var tokens grant.Tokens
	var err error
	switch form.Get("grant_type") {
	case "authorization_code":
		request := grant.Request{Client: client, Redirect: form.Get("redirect_uri"), Audience: s.Resource()}
		tokens, err = s.Grants.Exchange(form.Get("code"), form.Get("code_verifier"), request)
	case "refresh_token":
		tokens, err = s.Grants.Refresh(form.Get("refresh_token"), client, s.Resource())
	default:
		refuse(w, "unsupported_grant_type", "use authorization_code or refresh_token")
		return
	}
	switch {
	case errors.Is(err, grant.ErrReused):
		s.Log.Warn("grant ended", "name", tokens.Name, "why", err)
		refuse(w, "invalid_grant", err.Error())
	case errors.Is(err, grant.ErrInvalid):
		refuse(w, "invalid_grant", err.Error())
	case err != nil:
		fail(w)
	default:
		answer(w, http.StatusOK, map[string]any{
			"token_type":    "Bearer",
			"access_token":  tokens.Access,
			"refresh_token": tokens.Refresh,
			"expires_in":    int(grant.AccessLife.Seconds()),
			"scope":         strings.Join(Scopes(tokens.Grant), " "),
		})
	}
}

// revoke answers the same for a token that it does not know (RFC 7009).
func (s *Server) revoke(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil || r.PostForm.Get("token") == "" {
		refuse(w, "invalid_request", "send a form with the token")
		return
	}
	ended, err := s.Grants.Revoke(r.PostForm.Get("token"))
	if err == nil {
		s.Log.Info("grant ended", "name", ended.Name, "why", "its client signed out")
	} else if !errors.Is(err, grant.ErrInvalid) {
		fail(w)
		return
	}
	answer(w, http.StatusOK, struct{}{})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

func refuse(w http.ResponseWriter, code, why string) {
	answer(w, http.StatusBadRequest, map[string]string{"error": code, "error_description": why})
}

// Trouble is all that the internet is told of a fault on this computer.
const Trouble = "The server has a problem. On its computer, run: whatsapp-channel doctor"

func fail(w http.ResponseWriter) {
	answer(w, http.StatusServiceUnavailable, map[string]string{"error": "temporarily_unavailable", "error_description": Trouble})
}
