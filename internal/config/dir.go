// Package config knows where the program keeps things, reads config.json, and
// reads and edits the JSON files that people edit too.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Dir is the absolute path of a state folder.
type Dir string

// FindDir returns the state folder: the one given, else WHATSAPP_STATE_DIR,
// else ~/.claude/channels/whatsapp. It creates nothing.
func FindDir(given string) (Dir, error) {
	path, err := Expand(cmp.Or(given, os.Getenv("WHATSAPP_STATE_DIR"), "~/.claude/channels/whatsapp"))
	if err != nil {
		return "", err
	}
	path, err = filepath.Abs(path)
	return Dir(path), err
}

// Expand replaces a leading ~ with the home folder. No shell does that for a
// path that comes from a JSON file.
func Expand(path string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~")
	if !ok || rest != "" && !os.IsPathSeparator(rest[0]) {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot expand %s: %w", path, err)
	}
	return filepath.Join(home, rest), nil
}

// FindProgram returns the absolute path of a program that config.json names.
func FindProgram(name string) (string, error) {
	path, err := Expand(name)
	if err == nil {
		path, err = exec.LookPath(path)
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// Create makes the folder if need be, and closes it to other users.
func (d Dir) Create() error {
	err := os.MkdirAll(string(d), 0o700)
	if err == nil {
		err = ownerOnly(string(d))
	}
	if err != nil {
		return fmt.Errorf("cannot use the state folder: %w. Choose another with WHATSAPP_STATE_DIR", err)
	}
	return nil
}

// Join returns the path of something in the folder.
func (d Dir) Join(name ...string) string {
	return filepath.Join(append([]string{string(d)}, name...)...)
}

// Access is the file that says who may do what.
func (d Dir) Access() string { return d.Join("access.json") }

// Config is the file with all other settings.
func (d Dir) Config() string { return d.Join("config.json") }

// Keys is the database with the device's keys.
func (d Dir) Keys() string { return d.Join("device.db") }

// Archive is the database with the messages and queues of the account that has
// this number.
func (d Dir) Archive(number string) string { return d.Join("archive-" + number + ".db") }

// Inbox is the folder of downloaded attachments.
func (d Dir) Inbox() string { return d.Join("inbox") }

// Spool is the folder with copies of the files that wait to be sent.
func (d Dir) Spool() string { return d.Join("spool") }

// Log is the log and audit trail.
func (d Dir) Log() string { return d.Join("channel.log") }

// QR is the picture of the current pairing code.
func (d Dir) QR() string { return d.Join("qr.png") }

// WriteFile replaces a file in one step that survives a crash. The new file is
// the owner's alone.
func WriteFile(path string, data []byte) error {
	tmp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(data)
	if err == nil {
		err = tmp.Sync()
	}
	if err := errors.Join(err, tmp.Close()); err != nil {
		return err
	}
	if err := os.Rename(tmp.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// WriteThroughLink is WriteFile, except that it replaces a link's target and
// leaves the link.
func WriteThroughLink(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return WriteFile(path, data)
}
