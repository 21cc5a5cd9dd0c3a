package media

import (
	"bufio"
	"io"
	"math"
	"slices"

	"github.com/pion/opus"
	"github.com/pion/opus/pkg/oggreader"
)

const (
	// A phone draws a voice note from this many bars, each up to this high.
	waveformBars, tallestBar = 64, 100
	// longestDrawn, in seconds, bounds the decoding that a tool call waits for.
	longestDrawn = 600
)

// waveform returns the loudness of Ogg/Opus over its length, or nil if it cannot be decoded.
func waveform(ogg io.Reader) []byte {
	levels := packetLevels(ogg)
	if len(levels) == 0 {
		return nil
	}
	heights := make([]float64, waveformBars)
	for i := range heights {
		from := i * len(levels) / waveformBars
		to := max(from+1, (i+1)*len(levels)/waveformBars)
		for _, level := range levels[from:to] {
			heights[i] += level / float64(to-from)
		}
	}
	loudest := max(slices.Max(heights), 1)
	bars := make([]byte, waveformBars)
	for i, height := range heights {
		bars[i] = byte(math.Round(tallestBar * height / loudest))
	}
	return bars
}

// packetLevels returns the mean amplitude of each packet.
func packetLevels(ogg io.Reader) (levels []float64) {
	const sampleRate, longestPacket = 8000, 8000 * 120 / 1000
	defer func() {
		if recover() != nil { // a slip in the codec costs only the drawing
			levels = nil
		}
	}()
	packets, _, err := oggreader.NewWith(bufio.NewReader(ogg))
	if err == nil {
		_, _, err = packets.ParseNextPacket() // the tags
	}
	if err != nil {
		return nil
	}
	decoder, err := opus.NewDecoderWithOutput(sampleRate, 1)
	if err != nil {
		return nil
	}
	frame := make([]int16, longestPacket)
	for samples := 0; samples <= longestDrawn*sampleRate; {
		packet, _, err := packets.ParseNextPacket()
		if err != nil {
			return levels
		}
		if len(packet) == 0 {
			continue
		}
		n, err := decoder.DecodeToInt16(packet, frame)
		if err != nil || n == 0 {
			return nil
		}
		var sum float64
		for _, sample := range frame[:n] {
			sum += math.Abs(float64(sample))
		}
		levels = append(levels, sum/float64(n))
		samples += n
	}
	return nil
}
