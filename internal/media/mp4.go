package media

import (
	"io"
	"math"

	"github.com/abema/go-mp4"

	"whatsapp-channel/internal/chat"
)

// describeMP4 adds the length and the picture's size, as far as the header has them.
func describeMP4(file *chat.File, content io.ReaderAt) {
	boxes, err := mp4.ExtractBoxesWithPayload(io.NewSectionReader(content, 0, file.Size), nil, []mp4.BoxPath{
		{mp4.BoxTypeMoov(), mp4.BoxTypeMvhd()},
		{mp4.BoxTypeMoov(), mp4.BoxTypeTrak(), mp4.BoxTypeTkhd()},
	})
	if err != nil {
		return // a phone may play it all the same
	}
	for _, box := range boxes {
		switch header := box.Payload.(type) {
		case *mp4.Mvhd:
			length := math.Ceil(float64(header.GetDuration()) / float64(header.Timescale))
			if length <= math.MaxInt32 && header.GetDuration() != math.MaxUint32 { // which means unknown
				file.Seconds = int(length)
			}
		case *mp4.Tkhd:
			if file.Width > 0 {
				continue
			}
			file.Width, file.Height = int(header.GetWidthInt()), int(header.GetHeightInt())
			if header.Matrix[0] == 0 && header.Matrix[1] != 0 { // a quarter turn, as a phone held upright records
				file.Width, file.Height = file.Height, file.Width
			}
		}
	}
}
