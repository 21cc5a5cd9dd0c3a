package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Uninstall returns the changes that undo what setup and service did. None of
// them touches the state folder's data, or the program: see RemoveCopy.
func (m Machine) Uninstall(ctx context.Context) []*Change {
	changes := []*Change{m.RemoveService()}
	user, narrower, err := m.registrations()
	if m.owns(user) || err != nil {
		c := m.dropFromClaude(registration{user, "user", m.Home, m.claudeFile()})
		c.Obstacle = errors.Join(err, c.Obstacle)
		changes = append(changes, c)
	}
	for _, r := range narrower {
		if !m.owns(r.entry) {
			continue
		}
		if c := m.dropFromClaude(r); c != nil {
			c.Lines = []string{fmt.Sprintf("Remove the MCP server %q for %s", serverName, r.folder)}
			changes = append(changes, c)
		}
	}
	changes = append(changes, m.clearSettings())
	for _, name := range Clients()[1:] {
		client := m.client(name)
		file, _ := client.sample(m)
		if e, err := client.find(ctx); m.owns(e) {
			changes = append(changes, client.remove())
		} else if err != nil && mentions(file) {
			changes = append(changes, &Change{File: file, Lines: []string{removal}, ByHand: removal, Obstacle: err})
		}
	}
	return slices.DeleteFunc(changes, func(c *Change) bool { return c == nil })
}

// Replaced returns the file with other servers' entries that setup took out, if
// there are any.
func (m Machine) Replaced() (file string, ok bool) {
	return m.Dir.Join(replacedFile), exists(m.Dir.Join(replacedFile))
}

// HasData reports whether the state folder is one. A mistyped path can lead to
// a project with a config.json of its own.
func (m Machine) HasData() bool {
	return exists(m.Dir.Keys()) || exists(m.Dir.Access()) || exists(m.Dir.Log())
}

// DeleteData deletes what this program keeps in the state folder, and then the
// folder unless something else is there, which it returns. It goes by name,
// because a state folder can be any folder, even the home folder.
func (m Machine) DeleteData() (left []string, err error) {
	found, err := os.ReadDir(string(m.Dir))
	for _, item := range found {
		if isOurs(item.Name()) {
			err = errors.Join(err, os.RemoveAll(m.Dir.Join(item.Name())))
		} else {
			left = append(left, item.Name())
		}
	}
	if err == nil && len(left) == 0 {
		err = os.Remove(string(m.Dir))
	}
	return left, err
}

// isOurs reports whether this program makes something of that name in the state
// folder. That includes what config.WriteFile leaves of a file when it is killed.
func isOurs(name string) bool {
	return slices.ContainsFunc([]string{
		"access.json", "access.json.lock", "access.last-valid*", "config.json", "link.json", "device.db*", "device.lock", "archive-*.db*",
		"archive.lock", "grants.json", "grants.json.lock", "upgrade.json", "login.json", "login.lock", "check.json", "check-report.txt",
		"channel.log*", "qr.png", "pair.lock", "holder.sock", "holder.lock", "http-token*", "inbox", "spool", "history", "agent", "agent.lock",
		"agent-erase", "agent-servers.json", "unheard-turn", "conversations", "access.pins", "access.pins.lock", serviceLog, copyNote,
	}, func(pattern string) bool {
		whole, _ := filepath.Match(pattern, name) // the patterns are well formed
		unfinished, _ := filepath.Match("."+pattern+".[0-9]*", name)
		return whole || unfinished
	})
}
