package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	// coarsestTick is the resolution of file times on FAT. Until a file is older
	// than this, it can change again without its time changing.
	coarsestTick = 2 * time.Second

	// Locks are held for one small write, so a long wait means a stuck process.
	lockWait  = 10 * time.Second
	lockRetry = 5 * time.Millisecond

	lastValidName = "access.last-valid"
)

// A Gate follows access.json. It is safe for concurrent use, and any number of
// processes may have one on the same folder.
type Gate struct {
	dir config.Dir

	mu          sync.Mutex
	facts       facts
	policy      *Policy // made from facts; nil after they change
	rules, pins watchedFile
	copyIsStale bool // the copy on disk lags behind facts.rules
}

// Open returns the gate of a state folder. It reads nothing yet.
func Open(dir config.Dir) *Gate { return &Gate{dir: dir, facts: facts{dir: dir}} }

// Policy returns the rights in force now. It costs two stats, unless a file has
// just changed.
func (g *Gate) Policy() *Policy {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refresh()
	if g.policy == nil {
		g.policy = newPolicy(g.facts)
	}
	return g.policy
}

// SetAccount says which account is linked.
func (g *Gate) SetAccount(a chat.Address) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.facts.account != a {
		g.facts.account, g.policy = a, nil
	}
}

// Settle adds WhatsApp's answers: for a number as it was typed, the real one.
// From then on only the real one passes. An empty answer means that the number
// is not on WhatsApp; it is still matched as typed, with a warning.
func (g *Gate) Settle(spellings map[chat.JID]chat.JID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	merged := map[chat.JID]chat.JID{} // earlier policies still read the old map
	maps.Copy(merged, g.facts.spellings)
	for typed, answer := range spellings {
		if typed.IsNumber() && (answer == "" || isPerson(chat.AddressOf(answer))) {
			merged[typed] = answer
		}
	}
	if !maps.Equal(merged, g.facts.spellings) {
		g.facts.spellings, g.policy = merged, nil
	}
}

func (g *Gate) refresh() {
	if changed, err := g.rules.reread(g.dir.Access()); changed {
		g.load(g.rules.data, err)
	}
	path := g.dir.Join(pinsName)
	if changed, err := g.pins.reread(path); changed {
		g.facts.pins, g.facts.pinsProblem = parsePins(path, g.pins.data, err)
		g.policy = nil
	}
}

// A watchedFile is a file as it was last read.
type watchedFile struct {
	stamp  fs.FileInfo // nil if the same stamp would prove nothing
	data   []byte      // nil if it could not be read
	absent bool
}

// reread reads the file if it may have changed, and reports whether it has.
func (w *watchedFile) reread(path string) (changed bool, _ error) {
	now := time.Now()
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) && w.absent {
		return false, nil
	}
	if err == nil && !info.Mode().IsRegular() {
		info, err = os.Stat(path)
	}
	if err == nil && w.stamp != nil && unchanged(w.stamp, info) {
		return false, nil
	}
	data, readErr := config.ReadFile(path)
	changed = readErr != nil || w.data == nil || !bytes.Equal(data, w.data)
	*w = watchedFile{data: data, absent: errors.Is(readErr, fs.ErrNotExist)}
	if err == nil && readErr == nil && now.Sub(info.ModTime()) > coarsestTick {
		w.stamp = info
	}
	return changed, readErr
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// load takes in the outcome of reading the file.
func (g *Gate) load(data []byte, err error) {
	var r rules
	if err == nil {
		_, r, err = parseRules(g.dir.Access(), data)
	}
	g.policy = nil
	g.facts.exists = !errors.Is(err, fs.ErrNotExist)
	if err == nil || !g.facts.exists {
		g.facts.rules, g.facts.problem = r, nil
		g.copyIsStale = g.saveLastValid(data) != nil
		return
	}
	g.facts.problem = err
	// Another process may have seen a later valid file than this one has.
	if kept, err := config.ReadFile(g.dir.Join(lastValidName)); err == nil && !g.copyIsStale {
		if _, r, err := parseRules(g.dir.Access(), kept); err == nil {
			g.facts.rules = r
		}
	}
}

// saveLastValid saves a copy of a valid file. For nil, which stands for no file, it
// removes the copy, so that a later mistake cannot bring old rights back.
func (g *Gate) saveLastValid(data []byte) error {
	path := g.dir.Join(lastValidName)
	if kept, _ := config.ReadFile(path); bytes.Equal(kept, data) {
		return nil
	}
	lock, err := lockFor(path)
	if err != nil {
		return err
	}
	defer lock.Close()
	// A slow process must not put an older file over a newer one.
	if current, _ := config.ReadFile(g.dir.Access()); !bytes.Equal(current, data) {
		return errors.New("access.json has changed again")
	}
	if data == nil {
		return os.Remove(path)
	}
	return config.WriteFile(path, data)
}

// lockFor locks a file beside path, since path itself is replaced by each write.
func lockFor(path string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	return lock, nil
}
