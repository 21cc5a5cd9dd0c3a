package setup

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/session"
)

const (
	// oldestClaude is the first Claude Code that can be told to take chat text as data.
	oldestClaude = "2.1.248"
	// longestReason bounds what is quoted from one.
	longestReason = 200
)

// checkClients checks whatever starts the server. Claude Code's part is left out
// for someone who uses only another client, or only the agent.
func (d *doctor) checkClients() {
	const check = "registration"
	elsewhere := d.hasAgent() || d.serviceAgent() != ""
	for _, name := range Clients()[1:] {
		if found, _ := d.client(name).find(d.ctx); d.owns(found) {
			d.checkEntry(name, found, d.Typed("setup", "--client", name))
			elsewhere = true
		}
	}
	user, narrower, err := d.registrations()
	registered := user != nil || len(narrower) > 0
	switch {
	case err != nil:
		d.add(Broken, check, err.Error(), "Start claude, which offers to repair the file")
	case user != nil:
		d.checkEntry(ClaudeCode, user, d.Typed("setup"))
	case !registered && elsewhere:
		return
	case !registered:
		d.add(Broken, check, fmt.Sprintf("Claude Code has no server named %q", serverName), "Run: "+d.Typed("setup"))
	}
	for _, r := range narrower {
		if d.owns(r.entry) {
			d.ok(check, ClaudeCode+", in "+r.folder)
		} else {
			d.add(Warning, check, "another server has this one's name in "+r.folder, "Run: "+d.Typed("setup"))
		}
	}
	d.checkClaudeSettings(user)
	d.checkClaudeVersion()
	d.checkClaudeLog()
}

func (d *doctor) checkEntry(client string, found *entry, setup string) {
	const check = "registration"
	switch _, missing := config.FindProgram(found.Command); {
	case !d.owns(found):
		d.add(Broken, check, fmt.Sprintf("%s has another server under the name %q", client, serverName), "Run: "+setup)
	case missing != nil:
		d.add(Broken, check, fmt.Sprintf("%s starts %s, which is missing", client, found.Command), "Run: "+setup)
	case d.dirOf(found) != d.Dir:
		other := string(d.dirOf(found))
		d.add(Broken, check, fmt.Sprintf("%s uses another state folder, %s", client, other),
			"To check that one, run: "+shellLine(programName, stateDirFlag, other, "doctor"))
	default:
		d.ok(check, client+" starts "+found.Command)
	}
}

func (d *doctor) checkClaudeSettings(registered *entry) {
	var settings struct {
		HooksOff bool `json:"disableAllHooks"`
	}
	d.readClaudeSettings(&settings)
	fix := "Run: " + d.Typed("setup")
	installed := d.Machine
	if d.owns(registered) && exists(registered.Command) { // the doctor may be another copy
		installed.Program = registered.Command
	}
	level, without := Warning, ". Without them there is no progress on the phone and no /stop"
	if d.policy().MayHaveGuests() {
		level, without = Broken, ". Without them a guest's words can have Claude use its tools unasked"
	}
	switch c := installed.InstallHooks(); {
	case c != nil && c.Obstacle != nil:
		d.add(level, "hooks", c.Obstacle.Error()+without, "Correct the file. "+fix)
	case c != nil:
		d.add(level, "hooks", "missing or out of date"+without, fix)
	case settings.HooksOff:
		d.add(level, "hooks", "turned off"+without, "Remove disableAllHooks from "+d.settingsFile())
	default:
		d.ok("hooks", "installed")
	}
	if c := d.AllowTools(); c != nil && c.Obstacle == nil {
		d.add(Warning, "tools", "some are not on Claude Code's allow list, so even a reply may wait for approval", fix)
	}
	if found := d.OptOuts(); len(found) > 0 {
		d.add(Broken, "variables", "known to turn channels off: "+strings.Join(found, ", "), "Unset them for the sessions that should get messages")
	} else {
		d.ok("variables", "no variable turns Claude Code's channels off")
	}
}

// readClaudeSettings fills in the settings that Claude Code would load. The check
// of the hooks reports a file that it would not.
func (m Machine) readClaudeSettings(into any) {
	if file, err := readJSON(m.settingsFile()); err == nil && file.IsStrict() {
		_ = file.Decode(into)
	}
}

// OptOuts returns the variables that would turn channels off for a Claude Code
// started from here, each with where it is set.
func (m Machine) OptOuts() (found []string) {
	var settings struct {
		Env map[string]any `json:"env"`
	}
	m.readClaudeSettings(&settings)
	for _, name := range claudecode.ChannelSwitches {
		if value := settings.Env[name]; value != nil && claudecode.IsOn(fmt.Sprint(value)) {
			found = append(found, name+" (in "+m.settingsFile()+")")
		} else if claudecode.IsOn(os.Getenv(name)) {
			found = append(found, name+" (in this shell)")
		}
	}
	return found
}

func (d *doctor) checkClaudeVersion() {
	const check = "Claude Code"
	if err := needs("claude"); err != nil {
		d.add(Broken, check, err.Error(), "Run: npm install -g @anthropic-ai/claude-code")
		return
	}
	said, err := run(d.ctx, d.Home, "claude", "--version")
	version, _, _ := strings.Cut(said, " ")
	switch {
	case err != nil:
		d.add(Broken, check, markup.Line(err.Error(), longestReason), "Install it again")
	case slices.Compare(versionNumbers(version), versionNumbers(oldestClaude)) < 0:
		d.add(Warning, check, fmt.Sprintf("%s is older than %s, so prompts may be cut short and --agent refuses it", version, oldestClaude), "Run: claude update")
	default:
		d.ok(check, version)
	}
}

func versionNumbers(version string) []int {
	n := make([]int, 3)
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &n[0], &n[1], &n[2]) // what is no number counts as old
	return n
}

// checkClaudeLog quotes Claude Code's reason for skipping the channel, which it
// writes to a log and shows nowhere.
func (d *doctor) checkClaudeLog() {
	const check = "Claude's log"
	seen := map[string]bool{}
	for _, line := range claudecode.ChannelLogs(claudecode.LogFolder()) {
		// A session without the flag was not meant to have the channel.
		if strings.Contains(line.Skipped, "--channels list") || seen[line.Folder] {
			continue
		}
		seen[line.Folder] = true
		if line.Skipped == "" {
			continue
		}
		level := Warning // that session has ended, and the cause may have too
		if slices.ContainsFunc(d.status.Sessions, func(s session.Status) bool { return s.Kind == session.Push && s.Project == line.Folder }) {
			level = Broken
		}
		d.add(level, check, fmt.Sprintf("the channel was skipped in %s at %s: %s", line.Folder, line.Time, markup.Line(line.Skipped, longestReason)),
			"Channels need a claude.ai or Console login, no telemetry opt-out, and on Team or Enterprise the channelsEnabled policy. "+
				"This needs none of them: "+d.Typed("serve", "--agent", "claude"))
		return
	}
	d.ok(check, "no recent session refused the channel")
}
