package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"whatsapp-channel/internal/config"
)

// ClaudeCode is the one client that takes pushes. The others get the tools.
const ClaudeCode = "claude-code"

const removal = `Remove the MCP server "` + serverName + `".`

// Clients returns the names of the MCP clients that Register knows.
func Clients() []string {
	return []string{ClaudeCode, "claude-desktop", "cursor", "vscode", "codex", "antigravity"}
}

// A client is a program other than Claude Code that starts MCP servers.
type client interface {
	// find returns the entry under our name, or nil.
	find(context.Context) (*entry, error)
	// sample returns the client's file, and our entry as it looks there.
	sample(Machine) (file, text string)
	// put and remove return nil if there is nothing to do.
	put(m Machine, old *entry) *Change
	remove() *Change
}

func (m Machine) client(name string) client {
	settings, _ := os.UserConfigDir() // it needs only the home folder, which is known
	switch name {
	case "claude-desktop":
		return jsonClient{file: filepath.Join(settings, "Claude", "claude_desktop_config.json"), key: "mcpServers"}
	case "cursor":
		return jsonClient{file: filepath.Join(m.Home, ".cursor", "mcp.json"), key: "mcpServers"}
	case "vscode":
		return jsonClient{file: filepath.Join(settings, "Code", "User", "mcp.json"), key: "servers", kind: "stdio"}
	case "antigravity":
		return jsonClient{file: filepath.Join(m.Home, ".gemini", "config", "mcp_config.json"), key: "mcpServers"}
	}
	return codex{file: filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(m.Home, ".codex")), "config.toml")}
}

// Register returns the changes that make one of Clients start this server.
func (m Machine) Register(ctx context.Context, name string) []*Change {
	if name == ClaudeCode {
		return m.registerWithClaude()
	}
	client := m.client(name)
	old, err := client.find(ctx)
	if m.current(old) {
		return nil
	}
	c := client.put(m, old)
	c.Lines, c.Obstacle = m.describe(old), cmp.Or(err, c.Obstacle)
	return []*Change{m.savingReplaced(c, old)}
}

// Entry returns the file that one of Clients reads, and the entry for it.
func (m Machine) Entry(name string) (file, text string) {
	if name == ClaudeCode {
		return jsonClient{file: m.claudeFile(), key: "mcpServers", kind: "stdio"}.sample(m)
	}
	return m.client(name).sample(m)
}

// A jsonClient keeps its servers in a JSON file that people edit.
type jsonClient struct {
	file string
	key  string // of the object with the servers
	kind string // the entry's type, where one is required
	// strict is set if the client ignores a file with comments or trailing commas.
	strict bool
}

func (c jsonClient) find(context.Context) (*entry, error) { return c.read() }

func (c jsonClient) read() (*entry, error) {
	file, err := readJSON(c.file)
	if err != nil || c.strict && !file.IsStrict() {
		return nil, err
	}
	return entryOf(file.Get(c.key).Get(serverName).JSON()), nil
}

func (c jsonClient) edit(m Machine) func(*config.Document) error {
	return func(file *config.Document) error {
		return file.EditObject(c.key, func(servers config.Node) error {
			old := entryOf(servers.Get(serverName).JSON())
			servers.Set(serverName, m.entry(c.kind, old).raw)
			return nil
		})
	}
}

func (c jsonClient) sample(m Machine) (file, text string) { return c.file, sample(c.edit(m)) }

func (c jsonClient) put(m Machine, _ *entry) *Change {
	return editJSON(&Change{File: c.file, ByHand: "Merge this into the file:\n" + sample(c.edit(m))}, c.edit(m))
}

func (c jsonClient) remove() *Change {
	return editJSON(&Change{File: c.file, Lines: []string{removal}, ByHand: removal}, func(file *config.Document) error {
		return file.EditObject(c.key, deleting(serverName))
	})
}

// codex keeps its servers in TOML, which its own command reads and edits for us.
type codex struct{ file string }

func (c codex) find(ctx context.Context) (*entry, error) {
	if !mentions(c.file) {
		return nil, nil
	}
	out, err := run(ctx, "", "codex", "mcp", "list", "--json")
	if err != nil {
		return nil, err
	}
	var servers []struct {
		Name      string          `json:"name"`
		Transport json.RawMessage `json:"transport"`
	}
	if err := json.Unmarshal([]byte(out), &servers); err != nil {
		return nil, fmt.Errorf("cannot read codex's list of servers: %w", err)
	}
	for _, server := range servers {
		if server.Name == serverName {
			return entryOf(server.Transport), nil
		}
	}
	return nil, nil
}

func (c codex) sample(m Machine) (file, text string) { return c.file, table(m.entry("", nil)) }

// table relies on JSON's strings and lists being TOML's too.
func table(e *entry) string {
	return fmt.Sprintf("[mcp_servers.%s]\ncommand = %s\nargs = %s", serverName, config.Encode(e.Command), config.Encode(e.Args))
}

func (c codex) put(m Machine, old *entry) *Change {
	change := c.change("Put this in the file:\n"+table(m.entry("", old)), slices.Concat([]string{"add", serverName, "--"}, m.command())...)
	if m.owns(old) {
		change.Obstacle = errors.New("codex can only write the entry anew, which would lose whatever you have added to it")
	}
	return change
}

func (c codex) remove() *Change { return c.change(removal, "remove", serverName) }

func (c codex) change(byHand string, args ...string) *Change {
	return &Change{File: c.file, Lines: []string{byHand}, ByHand: byHand, Obstacle: needs("codex"), apply: func(ctx context.Context) error {
		_, err := run(ctx, "", append([]string{"codex", "mcp"}, args...)...)
		return err
	}}
}
