package setup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
)

const unitName = programName + ".service"

// systemd is the user's own instance of it.
type systemd struct{ file string }

func (s systemd) File() string { return s.file }

// With KillMode=mixed only serve gets the first signal, so it can interrupt its
// agents' turns before they are ended.
const unitText = `[Unit]
Description=WhatsApp channel for Claude Code

[Service]
ExecStart=%s
WorkingDirectory=%s/
%sRestart=always
RestartSec=5
KillMode=mixed

[Install]
WantedBy=default.target
`

func (systemd) define(j job) string {
	words := j.words
	if strings.ContainsAny(words[0], `"'\$`) { // systemd takes these only in arguments
		words = append([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, words...)
	}
	var command []string
	for _, word := range words {
		command = append(command, strings.ReplaceAll(unitQuote(word), "$", "$$"))
	}
	var env strings.Builder
	for _, v := range j.env {
		fmt.Fprintf(&env, "Environment=%s\n", unitQuote(v[0]+"="+v[1]))
	}
	// The folder takes no quotes. The slash after it protects a final space or backslash.
	return fmt.Sprintf(unitText, strings.Join(command, " "), strings.ReplaceAll(j.folder, "%", "%%"), &env)
}

// unitQuote relies on systemd reading Go's escapes, which are C's.
func unitQuote(word string) string { return strings.ReplaceAll(strconv.Quote(word), "%", "%%") }

func systemctl(ctx context.Context, args ...string) error {
	_, err := run(ctx, "", append([]string{"systemctl", "--user"}, args...)...)
	return err
}

func (systemd) Start(ctx context.Context) error   { return systemctl(ctx, "start", unitName) }
func (systemd) Stop(ctx context.Context) error    { return systemctl(ctx, "stop", unitName) }
func (systemd) Restart(ctx context.Context) error { return systemctl(ctx, "restart", unitName) }

func (s systemd) enable(ctx context.Context) error {
	if err := systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	if err := systemctl(ctx, "enable", unitName); err != nil {
		return err
	}
	return s.Restart(ctx)
}

func (s systemd) remove(ctx context.Context) error {
	if err := systemctl(ctx, "disable", "--now", unitName); err != nil {
		return err
	}
	return cmp.Or(os.Remove(s.file), systemctl(ctx, "daemon-reload"))
}

func (systemd) State(ctx context.Context) (string, bool) {
	state, err := run(ctx, "", "systemctl", "--user", "is-active", unitName)
	if state == "" && err != nil {
		state = err.Error()
	}
	return state, err == nil
}

func (systemd) Logs(ctx context.Context) (string, error) {
	return run(ctx, "", "journalctl", "--user", "--unit", unitName, "--no-pager", "--lines", strconv.Itoa(logLines))
}

func (systemd) Advice() string {
	return "To have it run while you are logged out, run: loginctl enable-linger"
}
