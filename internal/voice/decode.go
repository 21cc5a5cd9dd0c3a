package voice

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/pion/opus"
	"github.com/pion/opus/pkg/oggreader"
)

const (
	// maxLength bounds the WAV, at 58 MB, and the engine's work.
	maxLength = 30 * time.Minute
	// maxRecording holds maxLength at several times a voice note's bit rate.
	maxRecording = 32 << 20

	sampleRate    = 16000
	opusClockRate = 48000                   // in which a header counts samples
	packetSamples = sampleRate * 120 / 1000 // a packet holds 120 ms at most
	maxSamples    = int(maxLength/time.Second) * sampleRate
	wavHeaderSize = 44
)

// decodeFile writes the recording at oggPath to wav, and returns its length.
func decodeFile(ctx context.Context, wav *os.File, oggPath string) (time.Duration, error) {
	ogg, err := os.Open(oggPath)
	if err != nil {
		return 0, err
	}
	defer ogg.Close()
	info, err := ogg.Stat()
	if err != nil {
		return 0, err
	}
	if info.Size() > maxRecording {
		return 0, fmt.Errorf("it is over %d MiB", maxRecording>>20)
	}

	pcm := bufio.NewWriter(io.NewOffsetWriter(wav, wavHeaderSize))
	samples, err := decode(ctx, pcm, bufio.NewReader(ogg), maxSamples)
	if err != nil {
		return 0, err
	}
	if err := pcm.Flush(); err != nil {
		return 0, err
	}
	_, err = wav.WriteAt(wavHeader(samples), 0)
	return duration(samples), err
}

func duration(samples int) time.Duration { return time.Duration(samples) * time.Second / sampleRate }

// decode turns Ogg/Opus into at most limit samples of 16-bit mono.
func decode(ctx context.Context, pcm io.Writer, ogg io.Reader, limit int) (samples int, err error) {
	// The bytes are a sender's, and a slip in the codec must not end the link.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	packets, header, err := oggreader.NewWith(ogg)
	if err == nil {
		_, _, err = packets.ParseNextPacket() // the tags
	}
	if err != nil {
		return 0, fmt.Errorf("it is not Ogg/Opus, as voice notes are: %w", err)
	}
	if header.ChannelMap != 0 {
		return 0, errors.New("it is neither mono nor stereo")
	}
	decoder, err := opus.NewDecoderWithOutput(sampleRate, 1)
	if err != nil {
		return 0, err
	}

	skip := int(header.PreSkip) * sampleRate / opusClockRate // the encoder's warm-up
	frame := make([]int16, packetSamples)
	for ctx.Err() == nil {
		packet, _, err := packets.ParseNextPacket()
		switch {
		case errors.Is(err, io.EOF) && samples == 0:
			return 0, errors.New("it holds no sound")
		case errors.Is(err, io.EOF):
			return samples, nil
		case err != nil:
			return 0, fmt.Errorf("it is damaged: %w", err)
		case len(packet) == 0: // stands for a lost one
			continue
		}
		n, err := decoder.DecodeToInt16(packet, frame)
		if err != nil {
			return 0, fmt.Errorf("it is damaged: %w", err)
		}
		skipped := min(skip, n)
		skip -= skipped
		if samples += n - skipped; samples > limit {
			return 0, fmt.Errorf("it is longer than %v", duration(limit))
		}
		if err := binary.Write(pcm, binary.LittleEndian, frame[skipped:n]); err != nil {
			return 0, err
		}
	}
	return 0, context.Cause(ctx)
}

func wavHeader(samples int) []byte {
	const formatSize, formatPCM, channels, sampleSize = 16, 1, 1, 2
	le, size := binary.LittleEndian, uint32(samples*sampleSize)
	h := le.AppendUint32([]byte("RIFF"), wavHeaderSize-8+size)
	h = le.AppendUint32(append(h, "WAVEfmt "...), formatSize)
	h = le.AppendUint16(h, formatPCM)
	h = le.AppendUint16(h, channels)
	h = le.AppendUint32(h, sampleRate)
	h = le.AppendUint32(h, sampleRate*sampleSize)
	h = le.AppendUint16(h, sampleSize)
	h = le.AppendUint16(h, 8*sampleSize)
	return le.AppendUint32(append(h, "data"...), size)
}
