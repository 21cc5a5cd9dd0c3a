package watest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/watest/waserver"
)

const module = "whatsapp-channel"

// VitalsVariable names a Unix socket on which a test build answers each
// connection with its number of goroutines, after collecting its garbage.
const VitalsVariable = "WATEST_VITALS"

// trustSource is all that a test build adds to the product, but for an import of
// package simdisk.
const trustSource = `package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"runtime/debug"

	"go.mau.fi/whatsmeow"
)
%s
func init() {
	whatsmeow.WACertPubKey = %#v
	transport := http.DefaultTransport.(*http.Transport)
	if os.Getenv("HTTPS_PROXY") == "" {
		transport.Proxy = func(*http.Request) (*url.URL, error) {
			return nil, errors.New("this test build connects only through HTTPS_PROXY")
		}
	}
	// Go ignores SSL_CERT_FILE on these.
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		authority, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authority)
	}
	if path := os.Getenv("` + VitalsVariable + `"); path != "" {
		listener, err := net.Listen("unix", path)
		go func() {
			for err == nil {
				var conn net.Conn
				if conn, err = listener.Accept(); err == nil {
					debug.FreeOSMemory()
					fmt.Fprintln(conn, runtime.NumGoroutine())
					conn.Close()
				}
			}
		}()
	}
}
`

// Binary returns the path of the product, built once per process to trust the
// loopback server, and with the race detector if this process has it.
// WATEST_BINARY names one to use instead.
func Binary() (string, error) {
	if path := os.Getenv("WATEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	return built()
}

var built = sync.OnceValues(func() (string, error) { return Build() })

// Build is Binary with further flags for go build. Each set of them costs a link.
func Build(flags ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	overlay, err := Overlay(root)
	if err != nil {
		return "", err
	}
	// Without the commit in it, the binary is linked again only when code changes.
	// A debugger's tables would double the time of that.
	args := append([]string{"build", "-buildvcs=false", "-ldflags=-w", "-overlay", overlay}, flags...)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	dir, err := cacheDir(fmt.Sprint(args, os.Getenv("CGO_ENABLED"), os.Getenv("GOFLAGS")))
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, module)
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	lock := flock.New(filepath.Join(dir, "lock")) // go test runs packages side by side
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := goCommand(root, append(args, "-o", binary, ".")...); err != nil {
		return "", err
	}
	return binary, dependOn(root)
}

// dependOn lists the source folders. go test notes that, and so does not
// repeat a cached result after the product has changed.
func dependOn(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return nil
	})
}

// Root returns the folder of the product's module.
func Root() (string, error) { return goCommand("", "list", "-m", "-f", "{{.Dir}}", module) }

// Overlay returns a file for go build -overlay that makes the main package in
// dir trust the loopback server, and able to run on a simulated disk.
func Overlay(dir string) (string, error) {
	return overlayWith(dir, "import _ \""+module+"/internal/watest/simdisk\"\n")
}

func overlayWith(dir, imports string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	source := fmt.Sprintf(trustSource, imports, waserver.RootKey())
	cache, err := cacheDir(dir + source)
	if err != nil {
		return "", err
	}
	trust, overlay := filepath.Join(cache, "trust.go"), filepath.Join(cache, "overlay.json")
	if _, err := os.Stat(overlay); err == nil {
		return overlay, nil
	}
	index, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(dir, "watest_trust.go"): trust}})
	if err != nil {
		return "", err
	}
	if err := config.WriteFile(trust, []byte(source)); err != nil {
		return "", err
	}
	return overlay, config.WriteFile(overlay, index)
}

// cacheDir returns a folder of its own for each key, which outlasts the process.
func cacheDir(key string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, module+"-watest", fmt.Sprintf("%.8x", sha256.Sum256([]byte(key))))
	return dir, os.MkdirAll(dir, 0o700)
}

func goCommand(dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// WriteProgram writes a file that can be run. It keeps other tests from forking
// meanwhile: their child would hold it open, and running it would fail as "text file busy".
func WriteProgram(path, content string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(content), 0o750)
}
