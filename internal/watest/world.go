// Package watest runs the real program between a loopback WhatsApp and scripted
// Claude Code sessions, so that a test reads as the user's story:
//
//	w := watest.Start(t)
//	claude := w.Session(t)
//	w.Admin.Send("are the tests green?")
//	event := claude.WaitFor("green")
//	claude.Call("reply", watest.Args{"chat_id": event.Meta["chat_id"], "text": "Yes"})
//	w.Admin.WaitFor("Yes")
//
// A World is a server (see package waserver, which also has the options for
// sending), four phones, and a home folder in which the program is linked.
// Worlds share nothing, so tests can run in parallel. Whatever goes wrong fails
// the test, with what did arrive and the end of the program's log.
package watest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/watest/waserver"
)

// The numbers of the phones that every World has.
const (
	OwnerNumber    = "15555550100"
	AdminNumber    = "15555550101"
	GuestNumber    = "15555550102"
	StrangerNumber = "15555550103"
)

// DefaultAccess is access.json unless an option says otherwise.
const DefaultAccess = `{"allowFrom": ["+` + AdminNumber + `", "+` + GuestNumber + `"], "admins": ["+` + AdminNumber + `"]}`

// TrustingAccess is DefaultAccess with the guest's chat trusted.
const TrustingAccess = `{"allowFrom": ["+` + AdminNumber + `", "+` + GuestNumber + `"], "admins": ["+` + AdminNumber + `"], ` +
	`"trustedChats": ["+` + GuestNumber + `"]}`

const (
	// patience allows for the race detector on a busy machine.
	patience = 20 * time.Second
	// lookEvery paces waits on files, for which no portable event exists.
	lookEvery = 5 * time.Millisecond
	// tailLines of a log or list go into a failure.
	tailLines = 40
)

// A World is one user's setup.
type World struct {
	Server *waserver.Server
	// Owner is the linked account's own phone. DefaultAccess names Admin and Guest.
	Owner, Admin, Guest, Stranger *Phone

	Dir  config.Dir // the state folder
	Home string     // holds it and the project folders
	Temp string     // the program's temp folder; Home is outside it
	Bin  string     // first on the program's PATH, for stand-ins of other programs
	// Patience is how long each wait lasts before it fails.
	Patience time.Duration

	t      TB
	root   string
	binary string

	mu     sync.Mutex
	env    []string
	lastQR string
}

// An Option changes how a World starts.
type Option func(*plan)

type plan struct {
	access   *string
	prepare  []func(*World)
	unpaired bool
	fewKeys  bool
}

// Access gives access.json other content.
func Access(json string) Option { return func(p *plan) { p.access = &json } }

// NoAccess leaves access.json out.
func NoAccess() Option { return func(p *plan) { p.access = nil } }

// Unpaired leaves the program unlinked. See World.Pair.
func Unpaired() Option { return func(p *plan) { p.unpaired = true } }

// FewKeys makes Start's own pairing quicker. An Unpaired World is not affected.
func FewKeys() Option { return func(p *plan) { p.fewKeys = true } }

// Before runs just before pairing: the place for groups, contacts and files.
func Before(prepare func(*World)) Option {
	return func(p *plan) { p.prepare = append(p.prepare, prepare) }
}

// History puts messages on the owner's phone before pairing.
func History(past func(*World) []waserver.Past) Option {
	return Before(func(w *World) { w.Owner.Remember(past(w)...) })
}

// Start makes a World and pairs the program. Nothing is left running: a
// Session, Serve or a command connects.
func Start(t TB, opts ...Option) *World {
	t.Helper()
	p := plan{access: new(DefaultAccess)}
	for _, opt := range opts {
		opt(&p)
	}
	w := &World{t: t, Patience: patience}
	var err error
	w.binary, err = Binary()
	check(t, err)
	// Not t.TempDir: the path of a Unix socket has to be short.
	root, err := os.MkdirTemp("", "wa")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	w.root, err = filepath.EvalSymlinks(root)
	check(t, err)
	w.Home, w.Temp, w.Bin = filepath.Join(w.root, "home"), filepath.Join(w.root, "tmp"), filepath.Join(w.root, "bin")
	w.Dir = config.Dir(filepath.Join(w.Home, ".claude", "channels", "whatsapp"))
	check(t, errors.Join(w.Dir.Create(), os.Mkdir(w.Temp, 0o700), os.Mkdir(w.Bin, 0o700)))

	w.Server, err = waserver.Start()
	check(t, err)
	t.Cleanup(func() { w.Server.Close() })
	w.Owner, w.Admin = w.NewPhone(OwnerNumber, "Olive Owner"), w.NewPhone(AdminNumber, "Ada Admin")
	w.Guest, w.Stranger = w.NewPhone(GuestNumber, "Gus Guest"), w.NewPhone(StrangerNumber, "Sam Stranger")
	if p.access != nil {
		w.SetAccess(*p.access)
	}
	for _, prepare := range p.prepare {
		prepare(w)
	}
	if p.unpaired {
		return w
	}
	if p.fewKeys {
		w.Server.AskForFewKeys()
	}
	w.Pair()
	w.WaitOffline() // or the pairing's own login could pass for the next
	return w
}

// SetAccess replaces access.json.
func (w *World) SetAccess(json string) {
	w.t.Helper()
	check(w.t, config.WriteFile(w.Dir.Access(), []byte(json)))
}

// SetConfig replaces config.json.
func (w *World) SetConfig(json string) {
	w.t.Helper()
	check(w.t, config.WriteFile(w.Dir.Config(), []byte(json)))
}

// Setenv sets a variable for all later processes. It cannot change the proxy.
func (w *World) Setenv(name, value string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.env = append(w.env, name+"="+value)
}

// Env returns a process's whole environment, with these additions. Almost
// nothing of the caller's own is in it.
func (w *World) Env(extra ...string) []string {
	path := w.Bin + ":/usr/bin:/bin"
	if runtime.GOOS == "windows" {
		path = w.Bin + ";" + filepath.Join(os.Getenv("SystemRoot"), "System32")
	}
	base := []string{
		"HOME=" + w.Home, "USERPROFILE=" + w.Home, "WHATSAPP_STATE_DIR=" + string(w.Dir),
		"TMPDIR=" + w.Temp, "TMP=" + w.Temp, "TEMP=" + w.Temp, "PATH=" + path,
		// By default every exit takes a second. reportCrash judges races.
		"GORACE=" + os.Getenv("GORACE") + " atexit_sleep_ms=0 exitcode=0",
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Concat(base, w.env, extra, w.Server.Env())
}

// Pair runs the pair command to its end, with the owner scanning.
func (w *World) Pair() {
	w.t.Helper()
	pair := w.Spawn("pair", "--no-open")
	code := w.qr(pair)
	w.await(w.t, "the link", pair.output, func(ctx context.Context) error { return w.Owner.Scan(ctx, code) })
	if exit := pair.Wait(); exit != 0 || !strings.Contains("\n"+pair.Stdout()+"\n"+pair.Stderr(), "\nLinked") {
		w.t.Fatalf("pair exited with %d, and must say Linked\n%s%s", exit, pair.output(), w.evidence())
	}
}

// QR waits for qr.png to hold a code that it has not returned last time.
func (w *World) QR() string {
	w.t.Helper()
	return w.qr(nil)
}

func (w *World) qr(pair *Process) (code string) {
	w.t.Helper()
	w.await(w.t, "a new qr.png", pair.output, func(ctx context.Context) error {
		return poll(ctx, func() (bool, error) {
			picture, err := os.ReadFile(w.Dir.QR())
			if err != nil {
				return false, pair.ended()
			}
			code, err = waserver.ReadQR(picture)
			w.mu.Lock()
			defer w.mu.Unlock()
			fresh := code != w.lastQR
			w.lastQR = code
			return fresh, err
		})
	})
	return code
}

// Log returns the program's log so far.
func (w *World) Log() string {
	data, _ := os.ReadFile(w.Dir.Log()) // none until the program has logged
	return string(data)
}

// WaitLog waits for the log to contain text.
func (w *World) WaitLog(text string) {
	w.t.Helper()
	w.Eventually(fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(w.Log(), text) })
}

// Eventually waits for something that raises no event, such as a file.
func (w *World) Eventually(what string, done func() bool) {
	w.t.Helper()
	w.await(w.t, what, nil, func(ctx context.Context) error {
		return poll(ctx, func() (bool, error) { return done(), nil })
	})
}

// Wait waits for the server's counts to satisfy done.
func (w *World) Wait(what string, done func(waserver.Stats) bool) {
	w.t.Helper()
	w.await(w.t, what, nil, func(ctx context.Context) error { return w.Server.Wait(ctx, done) })
}

// WaitOnline waits until the program is logged in.
func (w *World) WaitOnline() {
	w.t.Helper()
	w.await(w.t, "a login", nil, w.Server.WaitOnline)
}

// WaitOffline waits until the program is not connected.
func (w *World) WaitOffline() {
	w.t.Helper()
	w.await(w.t, "the connection to end", nil, w.Server.WaitOffline)
}

// WaitAcked waits until the program has acknowledged all that phones have sent.
func (w *World) WaitAcked() {
	w.t.Helper()
	w.await(w.t, "acknowledgements", nil, w.Server.WaitAcked)
}

// await runs a wait under the deadline. seen, if given, describes what came instead.
func (w *World) await(t TB, what string, seen func() string, wait func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeoutCause(context.Background(), w.Patience, fmt.Errorf("nothing in %v", w.Patience))
	defer cancel()
	err := wait(ctx)
	if err == nil {
		return
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = context.Cause(ctx)
	}
	var instead string
	if seen != nil {
		instead = seen()
	}
	t.Fatalf("waiting for %s: %v\n%s%s", what, err, instead, w.evidence())
}

func (w *World) evidence() string {
	return fmt.Sprintf("server: %+v\n%s", w.Server.Stats(), section("channel.log", w.Log()))
}

// section returns the last lines of text under a title.
func section(title, text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if lines[0] == "" {
		return title + ": nothing\n"
	}
	return title + ":\n  " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n  ") + "\n"
}

func poll(ctx context.Context, done func() (bool, error)) error {
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
