package voice

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func readRecording(t testing.TB) []byte {
	t.Helper()
	ogg, err := os.ReadFile(recording)
	if err != nil {
		t.Fatal(err)
	}
	return ogg
}

func TestBadRecordings(t *testing.T) {
	ogg := readRecording(t)
	flipped := slices.Clone(ogg)
	flipped[len(ogg)/2]++
	for _, c := range []struct {
		content []byte
		reason  string
	}{
		{nil, "not Ogg/Opus"},
		{[]byte(strings.Repeat("ID3 music ", 100)), "not Ogg/Opus"},
		{ogg[:len(ogg)-3], "damaged"},
		{flipped, "damaged"},
		{bytes.Join(bytes.SplitN(ogg, []byte("OggS"), 4)[:3], []byte("OggS")), "no sound"},
		{make([]byte, maxRecording+1), "over 32 MiB"},
	} {
		path := filepath.Join(t.TempDir(), "note.ogg")
		if err := os.WriteFile(path, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Transcribe(t.Context(), command("heard"), path); err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("got %v, want %q", err, c.reason)
		}
	}
}

func TestLengthIsBounded(t *testing.T) {
	var pcm bytes.Buffer
	_, err := decode(t.Context(), &pcm, bytes.NewReader(readRecording(t)), sampleRate)
	if err == nil || !strings.Contains(err.Error(), "longer than 1s") || pcm.Len() > 2*sampleRate {
		t.Errorf("got %d bytes, %v", pcm.Len(), err)
	}
}

// withChecksums repairs each page's checksum, so that mutations reach the codec.
func withChecksums(ogg []byte) []byte {
	ogg = slices.Clone(ogg)
	for page := ogg; len(page) > 27 && len(page) >= 27+int(page[26]); {
		size := 27 + int(page[26])
		for _, segment := range page[27:size] {
			size += int(segment)
		}
		size = min(size, len(page))
		clear(page[22:26])
		var sum uint32
		for _, b := range page[:size] {
			sum ^= uint32(b) << 24
			for range 8 {
				sum = sum<<1 ^ sum>>31*0x04c11db7
			}
		}
		binary.LittleEndian.PutUint32(page[22:], sum)
		page = page[size:]
	}
	return ogg
}

func FuzzDecode(f *testing.F) {
	ogg := readRecording(f)
	if !bytes.Equal(withChecksums(ogg), ogg) {
		f.Fatal("withChecksums disagrees with opusenc")
	}
	f.Add(ogg)
	f.Fuzz(func(t *testing.T, ogg []byte) {
		const limit = 4 * sampleRate
		var pcm bytes.Buffer
		samples, err := decode(t.Context(), &pcm, bytes.NewReader(withChecksums(ogg)), limit)
		if pcm.Len() > 2*limit || err == nil && (samples == 0 || pcm.Len() != 2*samples) {
			t.Fatalf("%d samples in %d bytes, %v", samples, pcm.Len(), err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	ogg := readRecording(b)
	for b.Loop() {
		if _, err := decode(b.Context(), io.Discard, bytes.NewReader(ogg), maxSamples); err != nil {
			b.Fatal(err)
		}
	}
}
