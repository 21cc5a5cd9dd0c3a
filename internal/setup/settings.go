package setup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/ops"
)

// hookSeconds is a bound for Claude Code to keep. The hook keeps a shorter one itself.
const hookSeconds = 5

// preAllowed returns the tools that setup lets Claude Code call without a prompt.
func preAllowed() []string {
	var names []string
	for _, op := range ops.Tools() {
		if op.NeedsNoPrompt() {
			names = append(names, op.Name)
		}
	}
	return names
}

func allowRule(tool string) string { return "mcp__" + serverName + "__" + tool }

func (m Machine) settingsFile() string {
	return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(m.Home, ".claude")), "settings.json")
}

// A hookEntry is one hook in Claude Code's settings. With args it runs without a
// shell, so no path needs quoting.
type hookEntry struct {
	Type    string   `json:"type"`
	Command string   `json:"command"`
	Args    []string `json:"args"`
	Timeout int      `json:"timeout"`
}

func (m Machine) hookEntry() hookEntry {
	words := m.command("hook")
	return hookEntry{"command", words[0], words[1:], hookSeconds}
}

// isHook reports whether an entry is this program's hook, in any version or place.
func (m Machine) isHook(h hookEntry) bool {
	if len(h.Args) > 0 {
		return h.Args[len(h.Args)-1] == "hook" && (h.Command == m.Program || isProgram(h.Command))
	}
	rest, ok := strings.CutSuffix(h.Command, " hook")
	program, _, _ := strings.Cut(rest, " "+stateDirFlag+" ")
	oneWord := !strings.Contains(program, " ") || strings.HasSuffix(program, "'")
	return ok && (program == shellLine(filepath.ToSlash(m.Program)) || oneWord && isProgram(strings.TrimSuffix(program, "'")))
}

// InstallHooks returns the change that has Claude Code run the hook, or nil.
func (m Machine) InstallHooks() *Change {
	edit := func(settings *config.Object) error { return m.setHooks(settings, true) }
	return editJSON(&Change{
		File: m.settingsFile(), ByHand: "Merge this into the file:\n" + sample(edit),
		Lines: []string{
			"Add a hook, for progress on the phone and /stop: " + shellLine(m.command("hook")...),
			"It runs on " + strings.Join(claudecode.HookEvents, ", ") + ".",
		},
	}, edit)
}

// setHooks leaves our one hook on each event, or none.
func (m Machine) setHooks(settings *config.Object, on bool) error {
	return inObject(settings, "hooks", func(hooks *config.Object) error {
		for _, event := range claudecode.HookEvents {
			err := inList(hooks, event, func(groups []json.RawMessage) ([]json.RawMessage, error) { return m.setHook(groups, on) })
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (m Machine) setHook(groups []json.RawMessage, missing bool) (kept []json.RawMessage, _ error) {
	want := m.hookEntry()
	stale := func(raw json.RawMessage) bool {
		var h hookEntry
		_ = json.Unmarshal(raw, &h) // a hook of another shape is not ours
		if missing && h.Command == want.Command && slices.Equal(h.Args, want.Args) {
			missing = false
			return false
		}
		return m.isHook(h)
	}
	for _, raw := range groups {
		var group config.Object
		if err := json.Unmarshal(raw, &group); err != nil {
			return nil, fmt.Errorf("%s has a hook that is not an object in { }", m.settingsFile())
		}
		_, had := group.Get("hooks")
		err := inList(&group, "hooks", func(hooks []json.RawMessage) ([]json.RawMessage, error) { return slices.DeleteFunc(hooks, stale), nil })
		if err != nil {
			return nil, err
		}
		if _, has := group.Get("hooks"); has || !had {
			kept = append(kept, config.Encode(group))
		}
	}
	if missing {
		kept = append(kept, config.Encode(map[string][]hookEntry{"hooks": {want}}))
	}
	return kept, nil
}

// AllowTools returns the change that lets Claude answer without a prompt, or nil.
func (m Machine) AllowTools() *Change {
	edit := func(settings *config.Object) error { return setRules(settings, true) }
	c := editJSON(&Change{
		File: m.settingsFile(), ByHand: "Merge this into the file:\n" + sample(edit),
		Lines: []string{
			"Allow, without a prompt, the tools that answer a chat, read what may be read, or ask an admin:",
			strings.Join(preAllowed(), ", ") + ".",
		},
	}, edit)
	user, narrower, _ := m.registrations()
	if c != nil && (user != nil && !m.owns(user) || slices.ContainsFunc(narrower, func(r registration) bool { return !m.owns(r.entry) })) {
		c.Obstacle = fmt.Errorf("the rules would also cover the other server named %q", serverName)
		c.ByHand = "Remove or rename that one, and run setup again."
	}
	return c
}

func setRules(settings *config.Object, on bool) error {
	return inObject(settings, "permissions", func(permissions *config.Object) error {
		return inList(permissions, "allow", func(rules []json.RawMessage) ([]json.RawMessage, error) {
			for _, tool := range preAllowed() {
				rule := config.Encode(allowRule(tool))
				same := func(other json.RawMessage) bool { return slices.Equal(other, rule) }
				if !on {
					rules = slices.DeleteFunc(rules, same)
				} else if !slices.ContainsFunc(rules, same) {
					rules = append(rules, rule)
				}
			}
			return rules, nil
		})
	})
}

func (m Machine) clearSettings() *Change {
	const what = "Remove the hooks that run " + programName + ", and the mcp__" + serverName + "__ rules that setup allows."
	if !mentions(m.settingsFile()) {
		return nil
	}
	return editJSON(&Change{File: m.settingsFile(), Lines: []string{what}, ByHand: what}, func(settings *config.Object) error {
		if user, _, _ := m.registrations(); user != nil && !m.owns(user) {
			return m.setHooks(settings, false) // the rules are that other server's
		}
		return cmp.Or(m.setHooks(settings, false), setRules(settings, false))
	})
}

// sample shows what an edit makes of an empty file, two levels deep.
func sample(edit func(*config.Object) error) string {
	var file config.Object
	_ = edit(&file) // an empty file holds no mistake
	var sections []string
	for _, key := range file.Keys() {
		section, _ := file.Child(key)
		var lines []string
		for _, name := range section.Keys() {
			value, _ := section.Get(name)
			lines = append(lines, fmt.Sprintf("  %q: %s", name, value))
		}
		sections = append(sections, fmt.Sprintf("%q: {\n%s\n}", key, strings.Join(lines, ",\n")))
	}
	return "{" + strings.Join(sections, ",\n") + "}"
}

// mentions reports whether a file may hold something of ours, even if it does not parse.
func mentions(path string) bool {
	text, _ := config.ReadFile(path)
	return strings.Contains(string(text), serverName)
}
