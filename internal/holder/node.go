// Package holder makes any number of processes share one link.
//
// The process that has the file lock is the holder: it runs the link and the
// hub, and listens on a Unix socket. Every client dials that socket, the
// holder's own too. A client that finds nobody there tries the lock, so when
// the holder goes, its clients race for it, and the losers dial the winner. They
// attach again and repeat their open calls under the same ids. No process knows
// of another, or signals one.
package holder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/worker"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

const (
	// redial is the pause between looks at a socket that is changing hands.
	redial = 10 * time.Millisecond
	// reachTime is how long a holder may take to appear and to answer.
	reachTime = 8 * time.Second
)

// TurnEnv is set for an agent's child and all that it starts, and names the turn that
// they work for. Their stdio server neither holds the link nor takes pushes.
const TurnEnv = "WHATSAPP_CHANNEL_CHILD"

// ErrNobody means that no process is connected to WhatsApp.
var ErrNobody = errors.New("no process is connected to WhatsApp")

// A Node is this process's part in one state folder.
type Node struct {
	// Turn is the value of TurnEnv, for a stdio server. Set it before use.
	Turn string
	// Passive keeps this process from ever holding the link. Set it before use.
	Passive bool

	dir config.Dir
	log *slog.Logger

	mu        sync.Mutex
	server    *server // set while this process holds the link
	closed    bool
	reopening reopening

	localMu sync.Mutex
	local   ops.Env
	account chat.JID // whose archive local has open
}

// Open returns a Node. It touches nothing until a client needs it to.
func Open(dir config.Dir, log *slog.Logger) *Node { return &Node{dir: dir, log: log} }

// Dir returns the state folder.
func (n *Node) Dir() config.Dir { return n.dir }

// Log returns the folder's log.
func (n *Node) Log() *slog.Logger { return n.log }

// reach dials the holder. With mayHold, it waits for one or becomes it.
func (n *Node) reach(ctx context.Context, mayHold bool) (net.Conn, error) {
	for {
		conn, err := dial(n.dir)
		switch {
		case err == nil:
			return conn, nil
		case !mayHold:
			return nil, ErrNobody
		}
		if took, err := n.tryToHold(); err != nil {
			return nil, err
		} else if took {
			continue
		}
		select {
		case <-time.After(redial):
		case <-ctx.Done():
			return nil, fmt.Errorf("cannot reach the process that is connected to WhatsApp: %w. Run: whatsapp-channel doctor", err)
		}
	}
}

// tryToHold makes this process the holder, if the lock is free.
func (n *Node) tryToHold() (bool, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return false, net.ErrClosed
	case n.Passive || n.Turn != "" || n.server != nil && !n.server.stopped():
		return false, nil
	}
	if ready, err := n.reopening.ready(n.dir, time.Now()); !ready {
		return false, err
	}
	if err := n.dir.Create(); err != nil {
		return false, err
	}
	lock := flock.New(n.dir.Join("holder.lock"))
	locked, err := lock.TryLock()
	if !locked {
		return false, err
	}
	n.server, err = startServer(n.dir, n.log, lock)
	return err == nil, err
}

// Close gives up the link, after at most linger for what is still being sent.
// Close the clients first.
func (n *Node) Close(linger time.Duration) {
	n.mu.Lock()
	n.closed = true
	held := n.server
	n.mu.Unlock()
	if held != nil {
		held.shutDown(linger)
	}
	n.localMu.Lock()
	defer n.localMu.Unlock()
	if n.local.DB != nil {
		n.local.DB.Close()
	}
}

// env returns what local operations run on: the archive of the linked account,
// or of the last one.
func (n *Node) env() (ops.Env, error) {
	n.localMu.Lock()
	defer n.localMu.Unlock()
	account := waclient.ReadStatus(n.dir).Account
	if account.IsZero() {
		if err := waclient.CheckRecord(n.dir); err != nil {
			return ops.Env{}, err
		}
	}
	if n.local.DB == nil || account.JID != n.account || n.local.DB.Replaced() {
		db, err := openArchive(n.dir, account)
		if err != nil {
			return ops.Env{}, err
		}
		if n.local.DB != nil {
			n.local.DB.Close()
		}
		n.local, n.account = ops.Env{Dir: n.dir, DB: db, Gate: access.Open(n.dir), Log: n.log}, account.JID
	} else if len(n.local.Gate.Policy().Unsettled()) == 0 {
		return n.local, nil
	}
	return n.local, n.local.DB.View(func(tx *store.Tx) error { return worker.InformGate(tx, n.local.Gate, account) })
}
