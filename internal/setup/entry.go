package setup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"whatsapp-channel/internal/config"
)

// replacedFile is in the state folder, with a line for each entry of another
// server that setup took out.
const replacedFile = "replaced-entries.jsonl"

// An entry tells an MCP client how to start a server.
type entry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`

	raw json.RawMessage // as it was found
}

// entry returns the entry to put in the place of old, which may be nil. What the
// user has added to one of ours stays, such as --read-only or a speech engine's key.
func (m Machine) entry(kind string, old *entry) *entry {
	fresh := config.NewDocument("")
	words := m.command()
	if m.owns(old) {
		if parsed, err := config.ParseDocument("", old.raw); err == nil {
			fresh = parsed
		}
		_, rest := cutStateDir(old.Args)
		words = append(words, rest...)
		_ = fresh.EditObject("env", deleting(stateDirVariable)) // one of another shape stays
	}
	if kind != "" {
		fresh.Set("type", kind)
	}
	fresh.Set("command", words[0])
	fresh.Set("args", words[1:])
	return entryOf(fresh.JSON())
}

// deleting returns the edit that removes a member.
func deleting(key string) func(config.Node) error {
	return func(object config.Node) error {
		object.Delete(key)
		return nil
	}
}

// cutStateDir returns the state folder that arguments name, and the other arguments.
func cutStateDir(args []string) (dir string, rest []string) {
	for i, arg := range args {
		if dir, ok := strings.CutPrefix(arg, stateDirFlag+"="); ok {
			return dir, slices.Concat(args[:i], args[i+1:])
		} else if arg == stateDirFlag && i+1 < len(args) {
			return args[i+1], slices.Concat(args[:i], args[i+2:])
		}
	}
	return "", args
}

// entryOf returns nil for no text. Anything else is some server's entry, even
// in a shape that we do not know.
func entryOf(raw json.RawMessage) *entry {
	if raw == nil {
		return nil
	}
	e := &entry{raw: raw}
	_ = json.Unmarshal(raw, e)
	return e
}

// owns reports whether an entry starts this program, in any version or place.
func (m Machine) owns(e *entry) bool {
	return e != nil && (e.Command == m.Program || isProgram(e.Command))
}

func isProgram(command string) bool {
	return strings.TrimSuffix(path.Base(strings.ReplaceAll(command, `\`, "/")), ".exe") == programName
}

// current reports whether an entry starts this very file on this state folder.
func (m Machine) current(e *entry) bool {
	return e != nil && e.Command == m.Program && m.dirOf(e) == m.Dir
}

// dirOf returns the state folder that an entry's server uses.
func (m Machine) dirOf(e *entry) config.Dir {
	given, _ := cutStateDir(e.Args)
	given = cmp.Or(given, e.Env[stateDirVariable])
	if strings.Contains(given, "${") { // as the client would
		given = os.ExpandEnv(given)
	}
	dir, err := config.FindDir(cmp.Or(given, string(m.DefaultDir())))
	if err != nil {
		return m.DefaultDir()
	}
	return dir
}

// describe says what putting our entry in the place of old does. It leaves out
// old's arguments and variables, which may be secrets.
func (m Machine) describe(old *entry) []string {
	line := fmt.Sprintf("the MCP server %q: %s", serverName, shellLine(m.command()...))
	switch {
	case old == nil:
		return []string{"Add " + line}
	case m.owns(old):
		return []string{"Update " + line}
	}
	return []string{"Replace " + line, m.describeOther(old)}
}

func (m Machine) describeOther(old *entry) string {
	return fmt.Sprintf("It now runs another server (%s), whose entry is saved in %s", cmp.Or(old.Command, "by URL"), m.Dir.Join(replacedFile))
}

// saveReplaced saves another server's entry before it is taken out of a file.
func (m Machine) saveReplaced(file string, old *entry) error {
	if old == nil || m.owns(old) {
		return nil
	}
	if err := m.Dir.Create(); err != nil {
		return err
	}
	kept, _ := os.ReadFile(m.Dir.Join(replacedFile)) // there is none the first time
	line := config.Encode(map[string]any{"file": file, "entry": old.raw})
	return config.WriteFile(m.Dir.Join(replacedFile), slices.Concat(kept, line, []byte("\n")))
}
