package setup

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"whatsapp-channel/internal/grant"
	"whatsapp-channel/internal/oauth"
)

const (
	// tunnelTime is how long claude.ai waits for the same answers.
	tunnelTime = 10 * time.Second
	// longestMetadata is many times what the server sends.
	longestMetadata = 16 << 10
)

// checkRemote goes to the public address of the running serve, as a new client would.
func (d *doctor) checkRemote() {
	const check = "remote access"
	store := grant.In(d.Dir)
	grants, err := store.List()
	if err != nil {
		d.explain(check, err)
		return
	}
	address, _ := store.Address() // the file has just been read
	public, err := url.Parse(address)
	if address == "" || err != nil {
		if len(grants) == 0 {
			d.ok(check, "off")
		} else {
			d.add(Warning, check, fmt.Sprintf("off, so its grants (%d) cannot be used", len(grants)),
				"Run serve with --http and --public-url again, or send /disconnect all")
		}
		return
	}
	if err := d.tryTunnel(strings.TrimSuffix(address, oauth.ToolsPath)); err != nil {
		d.add(Broken, check, fmt.Sprintf("%s does not work from here: %v", address, err),
			"Start the tunnel, and lead all its paths to the address of --http, with no login or bot check of its own")
	} else {
		d.ok(check, fmt.Sprintf("%s answers; grants: %d", address, len(grants)))
	}
	if public.Scheme != "https" || public.Port() != "" {
		d.add(Warning, check, "claude.ai needs HTTPS on port 443, which this address is not", "To use claude.ai, give --public-url such an address")
	}
}

// tryTunnel makes the two requests with which a client finds out how to sign in.
func (d *doctor) tryTunnel(issuer string) error {
	client := http.Client{Timeout: tunnelTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	ask := func(method, path string, want int) (http.Header, []byte, error) {
		request, err := http.NewRequestWithContext(d.ctx, method, issuer+path, nil)
		if err != nil {
			return nil, nil, err
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, nil, err
		}
		defer response.Body.Close()
		if response.StatusCode != want {
			return nil, nil, fmt.Errorf("%s answers %d instead of %d", path, response.StatusCode, want)
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, longestMetadata))
		return response.Header, body, err
	}
	header, _, err := ask(http.MethodPost, oauth.ToolsPath, http.StatusUnauthorized)
	if err != nil {
		return err
	}
	if !strings.Contains(header.Get("WWW-Authenticate"), `resource_metadata="`+issuer+"/") {
		return fmt.Errorf("%s answers without this server's WWW-Authenticate header", oauth.ToolsPath)
	}
	_, body, err := ask(http.MethodGet, oauth.MetadataPath, http.StatusOK)
	if err != nil {
		return err
	}
	var metadata struct{ Issuer string }
	if json.Unmarshal(body, &metadata) != nil || metadata.Issuer != issuer {
		return fmt.Errorf("something other than this server answers at %s", oauth.MetadataPath)
	}
	return nil
}
