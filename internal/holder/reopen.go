package holder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	// firstQuiet is longer than the pauses within a copy, or between two commands of a script.
	firstQuiet = time.Second
	// longestQuiet keeps a disk that fails every sync from costing a login a second.
	longestQuiet = 30 * time.Second
	// recoveredAfter is how long a holder has to last for the next wait to be short again.
	recoveredAfter = 2 * time.Minute
)

// A reopening holds a process back from the lock after a holder has lost its files.
// Someone may be in the middle of restoring them, and to create the folder or open
// half a database would spoil that.
type reopening struct {
	due     bool
	gone    bool
	began   time.Time
	delay   backoff.Delay
	quiet   time.Duration // how long the folder has to stay as it is
	listing string
	since   time.Time // of the listing
}

// noteReopening records that the holder has lost its files.
func (n *Node) noteReopening() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reopening.begin(time.Now())
}

func (n *Node) folderIsGone() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.reopening.gone
}

func (r *reopening) begin(now time.Time) {
	if now.Sub(r.began) < firstQuiet {
		return // each of the process's clients is told
	}
	if now.Sub(r.began) > recoveredAfter {
		r.delay = backoff.Delay{First: firstQuiet, Longest: longestQuiet}
	}
	r.due, r.began, r.since, r.quiet = true, now, now, r.delay.Next()
}

// ready reports whether the folder may be opened.
func (r *reopening) ready(dir config.Dir, now time.Time) (bool, error) {
	if !r.due {
		return true, nil
	}
	listing, err := list(dir)
	r.gone = errors.Is(err, fs.ErrNotExist)
	if listing != r.listing {
		r.listing, r.since = listing, now
	}
	switch {
	case now.Sub(r.since) < r.quiet:
		return false, nil
	case r.gone:
		return false, chat.Unavailable.Errorf("the state folder %s is gone. Put it back, or run: whatsapp-channel setup", dir)
	}
	r.due = false
	return true, nil
}

// list describes the files in the folder, but for the log.
func list(dir config.Dir) (string, error) {
	entries, err := os.ReadDir(string(dir))
	var listing strings.Builder
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && dir.Join(entry.Name()) != dir.Log() {
			fmt.Fprintln(&listing, info.Name(), info.Size())
		}
	}
	return listing.String(), err
}
