package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
	"uuid"

	"github.com/gofrs/flock"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

// A child that has a thread open would write it out again, and so would its lane
// the record. So Erase leaves a request in a folder, and a running agent does the
// work in the chat's lane.
const (
	requestFolder = "agent-erase"
	requestPause  = time.Second           // between the agent's looks for one
	answerPause   = 50 * time.Millisecond // between the looks to see that it is done
	eraseTime     = time.Minute
)

// Erase deletes the agent's record and notes for a chat, under each of its names
// and each account, and the transcripts of the threads that the agent began for it.
// who is a number, a JID or an exact name. It returns the chat, or "" if nothing
// was kept of it.
func Erase(ctx context.Context, dir config.Dir, who string) (erased chat.JID, err error) {
	accounts, err := os.ReadDir(dir.Join(stateFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for _, account := range accounts {
		address, err := findChat(dir.Archive(account.Name()), who)
		if err != nil {
			return "", err
		}
		e := erasure{account.Name(), address}
		if len(e.folders(dir)) == 0 {
			continue
		}
		if err := e.askAgent(ctx, dir); err != nil {
			return "", err
		}
		if err := e.do(ctx, dir); err != nil { // whatever no agent has done
			return "", err
		}
		erased = address.JID
	}
	return erased, nil
}

// findChat returns every name that an archive knows for a chat.
func findChat(archive, who string) (address chat.Address, err error) {
	jid, notJID := chat.ParseJID(who)
	if notJID == nil {
		address = chat.AddressOf(jid)
	}
	if !exists(archive) {
		return address, nil
	}
	db, err := store.Open(archive)
	if err != nil {
		return address, err
	}
	defer db.Close()
	err = db.View(func(tx *store.Tx) error {
		if notJID == nil {
			peer, found, err := tx.Find(jid)
			if found {
				address = peer.Address
			}
			return err
		}
		exact, _, err := tx.Match(who, chat.Scope{All: true})
		if len(exact) == 1 {
			address = exact[0].Address
		}
		return err
	})
	return address, err
}

// An erasure names the chat to erase. It is also the text of a request.
type erasure struct {
	Account string       `json:"account"`
	Chat    chat.Address `json:"chat"`
}

func (e erasure) folders(dir config.Dir) (found []string) {
	for _, name := range slices.Compact([]chat.JID{e.Chat.JID, e.Chat.LID}) {
		if folder := dir.Join(stateFolder, e.Account, string(name)); name != "" && exists(folder) {
			found = append(found, folder)
		}
	}
	return found
}

// askAgent waits until a running agent has dealt with e, or none runs.
func (e erasure) askAgent(ctx context.Context, dir config.Dir) error {
	name := uuid.NewV4().String() + ".json"
	request := dir.Join(requestFolder, name)
	if err := writeFile(filepath.Dir(request), name, config.Encode(e)); err != nil {
		return err
	}
	defer os.Remove(request)
	lock, overdue := flock.New(dir.Join(lockFile)), time.After(eraseTime)
	defer lock.Close()
	for exists(request) {
		noAgent, err := lock.TryLock()
		if err != nil {
			return err
		}
		if noAgent {
			return nil
		}
		select {
		case <-time.After(answerPause):
		case <-overdue:
			return chat.Unavailable.Errorf("the running agent has not let go of the chat, so its notes and conversations are still there. Stop it, and run this again")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// do removes a record after its transcripts, so that what fails can be tried again.
func (e erasure) do(ctx context.Context, dir config.Dir) error {
	for _, folder := range e.folders(dir) {
		r := &record{dir: folder}
		if err := r.read(); err != nil {
			return err
		}
		if err := eraseTranscripts(ctx, dir, r.Transcripts); err != nil {
			return fmt.Errorf("the agent's conversations are not all erased: %w. Run this again when that is mended", err)
		}
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
	}
	return nil
}

// eraseOnRequest serves Erase until ctx ends.
func (a *Agent) eraseOnRequest(ctx context.Context) {
	for {
		requests, _ := os.ReadDir(a.backend.dir.Join(requestFolder)) // there is none before the first
		for _, request := range requests {
			path := a.backend.dir.Join(requestFolder, request.Name())
			data, err := os.ReadFile(path)
			var e erasure
			if filepath.Ext(path) == ".json" && err == nil && json.Unmarshal(data, &e) == nil && a.erase(ctx, e) {
				_ = os.Remove(path) // the asker may have given up
			}
		}
		select {
		case <-time.After(requestPause):
		case <-ctx.Done():
			return
		}
	}
}

// erase stops the chat's turn and closes its children first. It reports whether it
// got that far; a failure afterwards is for Erase to meet again and report.
func (a *Agent) erase(ctx context.Context, e erasure) bool {
	a.mu.Lock()
	i := slices.IndexFunc(a.lanes, func(l *lane) bool { return l.account.User() == e.Account && l.chat.Is(e.Chat) })
	if i < 0 {
		a.mu.Unlock()
		return true
	}
	l, done := a.lanes[i], make(chan struct{})
	l.queue = slices.Insert(l.queue, 0, queued{erases: true, do: func(ctx context.Context, l *lane) {
		defer close(done)
		l.closeIdle()
		l.closing.Wait()
		if err := e.do(ctx, a.backend.dir); err != nil {
			a.log.Warn("the agent could not erase a chat", "err", err)
		}
	}})
	if l.stop != nil {
		l.stop(errStopped)
	}
	l.notify()
	a.mu.Unlock()
	select {
	case <-done:
		return true
	case <-time.After(eraseTime):
	case <-ctx.Done():
	}
	return false
}
