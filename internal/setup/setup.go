// Package setup connects the program to the rest of a computer, checks those
// connections, and takes them away again.
//
// A [Machine] knows where this program and the others keep their files. Its
// methods that concern another program's file change nothing: they return a
// [Change], which the command line shows, asks about and only then applies. A
// file that is already right needs no Change, so everything is safe to repeat.
// An entry is known as ours by the program that it runs, and nothing else in a
// file is touched.
package setup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	programName = "whatsapp-channel"
	// serverName is part of the launch line and of every tool's name.
	serverName       = "whatsapp"
	stateDirFlag     = "--state-dir"
	stateDirVariable = "WHATSAPP_STATE_DIR"
	// runTime is how long another program has for one small job, from a cold disk.
	runTime = time.Minute
)

// A Machine is one user's account on this computer.
type Machine struct {
	OS      string
	Home    string
	Dir     config.Dir
	Program string // where entries will find this program: see Settle

	running string // the file that this process runs
}

// Here describes this computer, with dir as the state folder.
func Here(dir config.Dir) (Machine, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Machine{}, err
	}
	m := Machine{OS: runtime.GOOS, Home: home, Dir: dir}
	if m.running, err = os.Executable(); err != nil {
		return Machine{}, fmt.Errorf("cannot find this program's own file: %w", err)
	}
	m.Program = m.lastingPath()
	for _, path := range []string{m.Program, string(dir)} {
		// MCP clients expand ${...}, and have no way to escape it.
		if strings.Contains(path, "${") || strings.ContainsFunc(path, unicode.IsControl) {
			return Machine{}, chat.Invalid.Errorf("other programs would misread the path %q. Use one without ${ or control characters", path)
		}
	}
	return m, nil
}

// A Change is one edit of another program's settings.
type Change struct {
	File   string
	Lines  []string // what it does
	ByHand string   // how to do the same without it
	// Obstacle is why it can only be made by hand.
	Obstacle error

	apply func(context.Context) error
}

// Apply makes the change.
func (c *Change) Apply(ctx context.Context) error {
	if c.Obstacle != nil {
		return c.Obstacle
	}
	return c.apply(ctx)
}

// DefaultDir is the state folder of a command that is told of none.
func (m Machine) DefaultDir() config.Dir {
	return config.Dir(filepath.Join(m.Home, ".claude", "channels", "whatsapp"))
}

// command returns the words that run this program on this state folder,
// whatever the environment of the program that runs them.
func (m Machine) command(args ...string) []string {
	words := []string{m.Program}
	if m.Dir != m.DefaultDir() {
		words = append(words, stateDirFlag, string(m.Dir))
	}
	return append(words, args...)
}

// Typed returns one of this program's commands as the user has to type it.
func (m Machine) Typed(args ...string) string {
	words := m.command(args...)
	words[0] = m.typedName()
	return shellLine(words...)
}

// LaunchLine is Typed for the command that starts Claude Code, whose arguments are all Claude Code's.
func (m Machine) LaunchLine() string { return shellLine(m.typedName(), "claude") }

func (m Machine) typedName() string {
	if m.IsOnPath() {
		return programName
	}
	return m.Program
}

// IsOnPath reports whether the program's bare name runs it.
func (m Machine) IsOnPath() bool {
	found, _ := exec.LookPath(programName)
	return found == m.Program
}

// shellLine quotes words for a POSIX shell, which is what Claude Code runs hooks
// with on every system.
func shellLine(words ...string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+:@,", r)
	}
	words = slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsFunc(word, special) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// run runs another program in a folder, and returns what it prints.
func run(ctx context.Context, folder string, words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, runTime)
	defer cancel()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = folder, &complaint, time.Second
	out, err := cmd.Output()
	said := strings.TrimSpace(string(out))
	if err != nil {
		err = fmt.Errorf("%s failed: %s", filepath.Base(words[0]), cmp.Or(strings.TrimSpace(complaint.String()), said, err.Error()))
	}
	return said, err
}

// needs returns the obstacle to running a program, if there is one.
func needs(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is not installed, or not on PATH", program)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// KeepAwake returns a command that keeps this computer from sleeping.
func (m Machine) KeepAwake() string {
	switch m.OS {
	case "darwin":
		return "caffeinate -is"
	case "windows":
		return "powercfg /change standby-timeout-ac 0"
	}
	return "systemd-inhibit --what=sleep sleep infinity"
}
