package setup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"whatsapp-channel/internal/config"
)

// editJSON turns c into the change that edit makes to c.File, or returns nil if
// it makes none. A file that is not plain JSON is an obstacle: to rewrite it
// would lose its comments, or whatever its owner meant by the mistake.
func editJSON(c *Change, edit func(*config.Object) error) *Change {
	old, fresh, err := edited(c.File, edit)
	if c.Obstacle = err; err == nil && bytes.Equal(old, fresh) {
		return nil
	}
	c.apply = func(context.Context) error {
		_, fresh, err := edited(c.File, edit) // its program may have written to it since the question
		if err != nil {
			return err
		}
		return replaceFile(c.File, fresh)
	}
	return c
}

// readJSON takes a missing or blank file for an empty object.
func readJSON(path string) ([]byte, *config.Object, error) {
	text, err := config.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
		text, err = []byte("{}\n"), nil
	}
	if err != nil {
		return nil, nil, err
	}
	object, err := config.ParseObject(path, text)
	return text, object, err
}

func edited(path string, edit func(*config.Object) error) (old, fresh []byte, err error) {
	old, object, err := readJSON(path)
	if err != nil {
		return nil, nil, err
	}
	start, end := bytes.IndexByte(old, '{'), bytes.LastIndexByte(old, '}')+1
	if !json.Valid(old[start:end]) {
		return nil, nil, &config.FileError{Path: path, Cause: "it is not in UTF-8"}
	}
	if err := edit(object); err != nil {
		return nil, nil, err
	}
	value, err := object.MarshalJSON()
	if err != nil {
		return nil, nil, err
	}
	return old, slices.Concat(old[:start], relayout(old[start:end], value), old[end:]), nil
}

// replaceFile keeps the file's mode, and any link that leads to it.
func replaceFile(path string, data []byte) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		if mode = info.Mode().Perm(); mode&0o200 == 0 {
			return &config.FileError{Path: path, Cause: "it is read-only"}
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := config.WriteFile(path, data); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// inObject edits the object under key. One that the edit empties is removed.
func inObject(parent *config.Object, key string, edit func(*config.Object) error) error {
	child, err := parent.Child(key)
	if err != nil {
		return err
	}
	had := len(child.Keys())
	switch err := edit(child); {
	case err != nil:
		return err
	case len(child.Keys()) > 0:
		return parent.SetValue(key, child)
	case had > 0:
		parent.Delete(key)
	}
	return nil
}

// inList edits the list under key. One that the edit empties is removed.
func inList(parent *config.Object, key string, edit func([]json.RawMessage) ([]json.RawMessage, error)) error {
	var items []json.RawMessage
	if raw, ok := parent.Get(key); ok && json.Unmarshal(raw, &items) != nil {
		return parent.Errorf(key, "%s must be a list in [ ]", key)
	}
	had := len(items)
	switch items, err := edit(items); {
	case err != nil:
		return err
	case len(items) > 0:
		return parent.SetValue(key, items)
	case had > 0:
		parent.Delete(key)
	}
	return nil
}
