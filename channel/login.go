package channel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	// loginFile, in the state folder, holds this computer's tokens for another one.
	loginFile = "login.json"
	// signInTime is how long one request about tokens may take.
	signInTime = 30 * time.Second
	// lockPause is the time between tries at the lock on loginFile.
	lockPause = 20 * time.Millisecond
)

// A login is this computer's grant at another one.
type login struct {
	Issuer   string        `json:"issuer"`
	ClientID string        `json:"clientId"`
	TokenURL string        `json:"tokenUrl"`
	Token    *oauth2.Token `json:"token"`
}

// webClient follows no redirect, so that no token or code goes anywhere but where it is sent.
func webClient(timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func postForm(ctx context.Context, address string, form url.Values) (status int, location string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := webClient(signInTime).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("Location"), nil
}

func readLogin(dir config.Dir) (l login, err error) {
	data, err := config.ReadFile(dir.Join(loginFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, chat.NotLinked.Errorf("this computer is not signed in to another. Run: whatsapp-channel login URL")
	case err != nil:
		return l, err
	case json.Unmarshal(data, &l) != nil || l.Token == nil:
		return l, chat.Invalid.Errorf("%s is damaged. Run: whatsapp-channel login URL", dir.Join(loginFile))
	}
	return l, nil
}

func (l login) save(dir config.Dir) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return config.WriteFile(dir.Join(loginFile), data)
}

// lockLogin keeps two commands from using one refresh token, which would end the grant.
func lockLogin(ctx context.Context, dir config.Dir) (*flock.Flock, error) {
	if err := dir.Create(); err != nil {
		return nil, err
	}
	lock := flock.New(dir.Join("login.lock"))
	_, err := lock.TryLockContext(ctx, lockPause)
	return lock, err
}

func (l login) errEnded() error {
	return chat.NotLinked.Errorf("the sign-in at %s has ended. Run: whatsapp-channel login %[1]s", l.Issuer)
}

// freshLogin returns the login, with its tokens refreshed and stored if they have run out.
func freshLogin(ctx context.Context, dir config.Dir) (login, error) {
	l, err := readLogin(dir)
	if err != nil || l.Token.Valid() {
		return l, err
	}
	lock, err := lockLogin(ctx, dir)
	if err != nil {
		return l, err
	}
	defer lock.Close()
	if l, err = readLogin(dir); err != nil || l.Token.Valid() {
		return l, err
	}
	// Ctrl-C must not lose a token that has already taken the old one's place.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, webClient(signInTime))
	client := oauth2.Config{ClientID: l.ClientID, Endpoint: oauth2.Endpoint{TokenURL: l.TokenURL, AuthStyle: oauth2.AuthStyleInParams}}
	l.Token, err = client.TokenSource(ctx, l.Token).Token()
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.ErrorCode == "invalid_grant" {
		return l, l.errEnded()
	}
	if err != nil {
		return l, errUnreachable(l.Issuer, err)
	}
	return l, l.save(dir)
}

func errUnreachable(issuer string, cause error) error {
	return chat.Unavailable.Errorf("%s does not answer as it should: %.300v. Check that serve --public-url and its tunnel are running", issuer, cause)
}

func (l login) revoke(ctx context.Context) error {
	status, _, err := postForm(ctx, l.Issuer+"/revoke", url.Values{"token": {l.Token.RefreshToken}, "client_id": {l.ClientID}})
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("it answers %d", status)
	}
	return err
}

// Logout ends this computer's grant, and returns where that was. The tokens are
// deleted even if the server cannot be told.
func Logout(ctx context.Context, dir config.Dir) (issuer string, err error) {
	if _, err := readLogin(dir); chat.NotLinked.Is(err) {
		return "", err
	}
	lock, err := lockLogin(ctx, dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	l, err := readLogin(dir)
	if err := os.Remove(dir.Join(loginFile)); err != nil {
		return "", err
	}
	if err != nil {
		err = errors.New("they were damaged")
	} else {
		err = l.revoke(ctx)
	}
	if err != nil {
		return "", chat.Unavailable.Errorf("the tokens are deleted here, but the server was not told (%v). To end the grant, send /disconnect from the phone", err)
	}
	return l.Issuer, nil
}
