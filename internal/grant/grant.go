// Package grant keeps what remote clients have been allowed: the sign-in code that an
// admin asked for, the grants that came of such codes, and their tokens.
//
// All of it is in one file, because the process that serves HTTP need not be the one
// that hears the phone. The file is read for each request, so a grant ends at once.
// It holds only hashes of secrets, and changes only for someone who has shown one.
package grant

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/proc"
)

// File is the name of that file in the state folder.
const File = "grants.json"

// Terms are what an admin has allowed.
type Terms struct {
	Name    string       `json:"name"` // what /disconnect takes
	Write   bool         `json:"write"`
	Admin   chat.Address `json:"admin"`   // who asked for the code
	Account chat.Address `json:"account"` // whose chats it opens
}

// Rights says what the terms allow, for people.
func (t Terms) Rights() string {
	if t.Write {
		return "may read and send"
	}
	return "may read"
}

// A Grant is one client's sign-in.
type Grant struct {
	Terms
	ID        string    `json:"id"`
	ReturnsTo string    `json:"returnsTo"` // the host that the sign-in went back to
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until"` // when it lapses, unless it is refreshed
}

func (g Grant) String() string {
	return fmt.Sprintf("%s (%s): %s, since %s", g.Name, g.ReturnsTo, g.Rights(), config.Local(g.Since).Format("2006-01-02 15:04"))
}

// A record is a grant with its secrets.
type record struct {
	Grant
	Request Request `json:"request"`
	Code    secret  `json:"code"`             // the authorization code
	Family  string  `json:"family,omitempty"` // the hash of what all its refresh tokens begin with
	Access  secrets `json:"access,omitempty"`
	Refresh secrets `json:"refresh,omitempty"`
}

type state struct {
	Address string    `json:"address,omitempty"` // where serve last offered the tools
	PID     int       `json:"pid,omitempty"`     // that serve
	SignIn  *signIn   `json:"signIn,omitempty"`
	Grants  []*record `json:"grants,omitempty"`
}

func (s *state) find(fits func(*record) bool) *record {
	if i := slices.IndexFunc(s.Grants, fits); i >= 0 {
		return s.Grants[i]
	}
	return nil
}

func (s *state) drop(r *record) {
	s.Grants = slices.DeleteFunc(s.Grants, func(other *record) bool { return other == r })
}

// A Store is the grants of one state folder.
type Store struct{ dir config.Dir }

// In returns a folder's Store.
func In(dir config.Dir) Store { return Store{dir} }

// read returns what has not lapsed.
func (s Store) read() (*state, error) {
	path := s.dir.Join(File)
	data, err := config.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &state{}, nil
	}
	var st state
	if err == nil {
		err = json.Unmarshal(data, &st)
	}
	if err != nil {
		return nil, chat.Unavailable.Errorf("cannot read %s: %v. Delete it, restart serve, and connect each remote client again", path, err)
	}
	now := time.Now()
	st.Grants = slices.DeleteFunc(st.Grants, func(r *record) bool { return r == nil || !now.Before(r.Until) })
	if st.SignIn != nil && !now.Before(st.SignIn.Until) {
		st.SignIn = nil
	}
	return &st, nil
}

// update saves what change does, unless it fails.
func (s Store) update(change func(*state) error) error {
	lock := flock.New(s.dir.Join(File + ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	st, err := s.read()
	if err != nil {
		return err
	}
	if err := change(st); err != nil {
		return err
	}
	return config.WriteFile(s.dir.Join(File), config.Encode(st))
}

// Announce records that this process offers the tools at a public address.
func (s Store) Announce(address string) error {
	return s.update(func(st *state) error {
		st.Address, st.PID = address, os.Getpid()
		return nil
	})
}

// Address returns the public address of the tools, or "" if nothing serves one.
func (s Store) Address() (string, error) {
	st, err := s.read()
	if err != nil || st.PID == 0 || !proc.Alive(st.PID) {
		return "", err
	}
	return st.Address, nil
}

// List returns the grants, oldest first.
func (s Store) List() ([]Grant, error) {
	st, err := s.read()
	if err != nil {
		return nil, err
	}
	grants := []Grant{}
	for _, r := range st.Grants {
		grants = append(grants, r.Grant)
	}
	return grants, nil
}

// All is the name that stands for every grant, and for a code that has not been used.
const All = "all"

// End ends the grant with this name, and returns the names of those that it ended.
func (s Store) End(name string) ([]string, error) {
	name = strings.ToLower(name)
	return s.EndIf(func(t Terms) bool { return name == All || name != "" && name == t.Name }) // a code has no name yet
}

// EndIf ends the grants whose terms fit, and a code for such terms. It returns the grants' names.
func (s Store) EndIf(fits func(Terms) bool) (ended []string, err error) {
	st, err := s.read()
	if err != nil || st.find(func(r *record) bool { return fits(r.Terms) }) == nil && (st.SignIn == nil || !fits(st.SignIn.Terms)) {
		return nil, err
	}
	err = s.update(func(st *state) error {
		if st.SignIn != nil && fits(st.SignIn.Terms) {
			st.SignIn = nil
		}
		for _, r := range slices.Clone(st.Grants) {
			if fits(r.Terms) {
				st.drop(r)
				ended = append(ended, r.Name)
			}
		}
		return nil
	})
	return ended, err
}
