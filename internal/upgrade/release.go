// Package upgrade finds the latest release, checks it and puts it in place of a program.
//
// Trust rests on one key, whose public half is stamped into the build. It signs a
// release's version together with its checksums, so whoever controls the server or
// the network can withhold a release, but can neither change one nor pass off an old
// one as new.
package upgrade

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
)

// These are stamped in by scripts/release.sh.
var (
	// Version is this build's.
	Version   = "dev"
	address   string
	publicKey string
)

const (
	programName = "whatsapp-channel"
	// SignedFile holds a signature, and under it what is signed: a line with the
	// version, then the checksums. As one file, it cannot be fetched half new.
	SignedFile = "SHA256SUMS.signed"
	// mostSigned is room for hundreds of checksums.
	mostSigned = 64 << 10
	// lookTime and downloadTime end a transfer that has stalled. The second allows 20 kB a second.
	lookTime     = time.Minute
	downloadTime = 10 * time.Minute
)

// A Source is where releases live.
type Source struct {
	address string // of the folder with the latest release's files
	key     ed25519.PublicKey
}

// Stamped returns this build's Source, or an error that says it has none.
func Stamped() (Source, error) {
	if address == "" {
		return Source{}, chat.Unavailable.Errorf("this build (%s) does not know where releases live, so it cannot upgrade itself. "+
			"Replace it the way you installed it, then run: whatsapp-channel setup", Version)
	}
	return NewSource(address, publicKey)
}

// NewSource checks an address, and a public key in base64.
func NewSource(address, publicKey string) (Source, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || strings.ContainsAny(address, "?#@'\" \t\n") || u.Scheme != "https" && !isLoopbackHTTP(u) {
		return Source{}, chat.Invalid.Errorf("releases must live in a folder with a plain https:// address, unlike %q", address)
	}
	key, err := base64.StdEncoding.DecodeString(publicKey)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return Source{}, chat.Invalid.Errorf("%q is not an Ed25519 public key in base64", publicKey)
	}
	return Source{strings.TrimSuffix(address, "/"), key}, nil
}

func isLoopbackHTTP(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" && err == nil && ip.IsLoopback()
}

// Host names the server, for a user who is asked whether it may be contacted.
func (s Source) Host() string {
	u, _ := url.Parse(s.address) // NewSource has checked it
	return u.Host
}

// A Release is a version whose signature has been checked.
type Release struct {
	Version string

	source Source
	sums   map[string]string // by the name of the file
}

// Sign returns the SignedFile for a version and the output of sha256sum.
func Sign(key ed25519.PrivateKey, version string, sums []byte) []byte {
	signed := fmt.Appendf(nil, "%s %s\n%s", programName, version, sums)
	return fmt.Appendf(nil, "%s\n%s", base64.StdEncoding.EncodeToString(ed25519.Sign(key, signed)), signed)
}

// Latest returns the release that the server offers.
func (s Source) Latest(ctx context.Context) (Release, error) {
	file, err := s.fetch(ctx, SignedFile, mostSigned, lookTime)
	if err != nil {
		return Release{}, err
	}
	first, signed, _ := bytes.Cut(file, []byte("\n"))
	signature, err := base64.StdEncoding.DecodeString(string(first))
	if err != nil || !ed25519.Verify(s.key, signed, signature) {
		return Release{}, chat.NotAllowed.Errorf("the release at %s does not have the publisher's signature. Try again later", s.address)
	}
	heading, sums, _ := strings.Cut(string(signed), "\n")
	version, ours := strings.CutPrefix(heading, programName+" ")
	if !ours || !IsVersion(version) {
		return Release{}, chat.Invalid.Errorf("what is signed at %s is %.60q, which this build cannot install. Upgrade by hand", s.address, heading)
	}
	r := Release{Version: version, source: s, sums: map[string]string{}}
	for line := range strings.Lines(sums) {
		if words := strings.Fields(line); len(words) == 2 {
			r.sums[strings.TrimPrefix(words[1], "*")] = words[0] // on Windows, sha256sum marks the name
		}
	}
	return r, nil
}

func (s Source) fetch(ctx context.Context, name string, most int64, patience time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	failed := func(why any) error {
		return chat.Unavailable.Errorf("cannot fetch %s from %s: %v. Try again later", name, s.Host(), why)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.address+"/"+name, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity") // or a .tar.gz may arrive unpacked
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, failed(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, failed(fmt.Sprint("it answers ", response.StatusCode))
	}
	data, err := readAtMost(response.Body, most)
	if err != nil {
		return nil, failed(err)
	}
	return data, nil
}

func readAtMost(r io.Reader, most int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, most+1))
	if int64(len(data)) > most {
		return nil, fmt.Errorf("it is over %d bytes", most)
	}
	return data, err
}

// numbers returns the three of a version such as v1.2.3, or nil.
func numbers(version string) (parts []int) {
	if !regexp.MustCompile(`^v?\d{1,9}\.\d{1,9}\.\d{1,9}$`).MatchString(version) {
		return nil
	}
	for part := range strings.SplitSeq(strings.TrimPrefix(version, "v"), ".") {
		n, _ := strconv.Atoi(part) // it is digits
		parts = append(parts, n)
	}
	return parts
}

// IsVersion reports whether a version can be put in order with others.
func IsVersion(version string) bool { return numbers(version) != nil }

// IsNewer reports whether version is known to be later than other.
func IsNewer(version, other string) bool {
	return IsVersion(other) && slices.Compare(numbers(version), numbers(other)) > 0
}
