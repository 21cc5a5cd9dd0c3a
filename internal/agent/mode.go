package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"whatsapp-channel/relay"
)

// A mode says what an admins' thread does without asking. None turns permissions off.
type mode string

const (
	askMode mode = "ask"
	// editsMode is the hub's to apply, call by call, so that it lapses as a standing
	// rule does. The back end asks as it does in askMode.
	editsMode mode = "edits"
	planMode  mode = "plan"
)

var modeHelp = map[mode]string{
	askMode:   "Changes need your yes.",
	editsMode: "Edits to the project's files go ahead. Commands and hidden files need your yes, and so do edits once Claude has read a message from anyone but an admin.",
	planMode:  "Claude reads and makes a plan before it changes anything.",
}

func (a *Agent) modeOf(r *record) mode { return cmp.Or(r.Mode, a.backend.defaultMode()) }

// defaultMode reads the user's own settings. A project's could be anyone's.
func (b *Backend) defaultMode() mode {
	if b.Name == codexName {
		text, _ := os.ReadFile(filepath.Join(homeOf(b.Name), "config.toml")) // there may be none
		top := regexp.MustCompile(`(?m)^\s*\[`).Split(string(text), 2)[0]
		if regexp.MustCompile(`(?m)^\s*sandbox_mode\s*=\s*["']workspace-write["']`).MatchString(top) {
			return editsMode
		}
		return askMode
	}
	var settings struct{ Permissions struct{ DefaultMode string } }
	text, _ := os.ReadFile(filepath.Join(homeOf(b.Name), "settings.json")) // there may be none
	_ = json.Unmarshal(text, &settings)                                    // what cannot be read sets no mode
	return cmp.Or(map[string]mode{"acceptEdits": editsMode, "plan": planMode}[settings.Permissions.DefaultMode], askMode)
}

// childMode is what a back end is told. It is empty if there is nothing to tell.
func (a *Agent) childMode(r *record) mode {
	switch {
	case a.modeOf(r) == planMode:
		return planMode
	case r.Mode != "" && a.backend.Name == codexName: // a thread that has planned does so until it is told otherwise
		return askMode
	}
	return ""
}

// changeMode does /mode.
func (a *Agent) changeMode(r *record, argument string) (string, error) {
	if chosen := mode(strings.ToLower(argument)); modeHelp[chosen] != "" {
		r.Mode = chosen
	} else if chosen != "" {
		return "", errors.New("it takes ask, edits or plan. Permissions cannot be turned off from the phone")
	}
	current := a.modeOf(r)
	answer := "Mode: " + string(current) + ". " + modeHelp[current]
	if current == planMode && a.backend.Name == codexName {
		answer += " Codex cannot ask for a yes to its plan: to go ahead, send /mode ask and tell it to."
	}
	if argument == "" {
		answer += "\nTo change it: /mode ask (a yes for each change), /mode edits (none for edits) or /mode plan (a plan first)."
	}
	return answer, nil
}

func (m mode) forClaude() string {
	if m == planMode {
		return "plan"
	}
	return "manual"
}

// forCodex returns a turn's collaborationMode.
func (m mode) forCodex(model, effort string) any {
	if m == "" {
		return nil
	}
	settings := object{"model": model}
	if effort != "" {
		settings["reasoning_effort"] = effort
	}
	return object{"mode": map[mode]string{planMode: "plan", askMode: "default"}[m], "settings": settings}
}

// notePlan remembers a yes to a plan, with which Claude Code leaves its plan mode.
func (t *chatTurn) notePlan(call relay.ToolCall, decision relay.Decision) {
	if call.Tool == relay.PlanTool && decision.Allowed() {
		t.planAllowed.Store(true)
	}
}

// endPlanning has the chat's mode follow the child's.
func (t *chatTurn) endPlanning() {
	if t.mode != planMode || !t.planAllowed.Load() {
		return
	}
	t.record.Mode = askMode
	if err := t.record.save(); err != nil {
		t.log.Warn("the chat's mode was not saved", "chat", t.from.Chat, "err", err)
	}
}
