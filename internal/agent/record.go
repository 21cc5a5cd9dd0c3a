package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/session"
)

const (
	// stateFolder holds a folder for each account, and that one for each chat.
	stateFolder = "agent"
	recordFile  = "chat.json"
	// mostKept is how many untitled threads /resume can go back to.
	mostKept = 20
)

var roles = []chat.Role{chat.Admin, chat.Guest}

// A record is what a chat keeps across restarts.
type record struct {
	Root   string   `json:"root,omitempty"`
	Model  string   `json:"model,omitempty"`
	Mode   mode     `json:"mode,omitempty"`
	Admins thread   `json:"admins,omitzero"`
	Guests thread   `json:"guests,omitzero"`
	Kept   []thread `json:"kept,omitempty"` // the admins' earlier threads, newest first
	// Transcripts has every thread that the agent began here, dropped ones too, so
	// that Erase can find them.
	Transcripts []transcript `json:"transcripts"`
	// The folders and the desk's conversations, as they were last numbered for the chat.
	ListedProjects []string `json:"listedProjects,omitempty"`
	ListedDesk     []string `json:"listedDesk,omitempty"`

	dir string
}

// A thread is one conversation, which the back end stores.
type thread struct {
	ID      string    `json:"id,omitempty"` // empty until its first turn
	Backend string    `json:"backend,omitempty"`
	Root    string    `json:"root,omitempty"` // it cannot move to another folder
	Title   string    `json:"title,omitempty"`
	Began   time.Time `json:"began,omitzero"`
	// Active is the first turn since it was begun or resumed, for the daily update.
	Active time.Time `json:"active,omitzero"`
	// Summary is of the thread before, and goes with the first message.
	Summary string `json:"summary,omitempty"`
	// Ended is when it was last put aside, and Parked is set if that was for another folder.
	Ended  time.Time `json:"ended,omitzero"`
	Parked bool      `json:"parked,omitempty"`
	// Desk is set while ID is the desk's to write to. The next turn forks it.
	Desk bool `json:"desk,omitempty"`
	// Quoted is the message by quoting which it was taken up from the desk.
	Quoted string `json:"quoted,omitempty"`
}

func (a *Agent) accountFolder(account chat.JID) string {
	return a.backend.dir.Join(stateFolder, account.User())
}

// load reads a chat's record.
func (a *Agent) load(from session.Event) (*record, error) {
	r := &record{dir: filepath.Join(a.accountFolder(from.Account), string(from.Chat.JID))}
	// A chat that was met before its number was known stays where it is.
	if early := filepath.Join(filepath.Dir(r.dir), string(from.Chat.LID)); from.Chat.LID != "" && !exists(r.dir) && exists(early) {
		r.dir = early
	}
	if err := r.read(); err != nil {
		return nil, err
	}
	for _, role := range roles {
		if t := r.thread(role); t.ID != "" && t.Backend != a.backend.Name {
			r.endThread(role)
		}
	}
	return r, nil
}

func (r *record) read() error {
	path := filepath.Join(r.dir, recordFile)
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read %s: %w. Mend it, or delete it to start afresh", path, err)
	}
	if r.Transcripts == nil { // a record without the list knows only the threads that it keeps
		r.Transcripts = []transcript{}
		for _, t := range append([]thread{r.Admins, r.Guests}, r.Kept...) {
			if t.ID != "" {
				r.Transcripts = append(r.Transcripts, transcript{ID: t.ID, Backend: t.Backend})
			}
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (r *record) save() error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(r.dir, recordFile, data)
}

func writeFile(dir, name string, data []byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return config.WriteFile(filepath.Join(dir, name), data)
}

func (r *record) thread(role chat.Role) *thread {
	if role == chat.Admin {
		return &r.Admins
	}
	return &r.Guests
}

// endThread makes way for a new thread. An admins' one is kept for /resume, and a
// summary that has not begun one yet is kept for its folder.
func (r *record) endThread(role chat.Role) {
	if role == chat.Admin && (r.Admins.ID != "" || r.Admins.Parked && r.Admins.Summary != "") {
		r.Admins.Ended = time.Now()
		untitled := 0
		r.Kept = slices.DeleteFunc(slices.Insert(r.Kept, 0, r.Admins), func(t thread) bool {
			if t.Title == "" {
				untitled++
			}
			return t.Title == "" && untitled > mostKept
		})
	}
	*r.thread(role) = thread{}
}

// folderOf returns where a chat's admins work.
func (a *Agent) folderOf(r *record) string { return cmp.Or(r.Admins.Root, r.Root, a.Root) }

func (a *Agent) modelOf(r *record) string { return cmp.Or(r.Model, a.backend.settings.Model) }

// specFor is the one place where a role becomes rights.
func (a *Agent) specFor(r *record, role chat.Role) childSpec {
	spec := childSpec{thread: r.thread(role).ID, fork: r.thread(role).Desk, model: a.modelOf(r), instructions: guestInstructions}
	if role == chat.Admin {
		spec.folder, spec.instructions = a.folderOf(r), adminInstructions
		spec.mode = a.childMode(r)
	}
	return spec
}
