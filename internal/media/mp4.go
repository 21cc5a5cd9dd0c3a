package media

import (
	"encoding/binary"
	"io"
	"iter"
	"math"

	"github.com/Eyevinn/mp4ff/mp4"

	"whatsapp-channel/internal/chat"
)

const (
	// mostBoxes is how many boxes side by side are looked at. A header comes first,
	// or after the few boxes of an unfragmented file.
	mostBoxes = 256
	// longestHeader is more than a movie's or a track's header can need.
	longestHeader = 256
)

// describeMP4 adds the length and the picture's size, as far as the header has them.
// A phone may play a damaged file all the same, so nothing here fails.
func describeMP4(file *chat.File, content io.ReaderAt) {
	for _, movie := range boxes(io.NewSectionReader(content, 0, file.Size), "moov") {
		if header, ok := headerIn(movie, "mvhd").(*mp4.MvhdBox); ok {
			length := math.Ceil(float64(header.Duration) / float64(header.Timescale))
			if length <= math.MaxInt32 && header.Duration != math.MaxUint32 { // which means unknown
				file.Seconds = int(length)
			}
		}
		for _, track := range boxes(movie, "trak") {
			if header, ok := headerIn(track, "tkhd").(*mp4.TkhdBox); ok && header.Width > 0 {
				file.Width, file.Height = int(header.Width>>16), int(header.Height>>16)
				if header.Matrix[0] == 0 && header.Matrix[1] != 0 { // a quarter turn, as a phone held upright records
					file.Width, file.Height = file.Height, file.Width
				}
				break
			}
		}
		return
	}
}

// boxes yields the boxes of one name with their bodies. It reads nothing of the
// others, whose tables grow with the length of the video.
func boxes(parent *io.SectionReader, name string) iter.Seq2[mp4.BoxHeader, *io.SectionReader] {
	return func(yield func(mp4.BoxHeader, *io.SectionReader) bool) {
		var at int64
		for range mostBoxes {
			left := parent.Size() - at
			box := boxAt(parent, at)
			if box.Size < uint64(box.Hdrlen) || box.Size > uint64(left) {
				return
			}
			size, head := int64(box.Size), int64(box.Hdrlen)
			if box.Name == name && !yield(box, io.NewSectionReader(parent, at+head, size-head)) {
				return
			}
			at += size
		}
	}
}

// boxAt reads a box's name and size. mp4.DecodeHeader refuses two forms of the size.
func boxAt(parent *io.SectionReader, at int64) mp4.BoxHeader {
	var head [16]byte
	_, _ = parent.ReadAt(head[:], at) // past the end it is zeros, which make a box too small for itself
	box := mp4.BoxHeader{Name: string(head[4:8]), Size: uint64(binary.BigEndian.Uint32(head[:4])), Hdrlen: 8}
	switch box.Size {
	case 0:
		box.Size = uint64(parent.Size() - at)
	case 1:
		box.Size, box.Hdrlen = binary.BigEndian.Uint64(head[8:]), 16
	}
	return box
}

// headerIn returns the first box of a name that can be decoded, or nil.
func headerIn(parent *io.SectionReader, name string) mp4.Box {
	for box, body := range boxes(parent, name) {
		if box.Size > longestHeader {
			continue
		}
		if header, err := mp4.DecodeBoxBody(0, box, body); err == nil {
			return header
		}
	}
	return nil
}
