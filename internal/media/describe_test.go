package media

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

func TestAVideoHasItsLengthAndSize(t *testing.T) {
	video := []byte(read(t, "testdata/video.mp4")) // two seconds at 320x240
	if kind, file := described(t, video); kind != chat.Video || file.Seconds != 2 || file.Width != 320 || file.Height != 240 {
		t.Errorf("got %s %+v", kind, file)
	}
	_, sound, err := Spool(config.Dir(t.TempDir()), bytes.NewReader(video), "a.m4a")
	must(t, err)
	if sound.Seconds != 2 {
		t.Errorf("as audio: %+v", sound)
	}
	typeBox := binary.BigEndian.Uint32(video)
	longSize := slices.Concat(video[:typeBox], binary.BigEndian.AppendUint64([]byte("\x00\x00\x00\x01free"), 16), video[typeBox:])
	toTheEnd := slices.Clone(video)
	copy(toTheEnd[bytes.Index(video, []byte("moov"))-4:], "\x00\x00\x00\x00")
	for _, other := range [][]byte{longSize, toTheEnd} {
		if _, file := described(t, other); file.Seconds != 2 || file.Width != 320 {
			t.Errorf("with another form of a box's size: %+v", file)
		}
	}
	const toMatrix = 44
	copy(video[bytes.Index(video, []byte("tkhd"))+toMatrix:], "\x00\x00\x00\x00\x00\x01\x00\x00")
	if _, file := described(t, video); file.Width != 240 || file.Height != 320 {
		t.Errorf("turned: %+v", file)
	}
}

func TestAVoiceNoteHasAWaveform(t *testing.T) {
	_, file := described(t, []byte(read(t, "testdata/hello.ogg")))
	if bars := file.Waveform; len(bars) != 64 || slices.Max(bars) != 100 || bars[0] > 10 {
		t.Errorf("speech after a silence is drawn as %v", bars)
	}
}

func TestAScreenshotGoesAsJPEG(t *testing.T) {
	shot := encodePNG(t, image.NewNRGBA(image.Rect(0, 0, 30, 20)))
	kind, file, err := Spool(config.Dir(t.TempDir()), bytes.NewReader(append(shot, make([]byte, 4096)...)), "shot.png")
	must(t, err)
	content := read(t, file.Path)
	sent, err := jpeg.Decode(strings.NewReader(content))
	must(t, err)
	if kind != chat.Image || file.MIME != "image/jpeg" || file.Name != "shot.jpg" || file.Size != int64(len(content)) {
		t.Errorf("got %s %+v", kind, file)
	}
	if sent.Bounds().Size() != image.Pt(30, 20) || !isWhite(sent.At(0, 0)) {
		t.Errorf("a picture of %v in %v", sent.Bounds(), sent.At(0, 0))
	}
}

func TestABoxThatLeadsBackToTheStartEndsTheReading(t *testing.T) {
	video := []byte(read(t, "testdata/video.mp4"))
	video = binary.BigEndian.AppendUint64(append(video, "\x00\x00\x00\x01free"...), -uint64(len(video)))
	if kind, _ := described(t, video); kind != chat.Video {
		t.Errorf("got %s", kind)
	}
}
