package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/waclient"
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

// checkNames are the words for those checks whose names in JSON would tell a user nothing.
var checkNames = map[string]string{"holder": "this program", "link": "WhatsApp", "launch flag": "session", "variables": "environment", "receipts": "delivery"}

func (r Report) String() string {
	var lines []string
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("%-8s %-15s %s", f.Level, cmp.Or(checkNames[f.Check], f.Check), f.Detail))
		if f.Fix != "" {
			lines = append(lines, fmt.Sprintf("%24s Fix: %s", "", f.Fix))
		}
	}
	if r.OK {
		return strings.Join(lines, "\n") + "\n\nNothing is broken."
	}
	return strings.Join(lines, "\n") + "\n\nFix what is broken, from the top, and run this again."
}

// A doctor collects the findings of one run.
type doctor struct {
	Machine
	ctx      context.Context
	status   ops.Status
	findings []Finding
}

func (d *doctor) ok(check, detail string) { d.add(OK, check, detail, "") }

func (d *doctor) add(level Level, check, detail, fix string) {
	d.findings = append(d.findings, Finding{check, level, detail, fix})
}

// explain reports an error as broken. Its last sentence is the advice.
func (d *doctor) explain(check string, err error) {
	detail, fix := chat.AsError(err).Message, "The log may say more: "+d.Typed("log")
	if cause, advice, ok := strings.CutLast(detail, ". "); ok {
		detail, fix = cause, advice
	}
	d.add(Broken, check, detail, fix)
}

// Examine checks each hop between the phone and Claude, given what get_status
// answered. It repairs nothing, and does not connect to WhatsApp.
func (m Machine) Examine(ctx context.Context, status ops.Status, statusErr error) Report {
	d := &doctor{Machine: m, ctx: ctx, status: status}
	d.checkFolder()
	d.checkAccess()
	settings := d.checkSettings()
	if err := cmp.Or(waclient.CheckKeys(ctx, m.Dir), waclient.CheckRecord(m.Dir), statusErr); err != nil {
		d.explain("link", err)
	} else {
		d.checkLink()
		d.checkClock()
		d.checkHolder()
		d.checkReceipts()
	}
	d.checkClients()
	d.checkSpeech(settings.Transcribe)
	d.checkAgent(settings.Agent)
	d.checkService()
	d.checkRemote()
	return Report{!slices.ContainsFunc(d.findings, func(f Finding) bool { return f.Level == Broken }), d.findings}
}

func (d *doctor) checkFolder() {
	const check, others = "state folder", 0o077
	dir := string(d.Dir)
	items, err := os.ReadDir(dir)
	if !exists(dir) {
		d.add(Broken, check, dir+" does not exist", "Run: "+d.Typed("setup"))
		return
	}
	var probe *os.File
	if err == nil {
		probe, err = os.CreateTemp(dir, ".doctor")
	}
	if err == nil {
		err = errors.Join(probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		d.add(Broken, check, err.Error(), "Make it a folder that you can write to, or choose another with WHATSAPP_STATE_DIR")
		return
	}
	open := func(path string) bool { // Windows has access lists instead, which every start resets
		info, err := os.Stat(path)
		return d.OS != "windows" && err == nil && info.Mode()&others != 0
	}
	fix := "Run: " + shellLine("chmod", "-R", "go-rwx", dir)
	if open(dir) {
		d.add(Broken, check, dir+" is open to other users, and holds the keys to the account", fix)
	} else if i := slices.IndexFunc(items, func(item os.DirEntry) bool { return !item.IsDir() && open(d.Dir.Join(item.Name())) }); i >= 0 {
		d.add(Warning, check, "only the folder's mode keeps other users from "+d.Dir.Join(items[i].Name()), fix)
	} else {
		d.ok(check, dir)
	}
}

func (d *doctor) policy() *access.Policy {
	gate := access.Open(d.Dir)
	gate.SetAccount(d.status.Account)
	return gate.Policy()
}

func (d *doctor) checkAccess() {
	const check = "access.json"
	policy := d.policy()
	rights := policy.Summary()
	switch {
	case rights.Problem != "":
		d.add(Broken, check, rights.Problem, "Correct the file. Until then Claude gets and sends nothing")
		return
	case rights.Paused:
		d.add(Broken, check, "the channel is paused", `Set "paused" to false in `+rights.File)
	case !rights.SelfChat && len(rights.Admins)+len(rights.AllowFrom)+len(rights.AllowedGroups) == 0:
		d.add(Broken, check, "nobody may write to Claude", "Run: "+d.Typed("access", "allow", "NUMBER", "--admin"))
	default:
		d.ok(check, "valid, with "+markup.Count(len(policy.Admins()), "admin")+". For who may do what, run: "+d.Typed("access", "show"))
	}
	for _, tip := range policy.Tips() {
		d.ok(check, tip)
	}
	for _, lapse := range policy.Lapses() {
		d.add(Warning, check, lapse.String(), "")
	}
	// The status knows too which numbers WhatsApp has not heard of.
	for _, warning := range d.status.Warnings {
		if detail, ok := strings.CutPrefix(warning, d.Dir.Access()); ok {
			d.add(Warning, check, strings.TrimLeft(detail, ":, "), "")
		}
	}
}

func (d *doctor) checkSettings() config.Settings {
	const check = "config.json"
	settings, err := config.LoadSettings(d.Dir)
	switch {
	case err != nil:
		d.add(Broken, check, err.Error(), "Correct the file. Until then all its settings are off")
	case !exists(d.Dir.Config()):
		d.ok(check, "there is none, and none is needed")
	default:
		d.ok(check, "valid")
	}
	if len(settings.Notify) > 0 {
		d.checkProgram("notify", settings.Notify[0])
	}
	return settings
}

func (d *doctor) checkProgram(check, name string) {
	if path, err := config.FindProgram(name); err != nil {
		d.add(Broken, check, name+" is not installed, or not on PATH", "Install it, or give its whole path in "+d.Dir.Config())
	} else {
		d.ok(check, path)
	}
}

func (d *doctor) checkLink() {
	const check = "link"
	s := d.status
	switch {
	case s.Cause != "":
		d.add(Broken, check, fmt.Sprintf("%s (%s)", s.State.InWords(), s.Cause), s.Advice)
	case !s.Linked:
		d.add(Broken, check, "no account is linked", "Run: "+d.Typed("setup"))
	case s.Holder == 0:
		d.ok(check, "linked; it connects when Claude Code starts")
	case !s.Ready:
		d.add(Warning, check, "linked, but "+s.State.InWords(), "If this lasts, check the network and HTTPS_PROXY")
	default:
		d.ok(check, s.State.InWords())
	}
	if s.Linked && !s.PhoneSeen.IsZero() && time.Since(s.PhoneSeen) > phoneAbsence {
		d.add(Warning, check, "the phone was last seen on "+config.Local(s.PhoneSeen).Format(time.DateOnly), "Open WhatsApp on it. After two weeks WhatsApp drops the link")
	}
	if time.Now().Before(s.Restricted) {
		d.add(Warning, check, "WhatsApp allows no new chats until "+config.Local(s.Restricted).Format(time.DateTime), "Wait. Existing chats still work")
	}
	if s.Cause == chat.Outdated {
		d.add(Broken, "client version", "WhatsApp refuses "+s.ClientVersion, "Upgrade "+programName+", or change clientVersion in config.json")
	} else {
		d.ok("client version", "WhatsApp Web "+s.ClientVersion)
	}
}

func (d *doctor) checkClock() {
	ahead, way := time.Duration(d.status.ClockAhead)*time.Second, "fast"
	if ahead < 0 {
		way = "slow"
	}
	if ahead.Abs() >= time.Minute {
		d.add(Warning, "clock", fmt.Sprintf("this computer's clock is %d minutes %s, and reminders go by it", int(ahead.Abs().Round(time.Minute).Minutes()), way),
			"Have the system set its time automatically")
	}
}

func (d *doctor) checkHolder() {
	s := d.status
	if s.Holder == 0 {
		d.add(Warning, "holder", "nothing is running, so messages wait at WhatsApp", "Start Claude Code with: "+d.LaunchLine())
	} else {
		d.ok("holder", fmt.Sprintf("running as process %d; messages: %s", s.Holder, s.Backlog))
	}
	answered := slices.ContainsFunc(s.Sessions, func(s session.Status) bool { return s.Listening || s.Kind != session.Push })
	if s.Holder != 0 && len(s.Sessions) == 0 {
		d.add(Warning, "session", "there is none to answer", "Start Claude Code with: "+d.LaunchLine())
	}
	for _, one := range s.Sessions {
		switch {
		case one.ChannelOff != "":
			d.add(Broken, "session", one.Name+": "+one.ChannelOff, "Correct that, and start that session again")
		case one.Kind != session.Push:
			d.ok("session", one.Name+" "+one.InWords())
		case one.Listening:
			d.ok("launch flag", one.Name+" gets your messages")
		case answered:
			d.ok("launch flag", one.Name+" was started without the channel, and gets no messages")
		default:
			d.add(Broken, "launch flag", one.Name+" was started without the channel, and gets no messages", "Start it again with: "+d.LaunchLine())
		}
	}
}

// checkSpeech names no endpoint, since a URL can hold a key.
func (d *doctor) checkSpeech(engine config.Transcribe) {
	const check = "speech engine"
	model := slices.Index(engine.Command, "-m") + 1
	switch {
	case len(engine.Command) == 0 && engine.URL == "":
		d.ok(check, "none, so voice notes arrive as attachments")
	case engine.APIKeyEnv != "" && engine.URL != "" && os.Getenv(engine.APIKeyEnv) == "":
		d.add(Warning, check, "the variable that apiKeyEnv names is not set here", "Set it wherever Claude Code or the service starts")
	case engine.URL != "":
		d.ok(check, "an endpoint, which was not called")
	case !strings.Contains(strings.Join(engine.Command, " "), "{wav}"):
		d.add(Broken, check, "its command would never see the recording", `Add "{wav}" to transcribe.command in `+d.Dir.Config())
	case model > 0 && model < len(engine.Command) && strings.HasSuffix(engine.Command[model], ".bin") && !existsAt(engine.Command[model]):
		d.add(Broken, check, "its model is missing: "+engine.Command[model], "Run: "+d.Typed("setup", "--whisper-model", "FILE"))
	default:
		d.checkProgram(check, engine.Command[0])
	}
}

// existsAt is exists for a path from config.json.
func existsAt(path string) bool {
	path, err := config.Expand(path)
	return err == nil && exists(path)
}

func (d *doctor) checkService() {
	const check = "service"
	s, err := d.Service()
	if err != nil {
		d.ok(check, "not installed")
	} else if state, running := s.State(d.ctx); running {
		d.ok(check, state)
	} else {
		d.add(Broken, check, "installed, but not running: "+state, fmt.Sprintf("Run: %s. If it stops again: %s", d.Typed("service", "start"), d.Typed("service", "logs")))
	}
}
