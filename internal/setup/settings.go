package setup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/ops"
)

// Claude Code ends a hook after this long. The hook keeps a shorter bound itself,
// except where it waits for a phone.
const (
	hookSeconds   = 5
	answerSeconds = 7 * 24 * 60 * 60
)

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

func (m Machine) hookEntry(event string) hookEntry {
	words := m.command("hook")
	if event == "PermissionRequest" {
		return hookEntry{"command", words[0], words[1:], answerSeconds}
	}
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
	edit := func(settings *config.Document) error { return m.setHooks(settings, true) }
	return m.addToSettings(&Change{
		File: m.settingsFile(), ByHand: "Merge this into the file:\n" + sample(edit),
		Lines: []string{
			"Add a hook, which brings Claude's questions, progress and results to the phone, and makes /stop work.",
			"It also has Claude ask you before it acts on a guest's words.",
			"At each step of its work, Claude Code will run: " + shellLine(m.command("hook")...),
		},
	}, edit)
}

// addToSettings is editJSON for a change that is of no use unless Claude Code loads the file.
func (m Machine) addToSettings(c *Change, edit func(*config.Document) error) *Change {
	return editJSON(c, func(settings *config.Document) error {
		if !settings.IsStrict() {
			return &config.FileError{Path: m.settingsFile(), Cause: "Claude Code ignores the hooks in this file, because it has a comment or a trailing comma. Remove those"}
		}
		return edit(settings)
	})
}

// setHooks leaves our one hook on each event, or none.
func (m Machine) setHooks(settings *config.Document, on bool) error {
	return settings.EditObject("hooks", func(hooks config.Node) error {
		for _, event := range claudecode.HookEvents {
			err := hooks.EditList(event, func(groups config.Node) error { return m.setHook(groups, m.hookEntry(event), on) })
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (m Machine) setHook(groups config.Node, want hookEntry, on bool) error {
	if groups.Contains(func(group config.Node) bool { return !group.IsObject() }) {
		return groups.Errorf("each hook must be an object in { }")
	}
	missing := on
	stale := func(hook config.Node) bool {
		var h hookEntry
		_ = hook.Decode(&h) // a hook of another shape is not ours
		if missing && h.Command == want.Command && slices.Equal(h.Args, want.Args) && h.Timeout >= want.Timeout {
			missing = false
			return false
		}
		return m.isHook(h)
	}
	groups.DeleteItems(func(group config.Node) bool {
		hooks := group.Get("hooks")
		return hooks.DeleteItems(stale) && hooks.Len() == 0
	})
	if missing {
		groups.Append(map[string][]hookEntry{"hooks": {want}})
	}
	return nil
}

// AllowTools returns the change that lets Claude answer without a prompt, or nil.
func (m Machine) AllowTools() *Change {
	edit := func(settings *config.Document) error { return setRules(settings, true) }
	c := m.addToSettings(&Change{
		File: m.settingsFile(), ByHand: "Merge this into the file:\n" + sample(edit),
		Lines: []string{
			"Let Claude use these tools without asking each time. They answer a chat, read the chats that you have allowed, or ask you something:",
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

func setRules(settings *config.Document, on bool) error {
	return settings.EditObject("permissions", func(permissions config.Node) error {
		return permissions.EditList("allow", func(rules config.Node) error {
			for _, tool := range preAllowed() {
				same := func(rule config.Node) bool { return rule.Is(allowRule(tool)) }
				if !on {
					rules.DeleteItems(same)
				} else if !rules.Contains(same) {
					rules.Append(allowRule(tool))
				}
			}
			return nil
		})
	})
}

func (m Machine) clearSettings() *Change {
	const what = "Remove the hooks that run " + programName + ", and the mcp__" + serverName + "__ rules that setup allows."
	if !mentions(m.settingsFile()) {
		return nil
	}
	return editJSON(&Change{File: m.settingsFile(), Lines: []string{what}, ByHand: what}, func(settings *config.Document) error {
		if err := m.setHooks(settings, false); err != nil {
			return err
		}
		if user, _, _ := m.registrations(); user != nil && !m.owns(user) {
			return nil // the rules are that other server's
		}
		return setRules(settings, false)
	})
}

// mentions reports whether a file may hold something of ours, even if it does not parse.
func mentions(path string) bool {
	text, _ := config.ReadFile(path)
	return strings.Contains(string(text), serverName)
}
