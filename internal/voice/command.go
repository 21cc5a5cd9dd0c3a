package voice

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/config"
)

const (
	wavPlaceholder = "{wav}"
	// pipeGrace is how long a command's children may keep its output open.
	pipeGrace = time.Second
	// maxLog is how much of the end of a command's log is kept.
	maxLog = 4 << 10
)

// runCommand returns what the engine's command prints. No shell is involved.
func runCommand(ctx context.Context, engine config.Transcribe, wavPath string) (string, error) {
	if !slices.ContainsFunc(engine.Command, func(arg string) bool { return strings.Contains(arg, wavPlaceholder) }) {
		return "", errors.New(`its command would never see the recording. In config.json, add {wav} to transcribe.command`)
	}
	args := make([]string, len(engine.Command))
	for i, arg := range engine.Command {
		expanded, err := config.Expand(arg)
		if err != nil {
			return "", err
		}
		args[i] = strings.ReplaceAll(expanded, wavPlaceholder, wavPath)
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &transcript{stop: stop}, new(logTail)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, pipeGrace
	err := cmd.Run()
	heard := words(string(stdout.text))
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("%s: %w%s", args[0], err, because(string(*stderr)))
	case heard == "":
		return "", fmt.Errorf("%s printed no words%s", args[0], because(string(*stderr)))
	}
	return heard, nil
}

// A transcript collects a command's output, and stops one that prints too much.
type transcript struct {
	text []byte
	stop context.CancelCauseFunc
}

func (t *transcript) Write(p []byte) (int, error) {
	if len(t.text)+len(p) > maxOutput {
		t.stop(errTooMuchOutput)
		return 0, errTooMuchOutput
	}
	t.text = append(t.text, p...)
	return len(p), nil
}

// A logTail keeps the end of a log, which is where the reason for a failure is.
type logTail []byte

func (l *logTail) Write(p []byte) (int, error) {
	*l = append(*l, p...)
	*l = (*l)[max(0, len(*l)-maxLog):]
	return len(p), nil
}
