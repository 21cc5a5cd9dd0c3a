package setup

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"whatsapp-channel/internal/chat"
)

// logLines is how much of a service's output is shown.
const logLines = 100

// A Supervisor is the system's way to keep `serve` running for one user.
type Supervisor interface {
	// File is where the service is defined.
	File() string
	Start(context.Context) error
	Stop(context.Context) error
	Restart(context.Context) error
	// State returns the supervisor's word for the service's state.
	State(context.Context) (state string, running bool)
	Logs(context.Context) (string, error)
	// Advice says what else it takes to keep the service up.
	Advice() string

	define(job) string
	// enable starts the service that File now defines, in place of any earlier one.
	enable(context.Context) error
	// remove stops the service and deletes File.
	remove(context.Context) error
}

// A job is what a Supervisor runs.
type job struct {
	words  []string
	folder string
	env    [][2]string // name and value
}

// Supervisor returns this system's.
func (m Machine) Supervisor() (Supervisor, error) {
	switch m.OS {
	case "linux":
		settings, err := os.UserConfigDir()
		return systemd{file: filepath.Join(settings, "systemd", "user", unitName)}, err
	case "darwin":
		return launchd{file: filepath.Join(m.Home, "Library", "LaunchAgents", launchLabel+".plist"), log: m.Dir.Join(serviceLog)}, nil
	}
	line := `"` + strings.Join(m.command("serve"), `" "`) + `"`
	return nil, chat.Unavailable.Errorf("service works with systemd and launchd. On Windows, open Task Scheduler and "+
		"create a task with the trigger \"At log on\" and no time limit, which starts: %s", line)
}

// Service returns the supervisor of a service that has been installed.
func (m Machine) Service() (Supervisor, error) {
	s, err := m.Supervisor()
	if err == nil && !exists(s.File()) {
		err = chat.NotFound.Errorf("the service is not installed. Run: %s", m.Typed("service", "install"))
	}
	return s, err
}

// InstallService has s run `serve` in folder from now on, with these flags.
func (m Machine) InstallService(ctx context.Context, s Supervisor, folder string, flags ...string) error {
	j := job{words: append(m.command("serve"), flags...), folder: folder, env: serviceEnv()}
	if strings.ContainsFunc(folder, unicode.IsControl) {
		return chat.Invalid.Errorf("a service cannot run in %q. Run this in another folder", folder)
	}
	if err := m.Dir.Create(); err != nil {
		return err
	}
	old, noOld := os.ReadFile(s.File())
	if err := replaceFile(s.File(), []byte(s.define(j))); err != nil {
		return err
	}
	err := s.enable(ctx)
	switch {
	case err == nil:
		return nil
	case noOld != nil:
		_ = os.Remove(s.File()) // the failure to report is the first
	default:
		_ = replaceFile(s.File(), old)
	}
	return chat.Unavailable.Errorf("the service was not installed: %v\nWithout one, keep this running in tmux or the like: %s", err, shellLine(j.words...))
}

// serviceEnv is the part of this environment that a service needs, since it
// gets none of the shell's. PATH finds the agent, and whatever the agent runs.
// API keys are left out: the definition is no place for them.
func serviceEnv() [][2]string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool { return !filepath.IsAbs(folder) })
	env := [][2]string{{"PATH", strings.Join(folders, string(filepath.ListSeparator))}}
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, [2]string{name, value})
		}
	}
	return env
}

// RemoveService returns the change that stops and removes the service, or nil if
// there is none.
func (m Machine) RemoveService() *Change {
	s, err := m.Service()
	if err != nil {
		return nil
	}
	return &Change{File: s.File(), Lines: []string{"Stop the service and delete this file."}, ByHand: "Run: " + m.Typed("service", "uninstall"), apply: s.remove}
}
