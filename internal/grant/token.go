package grant

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	// AccessLife is how long an access token works.
	AccessLife = time.Hour
	// RefreshLife is how long a grant lasts without being refreshed.
	RefreshLife = 30 * 24 * time.Hour
	// RotationGrace is how long a refresh token still works after its first use. Clients
	// send one twice from parallel calls, or again when the answer was lost.
	RotationGrace = time.Minute
	// mostTokens of each kind are kept for a grant: more than a client refreshes at once.
	mostTokens = 32
)

var (
	// ErrInvalid is the answer to a code or a token that does not work, for whatever reason.
	ErrInvalid = errors.New("the code or token is unknown, has expired, or is another client's")
	// ErrReused means that two parties seem to have a grant's secrets, so it has been ended.
	ErrReused = errors.New("the code or token has been used before, so its grant is ended")
)

// digest is also how PKCE makes a challenge of a verifier.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

type secret struct {
	Hash  string    `json:"hash"`
	Until time.Time `json:"until"`
	Used  bool      `json:"used,omitempty"`
}

func (s secret) is(hash string) bool { return s.Hash == hash && time.Now().Before(s.Until) }

type secrets []secret

func (all secrets) index(hash string) int {
	return slices.IndexFunc(all, func(s secret) bool { return s.is(hash) })
}

func (all secrets) with(token string, life time.Duration) secrets {
	now := time.Now()
	all = slices.DeleteFunc(all, func(s secret) bool { return !now.Before(s.Until) })
	all = append(all, secret{Hash: digest(token), Until: now.Add(life)})
	return all[max(0, len(all)-mostTokens):]
}

// Tokens are what a client gets for a code or a refresh token.
type Tokens struct {
	Grant
	Access, Refresh string
}

func (r *record) issue(family string) Tokens {
	access, refresh := rand.Text(), family+"."+rand.Text()
	r.Family, r.Until = digest(family), time.Now().Add(RefreshLife)
	r.Access = r.Access.with(access, AccessLife)
	r.Refresh = r.Refresh.with(refresh, RefreshLife)
	return Tokens{r.Grant, access, refresh}
}

// change runs use on the grant that fits, and ends the grant unless use keeps it.
// Someone who fits none takes no lock and writes nothing.
func (s Store) change(fits func(*record) bool, use func(*record) (keep bool)) error {
	st, err := s.read()
	if err != nil {
		return err
	}
	if st.find(fits) == nil {
		return ErrInvalid
	}
	return s.update(func(st *state) error {
		r := st.find(fits)
		if r == nil {
			return ErrInvalid
		}
		if !use(r) {
			st.drop(r)
		}
		return nil
	})
}

// redeem is change for a secret that is good for tokens once. With ErrReused it returns the grant alone.
func (s Store) redeem(fits func(*record) bool, use func(*record) (family string, fresh bool)) (tokens Tokens, err error) {
	err = s.change(fits, func(r *record) bool {
		family, fresh := use(r)
		tokens.Grant = r.Grant
		if fresh {
			tokens = r.issue(family)
		}
		return fresh
	})
	if err == nil && tokens.Access == "" {
		err = ErrReused
	}
	return tokens, err
}

// Exchange gives the first tokens for an authorization code. The request must be the one
// that was consented to, but may leave out the redirect, since PKCE binds the code.
func (s Store) Exchange(code, verifier string, request Request) (Tokens, error) {
	request.Challenge = digest(verifier)
	hash := digest(code)
	return s.redeem(func(r *record) bool {
		asked := r.Request
		if request.Redirect == "" {
			asked.Redirect = ""
		}
		return r.Code.is(hash) && asked == request
	}, func(r *record) (string, bool) {
		fresh := !r.Code.Used
		r.Code.Used = true
		return rand.Text(), fresh
	})
}

// Refresh rotates a refresh token.
func (s Store) Refresh(token, client, audience string) (Tokens, error) {
	family, _, _ := strings.Cut(token, ".")
	return s.redeem(func(r *record) bool {
		return r.Family == digest(family) && r.Request.Client == client && r.Request.Audience == audience
	}, func(r *record) (string, bool) {
		i := r.Refresh.index(digest(token))
		if i >= 0 && !r.Refresh[i].Used { // a repeat retires nothing: the client may keep either answer
			r.Refresh.retire()
		}
		return family, i >= 0
	})
}

func (all secrets) retire() {
	for i, s := range all {
		if !s.Used {
			all[i].Used, all[i].Until = true, time.Now().Add(RotationGrace)
		}
	}
}

// Revoke ends the grant that a token of either kind belongs to.
func (s Store) Revoke(token string) (ended Grant, err error) {
	family, _, _ := strings.Cut(token, ".")
	err = s.change(func(r *record) bool {
		return r.Family == digest(family) || r.Access.index(digest(token)) >= 0
	}, func(r *record) bool {
		ended = r.Grant
		return false
	})
	return ended, err
}

// Verify returns the grant of an access token, and when the token expires.
func (s Store) Verify(token, audience string) (Grant, time.Time, error) {
	st, err := s.read()
	if err != nil {
		return Grant{}, time.Time{}, err
	}
	hash := digest(token)
	for _, r := range st.Grants {
		if i := r.Access.index(hash); i >= 0 && r.Request.Audience == audience {
			return r.Grant, r.Access[i].Until, nil
		}
	}
	return Grant{}, time.Time{}, ErrInvalid
}
