package media

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"sync"

	"whatsapp-channel/internal/chat"
)

const (
	// maxPixels admits a 16-megapixel photo or a 5K screenshot. Decoding takes
	// 1.5 to 4 bytes a pixel for common files, and about 20 at worst.
	maxPixels = 1 << 24
	// maxImage is what WhatsApp's own apps allow a photo.
	maxImage = 16 << 20
	// thumbnailSide is the longer side of the preview that shows until the
	// image is downloaded.
	thumbnailSide = 72
	// samplesPerSide is how many points, each way, are averaged into one pixel
	// of the thumbnail. Its cost is then the same for any image.
	samplesPerSide = 4
)

// decoding keeps all but one decoded image out of memory.
var decoding sync.Mutex

// describeImage adds the size and thumbnail, and reports whether it could.
func describeImage(file *chat.File, content io.ReaderAt) bool {
	size, format, err := image.DecodeConfig(io.NewSectionReader(content, 0, file.Size))
	pixels := int64(size.Width) * int64(size.Height)
	if err != nil || file.Size > maxImage || pixels == 0 || pixels > maxPixels {
		return false
	}
	decoding.Lock()
	defer decoding.Unlock()
	stored, _, err := image.Decode(io.NewSectionReader(content, 0, file.Size))
	if err != nil {
		return false
	}
	view := upright{stored: stored}
	if format == "jpeg" {
		view.orientation = readOrientation(content)
	}
	var thumbnail bytes.Buffer
	if jpeg.Encode(&thumbnail, view.thumbnail(), nil) != nil {
		return false
	}
	file.Width, file.Height = view.size()
	file.Thumbnail = thumbnail.Bytes()
	return true
}

// An orientation says how a camera's pixels lie in its file.
type orientation struct{ transposed, flipX, flipY bool }

// upright is a stored image as it is meant to be seen.
type upright struct {
	stored image.Image
	orientation
}

func (u upright) size() (width, height int) {
	size := u.stored.Bounds().Size()
	if u.transposed {
		return size.Y, size.X
	}
	return size.X, size.Y
}

func (u upright) at(x, y int) color.Color {
	size := u.stored.Bounds().Size()
	if u.transposed {
		x, y = y, x
	}
	if u.flipX {
		x = size.X - 1 - x
	}
	if u.flipY {
		y = size.Y - 1 - y
	}
	return u.stored.At(x, y)
}

func (u upright) thumbnail() image.Image {
	width, height := u.size()
	longer := max(width, height, thumbnailSide)
	w, h := max(1, width*thumbnailSide/longer), max(1, height*thumbnailSide/longer)
	thumbnail := image.NewRGBA(image.Rect(0, 0, w, h))
	const n = samplesPerSide
	for y := range h {
		for x := range w {
			var red, green, blue uint32
			for i := range n * n {
				r, g, b, alpha := u.at((x*n+i%n)*width/(w*n), (y*n+i/n)*height/(h*n)).RGBA()
				white := 0xffff - alpha // JPEG has no transparency
				red, green, blue = red+r+white, green+g+white, blue+b+white
			}
			thumbnail.Set(x, y, color.RGBA64{R: uint16(red / (n * n)), G: uint16(green / (n * n)), B: uint16(blue / (n * n)), A: 0xffff})
		}
	}
	return thumbnail
}

// readOrientation looks for EXIF among the segments that a JPEG begins with.
func readOrientation(content io.ReaderAt) orientation {
	const reach, app1, startOfScan = 128 << 10, 0xe1, 0xda
	head := make([]byte, reach)
	n, _ := content.ReadAt(head, 2) // a short read is all that there is
	for head = head[:n]; len(head) >= 4 && head[0] == 0xff && head[1] != startOfScan; {
		end := min(len(head), 2+max(2, int(binary.BigEndian.Uint16(head[2:]))))
		if tiff, ok := bytes.CutPrefix(head[4:end], []byte("Exif\x00\x00")); ok && head[1] == app1 {
			return exifOrientation(tiff)
		}
		head = head[end:]
	}
	return orientation{}
}

func exifOrientation(tiff []byte) orientation {
	const headerSize, entrySize, orientationTag = 8, 12, 0x0112
	if len(tiff) < headerSize {
		return orientation{}
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(order.Uint32(tiff[4:]), uint32(len(tiff)-2)):]
	entries := directory[2:]
	for range min(int(order.Uint16(directory)), len(entries)/entrySize) {
		if v := order.Uint16(entries[8:]); order.Uint16(entries) == orientationTag && v <= 8 {
			return orientation{
				transposed: v >= 5,
				flipX:      v == 2 || v == 3 || v == 7 || v == 8,
				flipY:      v == 3 || v == 4 || v == 6 || v == 7,
			}
		}
		entries = entries[entrySize:]
	}
	return orientation{}
}
