package media

import (
	"errors"
	"io"
	"math"

	"github.com/abema/go-mp4"

	"whatsapp-channel/internal/chat"
)

// mostHeaderReads passes hours of video in one-second fragments. A damaged file can
// have a box whose size leads back to an earlier one, and so never end.
const mostHeaderReads = 1 << 16

// A limitedReads fails once it has been read from so many times.
type limitedReads struct {
	io.ReadSeeker
	left int
}

func (r *limitedReads) Read(p []byte) (int, error) {
	if r.left--; r.left < 0 {
		return 0, errors.New("the file has too many boxes")
	}
	return r.ReadSeeker.Read(p)
}

// describeMP4 adds the length and the picture's size, as far as the header has them.
func describeMP4(file *chat.File, content io.ReaderAt) {
	boxes, err := mp4.ExtractBoxesWithPayload(&limitedReads{io.NewSectionReader(content, 0, file.Size), mostHeaderReads}, nil, []mp4.BoxPath{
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
