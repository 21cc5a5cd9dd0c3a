package setup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
)

// phoneAbsence is shortly before the two weeks after which WhatsApp unlinks the
// devices of an unused phone.
const phoneAbsence = 12 * 24 * time.Hour

// A Level is how a check came out.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning" // it works, but not as well as it could, or not just now
	Broken  Level = "broken"
)

// A Finding is the outcome of one check. It holds no secret and no message text,
// so that it can be pasted into a bug report.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// A Report is the findings, in the order that a message meets them.
type Report struct {
	OK       bool      `json:"ok"` // nothing is broken
	Findings []Finding `json:"checks"`
}

func (r Report) String() string {
	var lines []string
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("%-8s %-15s %s", f.Level, f.Check, f.Detail))
		if f.Fix != "" {
			lines = append(lines, fmt.Sprintf("%24s Fix: %s", "", f.Fix))
		}
	}
	if r.OK {
		return strings.Join(lines, "\n") + "\n\nNothing is broken."
	}
	return strings.Join(lines, "\n") + "\n\nFix what is broken, from the top, and run this again."
}

// An exam is one run of the doctor.
type exam struct {
	Machine
	ctx      context.Context
	status   ops.Status
	findings []Finding
}

func (e *exam) ok(check, detail string) { e.add(OK, check, detail, "") }

func (e *exam) add(level Level, check, detail, fix string) {
	e.findings = append(e.findings, Finding{check, level, detail, fix})
}

// Examine checks each hop between the phone and Claude, given what get_status
// answered. It repairs nothing, and does not connect to WhatsApp.
func (m Machine) Examine(ctx context.Context, status ops.Status, statusErr error) Report {
	e := &exam{Machine: m, ctx: ctx, status: status}
	e.checkFolder()
	e.checkAccess()
	settings := e.checkSettings()
	if statusErr != nil {
		e.add(Broken, "link", chat.AsError(statusErr).Message, "The log may say more: "+m.Typed("log"))
	} else {
		e.checkLink()
		e.checkHolder()
	}
	e.checkClients()
	e.checkSpeech(settings.Transcribe)
	e.checkAgent(settings.Agent)
	e.checkService()
	return Report{!slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Level == Broken }), e.findings}
}

func (e *exam) checkFolder() {
	const check, others = "state folder", 0o077
	dir := string(e.Dir)
	items, err := os.ReadDir(dir)
	if !exists(dir) {
		e.add(Broken, check, dir+" does not exist", "Run: "+e.Typed("setup"))
		return
	}
	var probe *os.File
	if err == nil {
		probe, err = os.CreateTemp(dir, ".doctor")
	}
	if err == nil {
		err = cmp.Or(probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		e.add(Broken, check, err.Error(), "Make it a folder that you can write to, or choose another with WHATSAPP_STATE_DIR")
		return
	}
	open := func(path string) bool { // Windows has access lists instead, which every start resets
		info, err := os.Stat(path)
		return e.OS != "windows" && err == nil && info.Mode()&others != 0
	}
	fix := "Run: " + shellLine("chmod", "-R", "go-rwx", dir)
	if open(dir) {
		e.add(Broken, check, dir+" is open to other users, and holds the keys to the account", fix)
	} else if i := slices.IndexFunc(items, func(item os.DirEntry) bool { return !item.IsDir() && open(e.Dir.Join(item.Name())) }); i >= 0 {
		e.add(Warning, check, "only the folder's mode keeps other users from "+e.Dir.Join(items[i].Name()), fix)
	} else {
		e.ok(check, dir)
	}
}

func (e *exam) checkAccess() {
	const check = "access.json"
	gate := access.Open(e.Dir)
	gate.SetAccount(e.status.Account)
	policy := gate.Policy()
	rights := policy.Summary()
	switch {
	case rights.Problem != "":
		e.add(Broken, check, rights.Problem, "Correct the file. Until then nothing is pushed or sent")
		return
	case rights.Paused:
		e.add(Broken, check, "the channel is paused", `Set "paused" to false in `+rights.File)
	case !rights.SelfChat && len(rights.Admins)+len(rights.AllowFrom)+len(rights.AllowedGroups) == 0:
		e.add(Broken, check, "nobody may write to Claude", "Run: "+e.Typed("access", "allow", "NUMBER", "--admin"))
	default:
		e.ok(check, fmt.Sprintf("selfChat %t, %d in admins, %d in allowFrom, %d in allowedGroups",
			rights.SelfChat, len(rights.Admins), len(rights.AllowFrom), len(rights.AllowedGroups)))
	}
	for _, tip := range policy.Tips() {
		e.ok(check, tip)
	}
	for _, lapse := range policy.Lapses() {
		e.add(Warning, check, lapse.String(), "")
	}
	// The status knows too which numbers WhatsApp has not heard of.
	for _, warning := range e.status.Warnings {
		if detail, ok := strings.CutPrefix(warning, e.Dir.Access()); ok {
			e.add(Warning, check, strings.TrimLeft(detail, ":, "), "")
		}
	}
}

func (e *exam) checkSettings() config.Settings {
	const check = "config.json"
	settings, err := config.LoadSettings(e.Dir)
	switch {
	case err != nil:
		e.add(Broken, check, err.Error(), "Correct the file. Until then all its settings are off")
	case !exists(e.Dir.Config()):
		e.ok(check, "there is none, and none is needed")
	default:
		e.ok(check, "valid")
	}
	if len(settings.Notify) > 0 {
		e.checkProgram("notify", settings.Notify[0])
	}
	return settings
}

func (e *exam) checkProgram(check, name string) {
	if path, err := config.FindProgram(name); err != nil {
		e.add(Broken, check, name+" is not installed, or not on PATH", "Install it, or give its whole path in "+e.Dir.Config())
	} else {
		e.ok(check, path)
	}
}

func (e *exam) checkLink() {
	const check = "link"
	s := e.status
	switch {
	case s.Cause != "":
		e.add(Broken, check, fmt.Sprintf("%s (%s)", s.State, s.Cause), s.Advice)
	case !s.Linked:
		e.add(Broken, check, "no account is linked", "Run: "+e.Typed("setup"))
	case s.Holder == 0:
		e.ok(check, "linked, when last connected")
	case !s.Ready:
		e.add(Warning, check, fmt.Sprintf("linked, but not connected (%s)", s.State), "If this lasts, check the network and HTTPS_PROXY")
	default:
		e.ok(check, fmt.Sprintf("connected (%s)", s.State))
	}
	if s.Linked && !s.PhoneSeen.IsZero() && time.Since(s.PhoneSeen) > phoneAbsence {
		e.add(Warning, check, "the phone was last seen on "+s.PhoneSeen.Format(time.DateOnly), "Open WhatsApp on it. After two weeks WhatsApp drops the link")
	}
	if time.Now().Before(s.Restricted) {
		e.add(Warning, check, "WhatsApp allows no new chats until "+s.Restricted.Local().Format(time.DateTime), "Wait. Existing chats still work")
	}
	if s.Cause == chat.Outdated {
		e.add(Broken, "client version", "WhatsApp refuses "+s.ClientVersion, "Upgrade "+programName)
	} else {
		e.ok("client version", "WhatsApp Web "+s.ClientVersion)
	}
}

func (e *exam) checkHolder() {
	s := e.status
	if s.Holder == 0 {
		e.add(Warning, "holder", "nothing is running, so messages wait at WhatsApp", "Start Claude Code with: "+claudecode.LaunchLine)
	} else {
		e.ok("holder", fmt.Sprintf("process %d; messages: %s", s.Holder, s.Backlog))
	}
	answered := slices.ContainsFunc(s.Sessions, func(s session.Status) bool { return s.Listening || s.Kind != session.Push })
	if s.Holder != 0 && len(s.Sessions) == 0 {
		e.add(Warning, "session", "there is none to answer", "Start Claude Code with: "+claudecode.LaunchLine)
	}
	for _, one := range s.Sessions {
		switch {
		case one.ChannelOff != "":
			e.add(Broken, "session", one.Name+": "+one.ChannelOff, "Unset it or mend that, and start that session again")
		case one.Kind != session.Push:
			e.ok("session", fmt.Sprintf("%s (%s)", one.Name, one.Kind))
		case one.Listening:
			e.ok("launch flag", one.Name+" has the channel on")
		case answered:
			e.ok("launch flag", one.Name+" was started without it, and gets no messages")
		default:
			e.add(Broken, "launch flag", one.Name+" was started without it, and gets no messages", "Start it again with: "+claudecode.LaunchLine)
		}
	}
}

// checkSpeech names no endpoint, since a URL can hold a key.
func (e *exam) checkSpeech(engine config.Transcribe) {
	const check = "speech engine"
	model := slices.Index(engine.Command, "-m") + 1
	switch {
	case len(engine.Command) == 0 && engine.URL == "":
		e.ok(check, "none, so voice notes arrive as attachments")
	case engine.APIKeyEnv != "" && engine.URL != "" && os.Getenv(engine.APIKeyEnv) == "":
		e.add(Warning, check, "the variable that apiKeyEnv names is not set here", "Set it wherever Claude Code or the service starts")
	case engine.URL != "":
		e.ok(check, "an endpoint, which was not called")
	case !strings.Contains(strings.Join(engine.Command, " "), "{wav}"):
		e.add(Broken, check, "its command would never see the recording", `Add "{wav}" to transcribe.command in `+e.Dir.Config())
	case model > 0 && model < len(engine.Command) && strings.HasSuffix(engine.Command[model], ".bin") && !existsAt(engine.Command[model]):
		e.add(Broken, check, "its model is missing: "+engine.Command[model], "Run: "+e.Typed("setup", "--whisper-model", "FILE"))
	default:
		e.checkProgram(check, engine.Command[0])
	}
}

// existsAt is exists for a path from config.json.
func existsAt(path string) bool {
	path, err := config.Expand(path)
	return err == nil && exists(path)
}

// serviceAgent returns the agent that the installed service runs, if any.
func (m Machine) serviceAgent() string {
	s, err := m.Service()
	if err != nil {
		return ""
	}
	definition, _ := os.ReadFile(s.File()) // the service's own check reports on it
	_, rest, _ := strings.Cut(string(definition), "--agent")
	rest = strings.NewReplacer("<string>", "", "</string>", "", `"`, "").Replace(rest)
	if words := strings.Fields(rest); len(words) > 0 {
		return words[0]
	}
	return ""
}

func (e *exam) hasAgent() bool {
	return slices.ContainsFunc(e.status.Sessions, func(s session.Status) bool { return s.Kind == session.Agent })
}

func (e *exam) checkAgent(settings config.Agent) {
	const check = "agent"
	switch agent := e.serviceAgent(); {
	case settings.Root != "" && !existsAt(settings.Root):
		e.add(Broken, check, "its folder is missing: "+settings.Root, "Correct agent.root in "+e.Dir.Config())
	case len(settings.Command) > 0:
		e.checkProgram(check, settings.Command[0])
	case agent != "":
		e.checkProgram(check, agent)
	case e.hasAgent():
		e.ok(check, "running")
	default:
		e.ok(check, "not in use")
	}
}

func (e *exam) checkService() {
	const check = "service"
	s, err := e.Service()
	if err != nil {
		e.ok(check, "not installed")
	} else if state, running := s.State(e.ctx); running {
		e.ok(check, state)
	} else {
		e.add(Broken, check, "installed, but not running: "+state, fmt.Sprintf("Run: %s. If it stops again: %s", e.Typed("service", "start"), e.Typed("service", "logs")))
	}
}
