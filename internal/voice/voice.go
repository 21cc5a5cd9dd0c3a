// Package voice turns a voice note into text.
//
// The note is Ogg/Opus, which few speech engines read, so it is first decoded
// here into the 16 kHz WAV that all of them do. The engine is the user's: a
// command, or an OpenAI-style endpoint. Engines report failure unreliably, so
// only words count as success.
package voice

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	// baseTimeout lets an engine load its model. On top of it, the engine may
	// take twice as long as the recording.
	baseTimeout = 2 * time.Minute
	// maxOutput is several times what anyone can say in maxLength.
	maxOutput = 256 << 10
	// maxReason is how much of an engine's complaint goes into an error.
	maxReason = 300
)

// ErrNoEngine is the answer while config.json names no speech engine.
var ErrNoEngine error = &chat.Error{
	Code:    chat.Unavailable,
	Message: "no speech engine is set up. Install whisper.cpp, then run: whatsapp-channel setup --whisper-model FILE",
}

var errTooMuchOutput = fmt.Errorf("its answer is over %d KiB, which is no transcript", maxOutput>>10)

// Transcribe returns what the engine hears in an Ogg/Opus file, as one line. A
// command is used before an endpoint. An error can quote the engine, so treat
// it as someone else's text.
func Transcribe(ctx context.Context, engine config.Transcribe, oggPath string) (string, error) {
	listen := runCommand
	if len(engine.Command) == 0 {
		if engine.URL == "" {
			return "", ErrNoEngine
		}
		listen = postToEndpoint
	}

	wav, err := os.CreateTemp("", "whatsapp-voice-*.wav")
	if err != nil {
		return "", fmt.Errorf("cannot decode the recording: %w", err)
	}
	defer os.Remove(wav.Name())
	length, err := decodeFile(ctx, wav, oggPath)
	if err := errors.Join(err, wav.Close()); err != nil {
		return "", fmt.Errorf("cannot decode the recording: %w", err)
	}

	timeout := (baseTimeout + 2*length).Round(time.Second)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %v: %w", timeout, context.DeadlineExceeded))
	defer cancel()
	heard, err := listen(ctx, engine, wav.Name())
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return "", fmt.Errorf("the speech engine failed: %w", err)
	}
	return heard, nil
}

// words returns an engine's output as one line, without whisper's name for
// silence.
func words(output string) string {
	output = strings.ReplaceAll(output, "[BLANK_AUDIO]", "")
	return strings.Join(strings.Fields(strings.ToValidUTF8(output, "\ufffd")), " ")
}

// because returns the end of an engine's complaint, to follow an error.
func because(complaint string) string {
	reason := []rune(words(complaint))
	switch {
	case len(reason) == 0:
		return ""
	case len(reason) > maxReason:
		return ": …" + string(reason[len(reason)-maxReason:])
	}
	return ": " + string(reason)
}
