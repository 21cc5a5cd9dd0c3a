package upgrade

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/fstest"

	"whatsapp-channel/internal/chat"
)

func TestVersionsAreOrderedByNumber(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"v1.10.0", "v1.9.9"}: true, {"2.0.0", "v1.99.99"}: true, {"v1.2.3", "1.2.3"}: false, {"v1.9.9", "v1.10.0"}: false,
		{"v1.2.3", "dev"}: false, {"v2.0.0-rc1", "v1.0.0"}: false, {"v9.0.0/..", "v1.0.0"}: false,
	} {
		if IsNewer(pair[0], pair[1]) != want {
			t.Errorf("IsNewer(%q, %q) is not %v", pair[0], pair[1], want)
		}
	}
}

func TestAnAddressIsHTTPSOrLoopback(t *testing.T) {
	key := base64.StdEncoding.EncodeToString(make([]byte, ed25519.PublicKeySize))
	for address, want := range map[string]bool{
		"https://example.com/latest/": true, "http://127.0.0.1:8000": true,
		"http://example.com": false, "": false, "example.com": false, "https://example.com/a -X b=c": false,
	} {
		if _, err := NewSource(address, key); (err == nil) != want {
			t.Errorf("%q: %v", address, err)
		}
	}
	if _, err := NewSource("https://example.com", key[4:]); err == nil {
		t.Error("a short key was taken")
	}
}

func TestWindowsGetsItsProgramFromAZip(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const folder = "whatsapp-channel_v1.0.0_windows_arm64"
	var packed bytes.Buffer
	files := zip.NewWriter(&packed)
	must(errors.Join(files.AddFS(fstest.MapFS{folder + "/whatsapp-channel.exe": {Data: []byte("MZ")}}), files.Close()))
	public, key, err := ed25519.GenerateKey(nil)
	must(err)
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		folder + ".zip": {Data: packed.Bytes()},
		SignedFile:      {Data: Sign(key, "v1.0.0", fmt.Appendf(nil, "%x *%s.zip\n", sha256.Sum256(packed.Bytes()), folder))},
	}))
	defer server.Close()
	release, err := Source{server.URL, public}.Latest(t.Context())
	must(err)
	if program, err := release.fetchProgram(t.Context(), "windows", "arm64"); string(program) != "MZ" {
		t.Errorf("got %q, %v", program, err)
	}
	if _, err := release.fetchProgram(t.Context(), "linux", "arm64"); !chat.NotFound.Is(err) {
		t.Errorf("for a system that was not released: %v", err)
	}
}
