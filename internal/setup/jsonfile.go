package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"whatsapp-channel/internal/config"
)

// editJSON turns c into the change that edit makes to c.File, or returns nil if
// it makes none. A file that does not parse is an obstacle.
func editJSON(c *Change, edit func(*config.Document) error) *Change {
	file, err := edited(c.File, edit)
	if err == nil && !file.Changed() {
		return nil
	}
	c.Obstacle = err
	c.apply = func(context.Context) error {
		file, err := edited(c.File, edit) // its program may have written to it since the question
		if err != nil {
			return err
		}
		return replaceFile(c.File, file.Bytes())
	}
	return c
}

// readJSON takes a missing or blank file for an empty object.
func readJSON(path string) (*config.Document, error) {
	text, err := config.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
		return config.NewDocument(path), nil
	}
	if err != nil {
		return nil, err
	}
	return config.ParseDocument(path, text)
}

func edited(path string, edit func(*config.Document) error) (*config.Document, error) {
	file, err := readJSON(path)
	if err != nil {
		return nil, err
	}
	if !file.IsUTF8() {
		return nil, &config.FileError{Path: path, Cause: "it is not in UTF-8"}
	}
	return file, edit(file)
}

// replaceFile keeps the file's mode, and any link that leads to it.
func replaceFile(path string, data []byte) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if mode&0o200 == 0 {
		return &config.FileError{Path: path, Cause: "it is read-only"}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := config.WriteThroughLink(path, data); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// sample shows what an edit makes of an empty file, two levels deep.
func sample(edit func(*config.Document) error) string {
	file := config.NewDocument("")
	_ = edit(file) // an empty file holds no mistake
	var sections []string
	for key, section := range file.Members() {
		var lines []string
		for name, value := range section.Members() {
			lines = append(lines, fmt.Sprintf("  %q: %s", name, value.JSON()))
		}
		sections = append(sections, fmt.Sprintf("%q: {\n%s\n}", key, strings.Join(lines, ",\n")))
	}
	return "{" + strings.Join(sections, ",\n") + "}"
}
