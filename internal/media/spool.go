// Package media looks after the files that pass through the state folder.
//
// A file on its way out is copied into spool/ and described from that copy, so
// that what is sent later is the very bytes that were checked or approved. A
// file on its way in lands in inbox/, under a name that its sender cannot
// abuse. Who may send or receive what is decided elsewhere.
package media

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// MaxSend is the largest file that WhatsApp takes.
const MaxSend = 2000 << 20

// spoolGrace protects a copy between Spool and the moment its send is queued.
const spoolGrace = 10 * time.Minute

// Spool makes a private, durable copy of src, and says how to send it. The
// recipient sees the last element of name.
func Spool(dir config.Dir, src io.Reader, name string) (chat.Kind, *chat.File, error) {
	return spool(dir, src, filepath.Base(cmp.Or(name, "file")), MaxSend)
}

func spool(dir config.Dir, src io.Reader, name string, limit int64) (chat.Kind, *chat.File, error) {
	tooLarge := chat.Invalid.Errorf("%q is over WhatsApp's limit of %d MiB. Compress or split it", name, limit>>20)
	if f, ok := src.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > limit {
			return "", nil, tooLarge
		}
	}
	f, err := createIn(dir.Spool(), "")
	if err != nil {
		return "", nil, fmt.Errorf("cannot copy %q for sending: %w", name, err)
	}

	var kind chat.Kind
	file := &chat.File{Path: f.Name(), Name: name}
	file.Size, err = io.Copy(f, io.LimitReader(src, limit+1))
	switch {
	case err != nil:
	case file.Size == 0:
		err = chat.Invalid.Errorf("%q is empty, and WhatsApp takes no empty files", name)
	case file.Size > limit:
		err = tooLarge
	default:
		kind, err = describe(file, f)
		if kind == chat.Image && file.MIME == "image/png" {
			err = convertToJPEG(file, f)
		}
		err = cmp.Or(err, f.Sync(), config.SyncDir(dir.Spool()))
	}
	if err := cmp.Or(err, f.Close()); err != nil {
		os.Remove(f.Name())
		if chat.Invalid.Is(err) {
			return "", nil, err
		}
		return "", nil, fmt.Errorf("cannot copy %q for sending: %w", name, err)
	}
	return kind, file, nil
}

// createIn makes a new private file in folder, and the folder if need be.
func createIn(folder, prefix string) (*os.File, error) {
	if _, err := os.Stat(folder); err != nil {
		if err := cmp.Or(os.MkdirAll(folder, 0o700), config.SyncDir(filepath.Dir(folder))); err != nil {
			return nil, err
		}
	}
	return os.CreateTemp(folder, prefix)
}

// SweepSpool removes the copies that are over ten minutes old and whose Path is
// not in keep.
func SweepSpool(dir config.Dir, keep map[string]bool) error {
	// By name, since a state folder can be reached by more than one path.
	kept := make(map[string]bool, len(keep))
	for path, wanted := range keep {
		if wanted {
			kept[filepath.Base(path)] = true
		}
	}
	files, err := listFiles(dir.Spool())
	for _, f := range files {
		if !kept[f.Name()] && time.Since(f.ModTime()) > spoolGrace {
			err = errors.Join(err, unlessMissing(os.Remove(filepath.Join(dir.Spool(), f.Name()))))
		}
	}
	return err
}

// listFiles returns the regular files in a folder, which need not exist.
func listFiles(folder string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(folder)
	files := make([]fs.FileInfo, 0, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	return files, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
