package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"whatsapp-channel/internal/markup"
)

// longestPatch bounds what is read of any one of git's outputs, and of new files together.
const longestPatch = 2 << 20

var errTooLong = fmt.Errorf("there are over %d MB of them", longestPatch>>20)

// A git reads a working tree, and runs no program that its repository names: whoever
// can write a file there could otherwise run a command with no prompt.
type git struct {
	folder   string
	settings []string
}

func openGit(ctx context.Context, folder string) (git, error) {
	g := git{folder, []string{"core.fsmonitor=", "core.hooksPath=" + os.DevNull, "core.quotePath=false"}}
	keys, err := g.list(ctx, "config", "--list", "--name-only", "-z")
	for _, key := range keys {
		if !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") { // -c would split it there
			return g, errors.New("the repository has a filter that cannot be turned off: " + markup.Line(key, 60))
		}
		g.settings = append(g.settings, key+"=")
	}
	return g, err
}

// run returns a command's output. One that is too long comes cut, with errTooLong.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var options []string
	for _, setting := range g.settings {
		options = append(options, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(options, args)...)
	cmd.Dir = g.folder
	// With no protocol allowed, a partial clone cannot fetch, which would run its ssh command.
	cmd.Env = append(cmd.Environ(), "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0")
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	output, _ := io.ReadAll(io.LimitReader(pipe, longestPatch)) // Wait has the cause
	if len(output) == longestPatch {
		stop()
		_ = cmd.Wait()
		return string(output), errTooLong
	}
	if err = cmd.Wait(); err != nil && complaint.Len() > 0 {
		first, _, _ := strings.Cut(complaint.String(), "\n")
		err = errors.New("git says: " + markup.Line(first, 200))
		if strings.Contains(first, "not a git repository") {
			err = errors.New("it is not a git repository")
		}
	}
	return string(output), err
}

// list is run for a command whose entries each end in a zero byte.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	output, err := g.run(ctx, args...)
	entries := strings.Split(output, "\x00")
	return entries[:len(entries)-1], err
}

// diff returns the arguments that compare the folder with its last commit, or with
// nothing before the first. A submodule has settings of its own, so it is not entered.
func (g git) diff(ctx context.Context) ([]string, error) {
	base, err := g.run(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if err != nil {
		base, err = g.run(ctx, "hash-object", "-t", "tree", "--stdin")
	}
	safely := []string{"diff-index", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "--submodule=short", "--relative"}
	return append(safely, strings.TrimSpace(base)), err
}
