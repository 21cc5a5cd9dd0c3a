package agent

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
)

const (
	guardID = "guard"
	stepID  = "step"
	// guardSeconds is longer than any search of a project, since a call whose hook
	// has timed out goes ahead.
	guardSeconds = 24 * 60 * 60
)

// guardRequest has Claude Code show us each tool call before it runs, and pause
// before the model's next step.
var guardRequest = object{
	"subtype": "initialize",
	"hooks": object{
		"PreToolUse":    []object{{"hookCallbackIds": []string{guardID}, "timeout": guardSeconds}},
		"PostToolBatch": []object{{"hookCallbackIds": []string{stepID}}},
	},
}

// A guard makes Claude Code ask before a call that could read the state folder.
// Its permission rules cannot: they make no exception for inbox/, and go by the
// paths that a command names.
type guard struct {
	dir  config.Dir
	root string
}

// A guardedCall is a tool call, as its hook describes it.
type guardedCall struct {
	Cwd   string         `json:"cwd"`
	Tool  string         `json:"tool_name"`
	Input map[string]any `json:"tool_input"`
}

// texts returns the call's texts under any of these names. Some tools take PATH for
// path and others pass over it, so each spelling counts.
func (c guardedCall) texts(names ...string) (texts []string) {
	for name, value := range c.Input {
		if slices.ContainsFunc(names, func(wanted string) bool { return strings.EqualFold(name, wanted) }) {
			texts = appendTexts(texts, value)
		}
	}
	return texts
}

func appendTexts(texts []string, value any) []string {
	switch value := value.(type) {
	case string:
		if value != "" {
			texts = append(texts, value)
		}
	case []any:
		for _, item := range value {
			texts = appendTexts(texts, item)
		}
	case map[string]any:
		for _, member := range value {
			texts = appendTexts(texts, member)
		}
	}
	return texts
}

// decide returns the hook's answer. An empty one leaves the call to the usual rules.
func (g guard) decide(input json.RawMessage) object {
	var hook claudecode.Hook
	if json.Unmarshal(input, &hook) == nil {
		if guest, ask, _ := claudecode.Guard(g.dir, hook); ask { // it fails only for other events
			return claudecode.Ask(guest.Reason())
		}
	}
	var call guardedCall
	err := json.Unmarshal(input, &call)
	if strings.HasPrefix(call.Tool, toolName(ourServer, "")) || err == nil && !g.mayReadState(call) { // ours check their own paths
		return object{}
	}
	return claudecode.Ask("This could read WhatsApp's state folder.")
}

func (g guard) mayReadState(call guardedCall) bool {
	cwd := cmp.Or(call.Cwd, g.root)
	touches := func(path string) bool { return access.TouchesState(g.dir, path) }
	reaches := func(path string) bool { return access.ReachesState(g.dir, path) }
	commands := call.texts("command")
	namesState := func(command string) bool { return slices.ContainsFunc(pathsIn(command, cwd), touches) }
	// There is no telling what a command such as grep -R reads below its folder.
	if len(commands) > 0 && (slices.ContainsFunc(commands, namesState) || reaches(g.root) || cwd != g.root && reaches(cwd)) {
		return true
	}
	if call.Tool == "Glob" && slices.ContainsFunc(call.texts("pattern"), leavesFolder) {
		return true
	}
	paths, exposes := call.texts("file_path", "notebook_path", "path"), touches
	if call.Tool == "Glob" || call.Tool == "Grep" {
		searched, _ := call.Input["path"].(string) // without one, they search cwd
		paths, exposes = slices.Compact(append(paths, searched)), reaches
	}
	return slices.ContainsFunc(paths, func(path string) bool { return slices.ContainsFunc(interpretations(path, cwd), exposes) })
}

func leavesFolder(pattern string) bool {
	return filepath.IsAbs(pattern) || strings.HasPrefix(pattern, "~") || strings.Contains(pattern, "..")
}

// interpretations returns a path in full, both as the system reads it and as a program
// that trims it and takes out .. before it follows links.
func interpretations(path, cwd string) (full []string) {
	for _, path := range []string{path, strings.TrimSpace(path)} {
		if expanded, err := config.Expand(path); err == nil {
			path = expanded
		}
		if !filepath.IsAbs(path) {
			path = cwd + string(filepath.Separator) + path
		}
		full = append(full, path, filepath.Clean(path))
	}
	slices.Sort(full)
	return slices.Compact(full)
}

// pathsIn returns the files that a command plainly names. That is for the commands
// which the user's own rules allow; for others outside the root, Claude Code asks.
func pathsIn(command, cwd string) (paths []string) {
	unquoted := os.ExpandEnv(strings.NewReplacer(`"`, "", "'", "").Replace(command))
	for _, word := range strings.FieldsFunc(unquoted, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(";|&<>()=`", r) }) {
		for _, path := range interpretations(word, cwd) {
			matches, _ := filepath.Glob(path) // a word that is no pattern stands for itself
			paths = append(append(paths, path), matches...)
		}
	}
	return paths
}
