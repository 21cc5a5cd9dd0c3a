package oauth

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"whatsapp-channel/internal/markup"
)

// These keep a client's id short enough for an address.
const (
	mostRedirects   = 5
	longestRedirect = 200
	longestName     = 60
)

// hostedCallback matches where claude.ai and ChatGPT take a sign-in back.
var hostedCallback = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^https://(claude\.ai/api/mcp/auth_callback|chatgpt\.com/(connector_platform_oauth_redirect|connector/oauth/[\w-]+))$`)
})

// A client is a registration. Its id is the registration itself, encoded, so nothing is
// stored and none expires. The id needs no signature: anyone may register, and it is
// checked again at each use.
type client struct {
	Name      string   `json:"n"`
	Redirects []string `json:"r"`
	Nonce     string   `json:"x"` // tells two that are otherwise the same apart
}

func (c client) id() string {
	data, _ := json.Marshal(c) // it holds only strings
	return base64.RawURLEncoding.EncodeToString(data)
}

func clientOf(id string) (c client, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(id)
	if err != nil || json.Unmarshal(data, &c) != nil {
		return c, false
	}
	c.Name = shownName(c.Name)
	return c, c.hasSafeRedirects()
}

func shownName(name string) string { return cmp.Or(markup.Line(name, longestName), "Unnamed client") }

func (c client) hasSafeRedirects() bool {
	unsafe := func(address string) bool {
		return len(address) > longestRedirect || !hostedCallback().MatchString(address) && withoutPort(address) == ""
	}
	return len(c.Redirects) > 0 && len(c.Redirects) <= mostRedirects && !slices.ContainsFunc(c.Redirects, unsafe)
}

// withoutPort returns a loopback address without its port, and "" for any other address.
func withoutPort(address string) string {
	u, err := url.Parse(address)
	if err != nil || !isLoopback(u) || u.User != nil || u.Fragment != "" {
		return ""
	}
	return u.Hostname() + " " + u.RequestURI()
}

// mayReturnTo matches exactly, except that a program on loopback takes whichever port is free (RFC 8252).
func (c client) mayReturnTo(address string) bool {
	local := withoutPort(address)
	return slices.ContainsFunc(c.Redirects, func(registered string) bool {
		return registered == address || local != "" && local == withoutPort(registered)
	})
}

// register is RFC 7591. Whatever a client asks to be, it is a public one.
func register(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Name      string   `json:"client_name"`
		Redirects []string `json:"redirect_uris"`
	}
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		refuse(w, "invalid_client_metadata", "the body is not a JSON object of at most 16 KiB")
		return
	}
	c := client{Name: shownName(asked.Name), Redirects: asked.Redirects, Nonce: rand.Text()[:8]}
	if !c.hasSafeRedirects() {
		refuse(w, "invalid_redirect_uri", "give 1 to 5 redirect_uris: the callback of claude.ai or ChatGPT, or http on loopback")
		return
	}
	answer(w, http.StatusCreated, map[string]any{
		"client_id":                  c.id(),
		"client_name":                c.Name,
		"redirect_uris":              c.Redirects,
		"token_endpoint_auth_method": "none",
		"grant_types":                []string{"authorization_code", "refresh_token"},
		"response_types":             []string{"code"},
	})
}
