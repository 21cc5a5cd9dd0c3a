package oauth

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/semaphore"

	"whatsapp-channel/internal/grant"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed consent.html
	consentHTML string
)

// checking lets codes be checked one at a time, in the order they came. Each costs work
// on purpose, and guesses must not take every core from the link.
var checking = semaphore.NewWeighted(1)

// authorize shows the consent page, and takes the code that is typed into it. The form
// posts to the page's own address, so nothing is kept in between.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	c, known := clientOf(query.Get("client_id"))
	redirect := query.Get("redirect_uri")
	if known && len(c.Redirects) == 1 {
		redirect = cmp.Or(redirect, c.Redirects[0])
	}
	back, err := url.Parse(redirect)
	if !known || err != nil || !c.mayReturnTo(redirect) {
		showProblem(w, http.StatusBadRequest, "The client is not registered, or not with this return address. Remove the connector and add it again.")
		return
	}
	if code, why := s.faultIn(query); code != "" {
		s.sendBack(w, r, back, url.Values{"error": {code}, "error_description": {why}})
		return
	}
	if r.Method != http.MethodPost {
		showConsent(w, http.StatusOK, c, back, "")
		return
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != s.Issuer {
		showProblem(w, http.StatusForbidden, "The code came from another site's page. Send /disconnect all, and begin again at "+s.Resource())
		return
	}
	if err := r.ParseForm(); err != nil || r.PostForm.Has("cancel") {
		s.sendBack(w, r, back, url.Values{"error": {"access_denied"}})
		return
	}
	request := grant.Request{Client: query.Get("client_id"), Redirect: redirect, Challenge: query.Get("code_challenge"), Audience: s.Resource()}
	if checking.Acquire(r.Context(), 1) != nil {
		return // they have hung up
	}
	g, code, err := s.Grants.Consent(r.PostForm.Get("code"), request, c.Name, back.Hostname())
	checking.Release(1)
	if err == nil {
		err = s.announce(r, g)
	}
	switch {
	case errors.Is(err, grant.ErrWrongCode):
		showConsent(w, http.StatusForbidden, c, back, "That code is wrong, used or over five minutes old. Check it, or send /connect again.")
	case err != nil:
		showProblem(w, http.StatusServiceUnavailable, Trouble)
	default:
		s.sendBack(w, r, back, url.Values{"code": {code}})
	}
}

func (s *Server) faultIn(query url.Values) (code, why string) {
	challenge, _ := base64.RawURLEncoding.DecodeString(query.Get("code_challenge")) // a bad one is short
	switch {
	case query.Get("response_type") != "code":
		return "unsupported_response_type", "response_type must be code"
	case query.Get("code_challenge_method") != "S256" || len(challenge) != sha256.Size:
		return "invalid_request", "PKCE with S256 is required"
	case !s.isResource(query.Get("resource")):
		return "invalid_target", "the only resource is " + s.Resource()
	}
	return "", ""
}

func (s *Server) announce(r *http.Request, g grant.Grant) error {
	if err := s.Tell(r.Context(), g); err != nil {
		s.Log.Error("a sign-in is refused, since the admins cannot be told of it", "name", g.Name, "err", err)
		_, endErr := s.Grants.End(g.Name)
		return errors.Join(err, endErr)
	}
	s.Log.Info("grant made", "name", g.Name, "write", g.Write, "returns", g.ReturnsTo)
	return nil
}

// sendBack uses 303, since after a 307 the browser would post the sign-in code to the client.
func (s *Server) sendBack(w http.ResponseWriter, r *http.Request, to *url.URL, outcome url.Values) {
	outcome.Set("iss", s.Issuer)
	if state := r.URL.Query().Get("state"); state != "" {
		outcome.Set("state", state)
	}
	to.RawQuery = strings.TrimPrefix(to.RawQuery+"&"+outcome.Encode(), "&")
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, to.String(), http.StatusSeeOther)
}

func showConsent(w http.ResponseWriter, status int, c client, back *url.URL, problem string) {
	place := back.Host
	if isLoopback(back) {
		place = "a program on this device (" + back.Host + ")"
	}
	show(w, status, strings.NewReplacer(
		"{client}", html.EscapeString(c.Name),
		"{place}", html.EscapeString(place),
		"{problem}", html.EscapeString(problem),
	).Replace(consentHTML))
}

func showProblem(w http.ResponseWriter, status int, problem string) {
	show(w, status, "<h1>Cannot sign in</h1>\n<p>"+html.EscapeString(problem)+"</p>")
}

func show(w http.ResponseWriter, status int, content string) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	// There is no form-action, which browsers also apply to the redirect that follows.
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'")
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin") // with no-referrer, the form's Origin would be null
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fmt.Fprint(w, strings.Replace(pageHTML, "{content}", content, 1))
}
