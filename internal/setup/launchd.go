package setup

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"
)

const (
	launchLabel = "local." + programName
	// serviceLog is in the state folder. launchd keeps no output by itself.
	serviceLog = "service.log"
	// unloadPause paces the wait for launchd, which unloads a job after it has answered.
	unloadPause = 100 * time.Millisecond
)

// launchd runs the service as an agent of the user's login session, where
// Claude Code's login in the keychain can be read.
type launchd struct{ file, log string }

func (l launchd) File() string { return l.file }

const plistText = xml.Header + `<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key>
	<array>
%s	</array>
	<key>WorkingDirectory</key><string>%s</string>
	<key>EnvironmentVariables</key>
	<dict>
%s	</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><true/>
	<key>StandardOutPath</key><string>%[5]s</string>
	<key>StandardErrorPath</key><string>%[5]s</string>
</dict>
</plist>
`

func (l launchd) define(j job) string {
	var words, env strings.Builder
	for _, word := range j.words {
		fmt.Fprintf(&words, "\t\t<string>%s</string>\n", xmlText(word))
	}
	for _, v := range j.env {
		fmt.Fprintf(&env, "\t\t<key>%s</key><string>%s</string>\n", v[0], xmlText(v[1]))
	}
	return fmt.Sprintf(plistText, launchLabel, &words, xmlText(j.folder), &env, xmlText(l.log))
}

func xmlText(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // a Builder does not fail
	return out.String()
}

func launchDomain() string { return fmt.Sprintf("gui/%d", os.Getuid()) }

func launchctl(ctx context.Context, verb string) (string, error) {
	return run(ctx, "", "launchctl", verb, launchDomain()+"/"+launchLabel)
}

func loaded(ctx context.Context) bool {
	_, err := launchctl(ctx, "print")
	return err == nil
}

func (l launchd) Start(ctx context.Context) (err error) {
	if loaded(ctx) {
		_, err = launchctl(ctx, "kickstart")
	} else {
		_, err = run(ctx, "", "launchctl", "bootstrap", launchDomain(), l.file)
	}
	return err
}

// Stop unloads the job, since KeepAlive would restart one that was merely ended.
func (launchd) Stop(ctx context.Context) error {
	if !loaded(ctx) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, runTime)
	defer cancel()
	_, err := launchctl(ctx, "bootout")
	for err == nil && loaded(ctx) { // which is false once ctx has ended
		time.Sleep(unloadPause)
	}
	return cmp.Or(err, ctx.Err())
}

func (l launchd) Restart(ctx context.Context) error {
	if err := l.Stop(ctx); err != nil {
		return err
	}
	return l.Start(ctx)
}

func (l launchd) enable(ctx context.Context) error { return l.Restart(ctx) }

func (l launchd) remove(ctx context.Context) error {
	if err := l.Stop(ctx); err != nil {
		return err
	}
	return os.Remove(l.file)
}

func (launchd) State(ctx context.Context) (string, bool) {
	report, err := launchctl(ctx, "print")
	if err != nil {
		return "not loaded", false
	}
	_, state, _ := strings.Cut(report, "state = ")
	state, _, _ = strings.Cut(state, "\n")
	return state, state == "running"
}

func (l launchd) Logs(context.Context) (string, error) {
	text, err := os.ReadFile(l.log)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-logLines):], "\n"), err
}

func (launchd) Advice() string {
	return "It runs while you are logged in and the Mac is awake. To keep it awake on mains power, run: sudo pmset -c sleep 0"
}
