package waserver

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/png"

	"github.com/makiuchi-d/gozxing/qrcode/decoder"
)

// The sides of QR codes, in modules.
const smallestQR, largestQR, stepQR = 21, 177, 4

// ReadQR returns the text of a PNG that shows one QR code, dark on light.
//
// It tries each size of grid over the dark area. The library's own search for
// the grid is made for photos, and misses about one drawn code in sixty.
func ReadQR(picture []byte) (string, error) {
	img, err := png.Decode(bytes.NewReader(picture))
	if err != nil {
		return "", err
	}
	dark := func(x, y int) bool { return color.GrayModel.Convert(img.At(x, y)).(color.Gray).Y < 0x80 }
	var area image.Rectangle
	for y := range img.Bounds().Dy() {
		for x := range img.Bounds().Dx() {
			if dark(x, y) {
				area = area.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	for side := smallestQR; side <= largestQR; side += stepQR {
		grid := make([][]bool, side)
		for row := range grid {
			for column := range side {
				grid[row] = append(grid[row], dark(area.Min.X+(2*column+1)*area.Dx()/(2*side), area.Min.Y+(2*row+1)*area.Dy()/(2*side)))
			}
		}
		if code, err := decoder.NewDecoder().DecodeBoolMapWithoutHint(grid); err == nil {
			return code.GetText(), nil
		}
	}
	return "", errors.New("no QR code in the picture")
}
