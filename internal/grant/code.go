package grant

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// CodeLife is how long a sign-in code works, and then the authorization code,
	// which someone without a browser carries over by hand.
	CodeLife = 5 * time.Minute
	// A code spells no word and has no look-alikes. There are about 2·10¹¹ of them.
	codeLetters = "BCDFGHJKLMNPQRSTVWXZ"
	codeDigits  = "23456789"
	codeHalf    = 4
	// codeRounds makes each guess cost about 10 ms, here or with a copy of the file.
	// A limit on guesses would let a stranger lock the owner out.
	codeRounds = 50_000
	// longestName is short enough to type on a phone.
	longestName = 24
)

// ErrWrongCode does not say whether there is a code to guess.
var ErrWrongCode = errors.New("the code is wrong, used or too old")

// A signIn is the one code that is waiting to be used.
type signIn struct {
	Terms Terms     `json:"terms"`
	Salt  []byte    `json:"salt"`
	Hash  []byte    `json:"hash"`
	Until time.Time `json:"until"`
}

func stretch(code string, salt []byte) ([]byte, error) {
	return pbkdf2.Key(sha256.New, code, salt, codeRounds, sha256.Size)
}

// canonical returns a code as it was issued, however it was typed, or "" if it cannot
// be one. Each half has a letter and a digit, which tells a code from ordinary text.
func canonical(typed string) string {
	code := strings.ToUpper(strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(typed), "-", ""), " ", ""))
	if len(code) != 2*codeHalf || strings.Trim(code, codeLetters+codeDigits) != "" {
		return ""
	}
	halves := []string{code[:codeHalf], code[codeHalf:]}
	for _, half := range halves {
		if !strings.ContainsAny(half, codeLetters) || !strings.ContainsAny(half, codeDigits) {
			return ""
		}
	}
	return strings.Join(halves, "-")
}

func randomCode() string {
	notInCodes := func(r rune) bool { return !strings.ContainsRune(codeLetters+codeDigits, r) }
	for {
		var text string
		for len(text) < 2*codeHalf {
			// Base 32 lacks 8 and 9, so they stand for two letters that codes lack.
			random := strings.NewReplacer("A", "8", "E", "9").Replace(rand.Text())
			text += strings.Join(strings.FieldsFunc(random, notInCodes), "")
		}
		if code := canonical(text[:2*codeHalf]); code != "" {
			return code
		}
	}
}

var words = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9A-Za-z]+(?:-[0-9A-Za-z]+)*`) })

// Conceal returns text as it may be archived and pushed: while a sign-in code is waiting,
// without any word, or pair of words, that could be typed as one. That confirms no guess.
func (s Store) Conceal(text string) string {
	if !strings.ContainsAny(text, codeDigits) {
		return text
	}
	var concealed strings.Builder
	var done, previous int
	for _, word := range words().FindAllStringIndex(text, -1) {
		for _, start := range []int{word[0], previous} {
			if start >= done && canonical(text[start:word[1]]) != "" {
				concealed.WriteString(text[done:start] + "[code]")
				done = word[1]
			}
		}
		previous = word[0]
	}
	if done == 0 {
		return text
	}
	if st, err := s.read(); err == nil && st.SignIn == nil {
		return text
	}
	return concealed.String() + text[done:]
}

// NewCode returns a sign-in code for a grant on these terms. It replaces any other.
func (s Store) NewCode(terms Terms) (string, error) {
	code, salt := randomCode(), []byte(rand.Text())
	hash, err := stretch(code, salt)
	if err != nil {
		return "", err
	}
	return code, s.update(func(st *state) error {
		st.SignIn = &signIn{Terms: terms, Salt: salt, Hash: hash, Until: time.Now().Add(CodeLife)}
		return nil
	})
}

// A Request is what a client asked for when it sent someone to the consent page.
type Request struct {
	Client    string `json:"client"`
	Redirect  string `json:"redirect"`
	Challenge string `json:"challenge"` // PKCE, S256
	Audience  string `json:"audience"`
}

// Consent uses up a sign-in code. It returns the new grant, and the authorization code
// that the client exchanges for its tokens.
func (s Store) Consent(typed string, request Request, clientName, returnsTo string) (g Grant, code string, err error) {
	hash, err := s.checkCode(typed)
	if err != nil {
		return g, "", err
	}
	code = rand.Text()
	err = s.update(func(st *state) error {
		if st.SignIn == nil || subtle.ConstantTimeCompare(hash, st.SignIn.Hash) != 1 {
			return ErrWrongCode // another request was quicker
		}
		now := time.Now()
		g = Grant{Terms: st.SignIn.Terms, ID: rand.Text(), ReturnsTo: returnsTo, Since: now, Until: now.Add(CodeLife)}
		g.Name = st.freeName(clientName)
		st.SignIn = nil
		st.Grants = append(st.Grants, &record{Grant: g, Request: request, Code: secret{Hash: digest(code), Until: g.Until}})
		return nil
	})
	return g, code, err
}

// checkCode takes no lock, so that guesses hold nobody up.
func (s Store) checkCode(typed string) (hash []byte, err error) {
	st, err := s.read()
	if err != nil {
		return nil, err
	}
	code := canonical(typed)
	if code == "" || st.SignIn == nil {
		return nil, ErrWrongCode
	}
	hash, err = stretch(code, st.SignIn.Salt)
	if err == nil && subtle.ConstantTimeCompare(hash, st.SignIn.Hash) != 1 {
		return nil, ErrWrongCode
	}
	return hash, err
}

// freeName makes one plain word of what a client calls itself, with a number if that is taken.
func (s *state) freeName(clientName string) string {
	parts := strings.FieldsFunc(strings.ToLower(clientName), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	base := strings.Join(parts, "-")
	base = cmp.Or(strings.TrimRight(base[:min(len(base), longestName)], "-"), "client")
	name := base
	for n := 2; name == All || s.find(func(r *record) bool { return r.Name == name }) != nil; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}
