// Package waserver is a WhatsApp on the loopback interface, with its phones.
// It speaks Noise and Signal to an unmodified whatsmeow client, which reaches
// it as an HTTPS proxy. It never dials out.
//
// A Server knows any number of accounts, each a Phone. One of them links the
// client under test by scanning its code, and is the owner from then on:
//
//	s, _ := waserver.Start()
//	defer s.Close()
//	owner, ada := s.NewPhone("15555550100", "Owner"), s.NewPhone("15555550101", "Ada")
//	owner.Scan(ctx, code)
//	ada.Send("hello")             // queued until the client acknowledges it
//	ada.WaitFor(ctx, "hello Ada") // what her phone decrypted
//
// A child process is pointed at the server with Env and must trust RootKey. A
// client in this process uses Transport, Context or Route.
//
// The protocol was learnt from the source of clients, not from captures, so
// this shows that a client is consistent with those, not with WhatsApp.
//
// One mutex guards the server, its phones and its groups, and every release of
// it wakes those who wait. All methods are safe for concurrent use.
package waserver

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"go.mau.fi/whatsmeow/types"
)

// ErrNotLinked is the result of sending while no client is linked.
var ErrNotLinked = errors.New("no client is linked: scan its code first")

// A Server is one WhatsApp. Servers share nothing, so many can run at once.
type Server struct {
	dir   string // the CA certificate and the media
	proxy *proxy

	mu      sync.Mutex
	changed sync.Cond
	closed  bool
	serial  int
	stats   Stats
	faults  faults
	retain  int

	sendFaults  sendFaults
	mediaFaults mediaFaults

	phones  map[types.JID]*Phone // by number and by LID
	aliases map[string]*Phone
	groups  []*Group
	timers  map[types.JID]timer
	blobs   map[string]*blob
	records map[string]*record // by message id; the latest if an id was used twice
	settled []*record          // oldest first, and only while retain is set

	conns  map[*conn]bool
	device *device // nil until a phone links one
}

// Stats is what the server has seen so far.
type Stats struct {
	Linked bool // a phone has linked the client
	Online bool // it is logged in and takes deliveries

	Unacked         int // stanzas of any kind that are queued or in flight
	UnackedMessages int // the messages among them

	Dials         int // connections to the proxy, even during an outage
	Blocked       int // requests for a host that is not WhatsApp's
	Logins        int
	RefusedLogins int
	Pings         int
	Lookups       int // requests to look up numbers
	VersionChecks int

	GroupQueries    int // with GroupLists
	GroupLists      int // requests for all of the account's groups
	SettingsFetches int // with WholeFetches
	WholeFetches    int // of a collection of app state that is not empty
	Recoveries      int // requests for the phone's copy of one

	Sends           int // message stanzas from the client, with repeats and refusals
	RetryReceipts   int // times the client could not decrypt
	Unreadable      int // times a device could not decrypt, as when a key is used twice
	Uploads         int
	Downloads       int // with failed ones
	MediaRetries    int
	HistoryRequests int
}

// Start starts a server on a free loopback port.
func Start() (*Server, error) {
	dir, err := os.MkdirTemp("", "waserver")
	if err != nil {
		return nil, err
	}
	s := &Server{
		dir:     dir,
		faults:  faults{published: BuiltInVersion, codes: usualCodes, rejected: map[types.JID]int{}},
		phones:  map[types.JID]*Phone{},
		aliases: map[string]*Phone{},
		timers:  map[types.JID]timer{},
		blobs:   map[string]*blob{},
		records: map[string]*record{},
		conns:   map[*conn]bool{},
	}
	s.changed.L = &s.mu
	defer s.lock().unlock() // requests may come before proxy is set
	if s.proxy, err = listen(s); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

// Close ends every connection and wait, and removes the server's files.
func (s *Server) Close() error {
	s.lock()
	s.closed = true
	s.unlock()
	routed.CompareAndSwap(s, nil)
	s.proxy.close()
	return os.RemoveAll(s.dir)
}

// Retain limits what is remembered to about the latest n acknowledged messages,
// and n of each kind of thing that a phone saw. A soak needs it; by default
// everything is kept.
func (s *Server) Retain(n int) {
	defer s.lock().unlock()
	s.retain = n
}

// Stats returns the counts as they are now.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot()
}

func (s *Server) snapshot() Stats {
	stats := s.stats
	if d := s.device; d != nil {
		stats.Linked = true
		stats.Online = d.conn != nil && d.conn.active && !d.conn.silent
		stats.Unacked = len(d.queued) + len(d.inFlight)
		stats.UnackedMessages = d.messages
	}
	return stats
}

// Wait returns once done is true of the counts. It runs with the server locked,
// so it must not call the server.
func (s *Server) Wait(ctx context.Context, done func(Stats) bool) error {
	return s.wait(ctx, func() bool { return done(s.snapshot()) })
}

// WaitOnline returns once the client is logged in and takes deliveries.
func (s *Server) WaitOnline(ctx context.Context) error { return s.WaitLogins(ctx, 1) }

// WaitOffline returns once the client is not connected.
func (s *Server) WaitOffline(ctx context.Context) error {
	return s.Wait(ctx, func(now Stats) bool { return !now.Online })
}

// WaitLogins returns once the client is online after at least n logins in all.
func (s *Server) WaitLogins(ctx context.Context, n int) error {
	return s.Wait(ctx, func(now Stats) bool { return now.Online && now.Logins >= n })
}

// WaitAcked returns once the client has acknowledged everything sent to it.
func (s *Server) WaitAcked(ctx context.Context) error {
	return s.Wait(ctx, func(now Stats) bool { return now.Unacked == 0 })
}

func (s *Server) lock() *Server {
	s.mu.Lock()
	return s
}

func (s *Server) unlock() {
	s.changed.Broadcast()
	s.mu.Unlock()
}

// wait calls done, with the server locked, after every change until it is true.
func (s *Server) wait(ctx context.Context, done func() bool) error {
	defer context.AfterFunc(ctx, func() { s.lock().unlock() })()
	s.mu.Lock()
	defer s.mu.Unlock()
	for !done() {
		if s.closed {
			return errors.New("the server is closed")
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		s.changed.Wait()
	}
	return nil
}

func (s *Server) count(n *int) {
	defer s.lock().unlock()
	*n++
}

func (s *Server) next() int {
	s.serial++
	return s.serial
}

func (s *Server) stanzaID() string { return strconv.Itoa(s.next()) }

func now() int64 { return time.Now().Unix() }

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// must is for steps that fail only through a mistake in this package, such as
// encoding its own values.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
