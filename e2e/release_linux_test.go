package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"whatsapp-channel/internal/upgrade"
	"whatsapp-channel/internal/watest"
)

// One binary is linked with these, and the others are copies with them overwritten,
// which only Linux lets run.
const (
	stampedVersion = "v70.70.1"
	stampedAddress = "http://127.0.0.1:00000/latest"
)

var publisherKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

var stampedBinary = sync.OnceValues(func() ([]byte, error) {
	path, err := watest.Build("-ldflags", fmt.Sprintf("-s -w -X %[1]s.Version=%s -X %[1]s.address=%[3]s -X %[1]s.publicKey=%[4]s", "whatsapp-channel/internal/upgrade",
		stampedVersion, stampedAddress, base64.StdEncoding.EncodeToString(publisherKey.Public().(ed25519.PublicKey))))
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})

// A publisher is a release server, and a World with one of its releases installed.
type publisher struct {
	t       *testing.T
	folder  string // what it serves
	address string
	program string
	looks   atomic.Int32
}

func installRelease(t *testing.T, w *watest.World) *publisher {
	p := &publisher{t: t, folder: t.TempDir(), program: filepath.Join(w.Home, "opt", "whatsapp-channel")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, upgrade.SignedFile) {
			p.looks.Add(1)
		}
		http.StripPrefix("/latest", http.FileServer(http.Dir(p.folder))).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.address = fmt.Sprintf("http://127.0.0.1:%05d/latest", server.Listener.Addr().(*net.TCPAddr).Port)
	p.must(os.Mkdir(filepath.Dir(p.program), 0o755))
	p.must(watest.WriteProgram(p.program, string(p.binary(stampedVersion))))
	w.Use(p.program)
	return p
}

func (p *publisher) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *publisher) binary(version string) []byte {
	binary, err := stampedBinary()
	p.must(err)
	binary = bytes.ReplaceAll(binary, []byte(stampedAddress), []byte(p.address))
	return bytes.ReplaceAll(binary, []byte(stampedVersion), []byte(version))
}

// publish makes a program the latest release, and returns the paths of its archive and its signature.
func (p *publisher) publish(version string, program []byte) (archive, signed string) {
	folder := "whatsapp-channel_" + version + "_linux_" + runtime.GOARCH
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	files := tar.NewWriter(zipper)
	p.must(files.WriteHeader(&tar.Header{Name: folder + "/", Typeflag: tar.TypeDir}))
	p.must(files.WriteHeader(&tar.Header{Name: folder + "/whatsapp-channel", Size: int64(len(program))}))
	_, err := files.Write(program)
	p.must(errors.Join(err, files.Close(), zipper.Close()))
	archive, signed = filepath.Join(p.folder, folder+".tar.gz"), filepath.Join(p.folder, upgrade.SignedFile)
	sums := fmt.Appendf(nil, "%x  %s.tar.gz\n", sha256.Sum256(packed.Bytes()), folder)
	p.must(os.WriteFile(archive, packed.Bytes(), 0o600))
	p.must(os.WriteFile(signed, upgrade.Sign(publisherKey, version, sums), 0o600))
	return archive, signed
}

func (p *publisher) edit(file, old, replacement string) {
	p.must(os.WriteFile(file, []byte(strings.ReplaceAll(textOf(file), old, replacement)), 0o600))
}

func script(version string) []byte {
	return []byte("#!/bin/sh\necho whatsapp-channel " + version + "\n")
}

func TestUpgradeTakesOnlyANewerSignedRelease(t *testing.T) {
	w := start(t, watest.Unpaired())
	wantIn(t, finish(t, w.Spawn("upgrade"), 1), "does not know where releases live")
	p := installRelease(t, w)
	before, err := os.Stat(p.program)
	p.must(err)
	changesNothing := func(exit int, says string, flags ...string) {
		t.Helper()
		wantIn(t, finish(t, w.Spawn(append([]string{"upgrade"}, flags...)...), exit), says)
		after, err := os.Stat(p.program)
		files, _ := os.ReadDir(filepath.Dir(p.program))
		if err != nil || !os.SameFile(before, after) || !after.ModTime().Equal(before.ModTime()) || len(files) != 1 {
			t.Fatalf("after %q the folder has changed: %v %v", says, files, err)
		}
	}
	const next = "v70.70.2"
	changesNothing(1, "it answers 404")

	archive, signed := p.publish(next, script(next))
	changesNothing(0, next+" is out", "--check")
	p.edit(archive, "echo", "ECHO")
	changesNothing(1, "not the file that the publisher signed")
	p.publish(next, script(next))
	p.must(os.Truncate(archive, 700))
	changesNothing(1, "not the file that the publisher signed")
	p.must(os.Truncate(signed, 150))
	changesNothing(1, "publisher's signature")
	_, otherKey, _ := ed25519.GenerateKey(nil)
	p.must(os.WriteFile(signed, upgrade.Sign(otherKey, next, nil), 0o600))
	changesNothing(1, "publisher's signature")

	p.publish("v70.9.9", script("v70.9.9"))
	changesNothing(0, "no newer than your "+stampedVersion)
	p.edit(signed, "whatsapp-channel v70.9.9", "whatsapp-channel "+next)
	changesNothing(1, "publisher's signature")
	p.publish(next, script("v70.9.9"))
	changesNothing(1, `it calls itself "v70.9.9"`)
	p.publish(next, []byte("no program at all"))
	changesNothing(1, "does not start")

	plantScript(t, w, "systemctl", `[ "$2" != restart ] || "$HOME/opt/whatsapp-channel" version >"$HOME/restarted"`)
	w.MustRun("service", "install")
	p.publish(next, p.binary(next))
	wantIn(t, w.MustRun("upgrade"), "to "+next, "restarted the service")
	wantIn(t, textOf(w.Home, "restarted"), next)
	wantIn(t, w.MustRun("upgrade"), next+" is the latest")
	after, err := os.Stat(p.program)
	p.must(err)
	wantEqual(t, after.Mode(), before.Mode())
}

func TestUpgradeOnAYesFromThePhone(t *testing.T) {
	w := start(t)
	p := installRelease(t, w)
	restart := func(serve *watest.Process, dayPasses bool) *watest.Process {
		serve.Signal(os.Interrupt)
		serve.Wait()
		w.WaitOffline()
		if record := upgrade.ReadRecord(w.Dir); dayPasses {
			record.NextLook = record.NextLook.AddDate(0, 0, -2)
			p.must(record.Save(w.Dir))
		}
		return w.Serve()
	}
	offer := func(version string) (code string) {
		_, rest, _ := strings.Cut(w.Admin.WaitFor(version+" is out").Text, "[")
		return rest[:5]
	}
	p.publish("v70.70.2", script("v70.70.2"))

	// Nothing is contacted until setup has had a yes, and it asks once.
	serve := w.Serve()
	wantIn(t, w.MustRun("setup", "--client", "cursor", "--yes"), `"updates": true`)
	wantEqual(t, p.looks.Load(), 0)
	setup := atConsole(t, w, w.Command("setup", "--client", "cursor"))
	setup.answer("once a day", "")
	finish(t, setup.Process, 0)
	wantNotIn(t, w.MustRun("setup", "--client", "cursor", "--yes"), "updates")

	serve = restart(serve, false)
	w.Admin.Send("no " + offer("v70.70.2"))
	w.Admin.WaitFor("Denied")
	serve = restart(restart(serve, false), true)
	w.Eventually("the next day's look", func() bool { return strings.Count(w.Log(), "looked for a release") == 2 })

	archive, _ := p.publish("v70.70.3", script("v70.70.3"))
	p.edit(archive, "echo", "ECHO")
	serve = restart(serve, true)
	w.Admin.Send("yes " + offer("v70.70.3"))
	w.Admin.WaitFor("v70.70.3 was not installed")
	wantEqual(t, strings.Count(w.Log(), "asked"), 2)
	wantEqual(t, p.looks.Load(), 4) // three days, and one yes

	// The question outlasts its holder, and the yes waits for a turn.
	p.publish("v70.70.4", p.binary("v70.70.4"))
	serve = restart(serve, true)
	code := offer("v70.70.4")
	serve = restart(serve, false)
	claude := w.Session(t)
	beginTurn(claude, w.Admin, "a long job")
	w.Admin.Send("yes " + code)
	w.WaitLog("the upgrade waits")
	wantIn(t, w.MustRun("version"), stampedVersion)
	claude.Close()
	w.Admin.WaitFor("v70.70.4 is installed")
	serve.WaitFor("Restarting")
	serve.WaitFor("Serving")
	running, err := upgrade.VersionOf(t.Context(), fmt.Sprintf("/proc/%d/exe", serve.Pid()))
	p.must(err)
	wantEqual(t, running, "v70.70.4")
	w.Admin.Send("/status")
	w.Admin.WaitFor("WhatsApp: connected")
}

func TestSetupFromAnOldDownloadIsNoDowngrade(t *testing.T) {
	w := start(t)
	p := installRelease(t, w)
	installed, download := plant(t, w, ".local/bin/whatsapp-channel", ""), filepath.Join(w.Temp, "whatsapp-channel")
	p.must(os.Remove(installed))
	p.must(watest.WriteProgram(installed, string(p.binary("v70.70.2"))))
	p.must(os.Rename(p.program, download))
	w.Use(download)
	wantIn(t, finish(t, w.Spawn("setup", "--yes", "--client", "cursor"), 1), "newer (v70.70.2)")
	w.Use(installed)
	wantIn(t, w.MustRun("version"), "v70.70.2")
}
