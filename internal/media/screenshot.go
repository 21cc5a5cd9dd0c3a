package media

import (
	"bytes"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"

	"whatsapp-channel/internal/chat"
)

// screenshotQuality keeps small print legible.
const screenshotQuality = 92

// convertToJPEG rewrites the copy of a PNG. WhatsApp's own apps send every photo as
// JPEG, and some iPhones are reported to show no other.
func convertToJPEG(file *chat.File, copied *os.File) error {
	decoding.Lock()
	defer decoding.Unlock()
	stored, err := png.Decode(io.NewSectionReader(copied, 0, file.Size))
	if err != nil {
		return err
	}
	var converted bytes.Buffer
	if err := jpeg.Encode(&converted, onWhite(stored), &jpeg.Options{Quality: screenshotQuality}); err != nil {
		return err
	}
	if _, err := copied.WriteAt(converted.Bytes(), 0); err != nil {
		return err
	}
	file.Name = strings.TrimSuffix(file.Name, filepath.Ext(file.Name)) + ".jpg"
	file.MIME, file.Size = "image/jpeg", int64(converted.Len())
	return copied.Truncate(file.Size)
}

// onWhite fills in what is transparent, which JPEG would make black.
func onWhite(img image.Image) image.Image {
	if rgba, ok := img.(*image.RGBA); ok && rgba.Opaque() {
		return img
	}
	page := image.NewRGBA(img.Bounds())
	draw.Draw(page, page.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(page, page.Rect, img, page.Rect.Min, draw.Over)
	return page
}
