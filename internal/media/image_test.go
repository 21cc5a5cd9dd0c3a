package media

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"slices"
	"testing"

	"whatsapp-channel/internal/chat"
)

// photo returns a black JPEG with a white top left quarter, and an EXIF orientation.
func photo(t testing.TB, width, height int, orientation byte) []byte {
	img := image.NewGray(image.Rect(0, 0, width, height))
	draw.Draw(img, image.Rect(0, 0, width/2, height/2), image.White, image.Point{}, draw.Src)
	var b bytes.Buffer
	must(t, jpeg.Encode(&b, img, nil))
	exif := []byte("\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00?\x00\x00\x00\x00\x00\x00")
	exif[bytes.IndexByte(exif, '?')] = orientation
	return slices.Insert(b.Bytes(), 2, exif...)
}

func encodePNG(t testing.TB, img image.Image) []byte {
	var b bytes.Buffer
	must(t, (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&b, img))
	return b.Bytes()
}

func described(t testing.TB, content []byte) (chat.Kind, *chat.File) {
	file := &chat.File{Size: int64(len(content))}
	kind, err := describe(file, bytes.NewReader(content))
	must(t, err)
	return kind, file
}

func isWhite(c color.Color) bool { return color.GrayModel.Convert(c).(color.Gray).Y > 200 }

func TestThumbnailIsUpright(t *testing.T) {
	// Where the stored top left corner is seen, by the EXIF standard.
	corners := []image.Point{1: {0, 0}, 2: {1, 0}, 3: {1, 1}, 4: {0, 1}, 5: {0, 0}, 6: {1, 0}, 7: {1, 1}, 8: {0, 1}}
	for orientation, corner := range corners {
		kind, file := described(t, photo(t, 400, 200, byte(orientation)))
		thumbnail, err := jpeg.Decode(bytes.NewReader(file.Thumbnail))
		must(t, err)
		full, small := image.Pt(400, 200), image.Pt(72, 36)
		if orientation >= 5 {
			full, small = image.Pt(200, 400), image.Pt(36, 72)
		}
		if kind != chat.Image || image.Pt(file.Width, file.Height) != full || thumbnail.Bounds().Size() != small {
			t.Errorf("orientation %d: %s of %dx%d, thumbnail %v", orientation, kind, file.Width, file.Height, thumbnail.Bounds())
		}
		for _, at := range corners[1:5] {
			if isWhite(thumbnail.At(at.X*(small.X-1), at.Y*(small.Y-1))) != (at == corner) {
				t.Errorf("orientation %d: corner %v is wrong", orientation, at)
			}
		}
	}
}

func TestThinTransparentImage(t *testing.T) {
	_, file := described(t, encodePNG(t, image.NewNRGBA(image.Rect(0, 0, 1000, 1))))
	thumbnail, err := jpeg.Decode(bytes.NewReader(file.Thumbnail))
	must(t, err)
	if thumbnail.Bounds().Size() != image.Pt(72, 1) || !isWhite(thumbnail.At(0, 0)) {
		t.Errorf("thumbnail of %v in %v", thumbnail.Bounds(), thumbnail.At(0, 0))
	}
}

func TestUnfitImagesGoAsDocuments(t *testing.T) {
	whole := photo(t, 400, 200, 1)
	for name, content := range map[string][]byte{
		"too many pixels": encodePNG(t, image.NewGray(image.Rect(0, 0, 4097, 4096))),
		"too many bytes":  append(whole, make([]byte, maxImage)...),
		"cut short":       whole[:len(whole)-200],
	} {
		if kind, file := described(t, content); kind != chat.Document || file.Thumbnail != nil {
			t.Errorf("%s: goes as %s", name, kind)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	f.Add(photo(f, 16, 8, 6))
	f.Add(encodePNG(f, image.NewNRGBA(image.Rect(0, 0, 3, 2))))
	f.Add([]byte(read(f, "testdata/hello.ogg")))
	f.Add([]byte(read(f, "testdata/video.mp4")))
	f.Fuzz(func(t *testing.T, content []byte) {
		readOrientation(bytes.NewReader(content))
		kind, file := described(t, content)
		if file.MIME == "" || (kind == chat.Image) != (file.Thumbnail != nil) || kind == chat.Voice && file.Seconds == 0 {
			t.Fatalf("%s %+v", kind, file)
		}
	})
}

func BenchmarkDescribePhoto(b *testing.B) {
	content := photo(b, 4032, 3024, 6)
	for b.Loop() {
		described(b, content)
	}
}
