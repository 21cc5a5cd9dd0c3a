package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"whatsapp-channel/internal/config"
)

// A registration is an entry under our name that Claude Code knows of.
type registration struct {
	*entry
	scope  string // user, local or project
	folder string // where it applies; everywhere for the user's
	file   string
}

func (m Machine) claudeFile() string {
	return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), m.Home), ".claude.json")
}

// registrations returns the user's entry, which may be nil, and those that take
// its place in some folder. Claude Code's file is only ever read: running
// sessions rewrite it, so changes go through `claude mcp`.
func (m Machine) registrations() (user *entry, narrower []registration, err error) {
	type servers struct {
		Servers map[string]json.RawMessage `json:"mcpServers"`
	}
	var state struct {
		servers
		Projects map[string]servers `json:"projects"`
	}
	text, err := os.ReadFile(m.claudeFile())
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("cannot read %s: %w", m.claudeFile(), err)
	}
	folders := slices.Sorted(maps.Keys(state.Projects))
	if here, err := os.Getwd(); err == nil && !slices.Contains(folders, here) {
		folders = append(folders, here)
	}
	for _, folder := range slices.DeleteFunc(folders, func(folder string) bool { return !exists(folder) }) {
		if e := entryOf(state.Projects[folder].Servers[serverName]); e != nil {
			narrower = append(narrower, registration{e, "local", folder, m.claudeFile()})
		}
		project := projectClient(folder)
		if e, _ := project.read(); e != nil { // a broken file registers nothing
			narrower = append(narrower, registration{e, "project", folder, project.file})
		}
	}
	return entryOf(state.Servers[serverName]), narrower, nil
}

func projectClient(folder string) jsonClient {
	return jsonClient{file: filepath.Join(folder, ".mcp.json"), key: "mcpServers", strict: true}
}

// A Past is what Claude Code and the state folder show of an earlier set-up.
type Past struct {
	Dir         config.Dir // the state folder of the server under our name; empty if there is none
	FromProject bool       // Dir is named by a file that came with a project
	Registered  bool       // that server is this program
	Node        bool       // a Node server was in use
}

// Past looks for an earlier set-up, of this program or of a Node server.
func (m Machine) Past() Past {
	user, narrower, _ := m.registrations() // a broken file is reported when it matters
	past := Past{Registered: m.owns(user), Node: exists(m.Dir.Join("auth"))}
	for _, r := range append([]registration{{entry: user}}, narrower...) {
		if r.entry == nil {
			continue
		}
		if dir := m.dirOf(r.entry); past.Dir == "" && exists(string(dir)) {
			past.Dir, past.FromProject = dir, r.scope == "project"
		}
		past.Node = past.Node || !m.owns(r.entry)
	}
	return past
}

// OtherDirs returns the state folders, beside this one, that Claude Code's entries for
// this program name.
func (m Machine) OtherDirs() (dirs []config.Dir) {
	user, narrower, _ := m.registrations() // a broken file is reported when it matters
	for _, r := range append(narrower, registration{entry: user}) {
		if !m.owns(r.entry) {
			continue
		}
		if dir := m.dirOf(r.entry); dir != m.Dir && exists(string(dir)) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (m Machine) registerWithClaude() []*Change {
	add := func(raw json.RawMessage) []string {
		return []string{"claude", "mcp", "add-json", "--scope", "user", serverName, string(raw)}
	}
	old, narrower, err := m.registrations()
	ours := add(m.entry("stdio", old).raw)
	var changes []*Change
	if !m.current(old) {
		c := &Change{File: m.claudeFile(), Lines: m.describe(old), ByHand: "Run: " + shellLine(ours...), Obstacle: cmp.Or(err, needs("claude"))}
		if old != nil {
			c.ByHand = "Run: " + shellLine(claudeRemove("user")...) + "\nThen: " + shellLine(ours...)
		}
		c.apply = func(ctx context.Context) error {
			if old != nil {
				if err := m.dropFromClaude(registration{old, "user", m.Home, c.File}).Apply(ctx); err != nil {
					return err
				}
			}
			_, err := run(ctx, m.Home, ours...)
			if err != nil && old != nil {
				_, undone := run(context.WithoutCancel(ctx), m.Home, add(old.raw)...)
				return errors.Join(err, undone)
			}
			return err
		}
		changes = append(changes, c)
	}
	for _, r := range narrower {
		if m.owns(r.entry) {
			continue // the user's own choice for that project
		}
		if c := m.dropFromClaude(r); c != nil {
			c.Lines = []string{fmt.Sprintf("Remove the MCP server %q, which would take this one's place in %s", serverName, r.folder), m.describeOther(r.entry)}
			changes = append(changes, c)
		}
	}
	return changes
}

func claudeRemove(scope string) []string {
	return []string{"claude", "mcp", "remove", "--scope", scope, serverName}
}

func (m Machine) dropFromClaude(r registration) *Change {
	if r.scope == "project" {
		return m.savingReplaced(projectClient(r.folder).remove(), r.entry)
	}
	return m.savingReplaced(&Change{
		File: r.file, Lines: []string{removal}, Obstacle: needs("claude"),
		ByHand: fmt.Sprintf("In %s, run: %s", r.folder, shellLine(claudeRemove(r.scope)...)),
		apply: func(ctx context.Context) error {
			_, err := run(ctx, r.folder, claudeRemove(r.scope)...)
			return err
		},
	}, r.entry)
}

// savingReplaced makes c, which may be nil, first save the entry that it takes out.
func (m Machine) savingReplaced(c *Change, old *entry) *Change {
	if c == nil {
		return nil
	}
	apply := c.apply
	c.apply = func(ctx context.Context) error {
		if err := m.saveReplaced(c.File, old); err != nil {
			return err
		}
		return apply(ctx)
	}
	return c
}
