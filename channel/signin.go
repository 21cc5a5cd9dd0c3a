package channel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/oauth"
)

// consentTime is long enough to find the phone, and to ask for a second code.
const consentTime = 15 * time.Minute

// A SignIn is one run of login. The user gives the code from the phone either to the
// consent page, in a browser on this computer, or to the terminal.
type SignIn struct {
	Issuer string
	Codes  <-chan string     // what is typed
	Show   func(page string) // asks for the code
	Wrong  func()            // asks again
}

// Run signs in and stores the tokens, in place of any earlier ones.
func (s SignIn) Run(ctx context.Context, dir config.Dir) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	l := login{Issuer: s.Issuer}
	host, _ := os.Hostname() // it only tells grants apart
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: strings.TrimSpace("Terminal " + host), RedirectURIs: []string{"http://" + listener.Addr().String() + "/callback"},
			GrantTypes: []string{"authorization_code", "refresh_token"}, TokenEndpointAuthMethod: "none",
		}},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			return s.consent(ctx, listener, args.URL)
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			l.ClientID, l.TokenURL, l.Token = client.ClientID, client.Endpoint.TokenURL, token
			return oauth2.StaticTokenSource(token), nil
		},
		Client: webClient(signInTime),
	})
	if err != nil {
		return err
	}
	if err := s.authorize(ctx, handler); err != nil {
		if known, ok := errors.AsType[*chat.Error](err); ok {
			return known
		}
		return errUnreachable(s.Issuer, err)
	}
	lock, err := lockLogin(ctx, dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	earlier, none := readLogin(dir)
	if err := l.save(dir); err != nil {
		return err
	}
	if none == nil {
		_ = earlier.revoke(ctx) // with its tokens gone, it can only run out
	}
	return nil
}

// authorize has the server refuse a request, which is how it says who signs clients in.
func (s SignIn) authorize(ctx context.Context, handler *auth.AuthorizationCodeHandler) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Issuer+oauth.ToolsPath, nil)
	if err != nil {
		return err
	}
	response, err := webClient(signInTime).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !strings.Contains(response.Header.Get("WWW-Authenticate"), "resource_metadata") {
		return fmt.Errorf("it offers no sign-in, and answers %d", response.StatusCode)
	}
	return handler.Authorize(ctx, request, response)
}

// consent waits for the server's answer, through the browser or for a typed code.
func (s SignIn) consent(ctx context.Context, listener net.Listener, page string) (*auth.AuthorizationResult, error) {
	address, err := url.Parse(page)
	if err != nil || !strings.HasPrefix(page, s.Issuer+"/") {
		return nil, chat.NotAllowed.Errorf("%s wants the code to go to another address. Give login the one that serve has as --public-url", s.Issuer)
	}
	ctx, cancel := context.WithTimeout(ctx, consentTime)
	defer cancel()
	answers := make(chan url.Values, 1)
	callback := &http.Server{ReadHeaderTimeout: signInTime, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != address.Query().Get("state") { // any web page can reach this port
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, "You can close this page and go back to the terminal.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go callback.Serve(listener)  //nolint:errcheck // without it, a code can still be typed
	defer callback.Shutdown(ctx) //nolint:errcheck // it lets the page arrive
	s.Show(page)
	for codes := s.Codes; ; {
		select {
		case <-ctx.Done():
			return nil, chat.NotApproved.Errorf("no code was given in time. Run login again")
		case answer := <-answers:
			return outcomeOf(answer)
		case code, open := <-codes:
			if !open {
				codes = nil
				continue
			}
			status, location, err := postForm(ctx, page, url.Values{"code": {code}})
			back, _ := url.Parse(location)
			switch {
			case err != nil:
				return nil, err
			case status == http.StatusForbidden:
				s.Wrong()
			case status != http.StatusSeeOther || back == nil:
				return nil, fmt.Errorf("it answers the code with %d", status)
			default:
				return outcomeOf(back.Query())
			}
		}
	}
}

func outcomeOf(answer url.Values) (*auth.AuthorizationResult, error) {
	if answer.Has("error") {
		return nil, chat.NotApproved.Errorf("the sign-in was cancelled or refused (%.60s). Run login again", answer.Get("error"))
	}
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
}
