package media

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// MaxDownload is the largest attachment that is kept. It leaves room for
// several in the inbox.
const MaxDownload = 512 << 20

const (
	// maxInbox bounds what other people can put on this disk.
	maxInbox = 2 << 30
	// partialPrefix marks a download under way. No finished name has it.
	partialPrefix = ".partial-"
	// abandonedAfter is far longer than a living download goes without a write.
	abandonedAfter = time.Hour
)

// Receive stores the attachment of m in the inbox, and returns its new name
// there. fill writes the content, stops at MaxDownload and leaves the file open;
// its error is returned as it is. The oldest files make room for the new one.
func Receive(dir config.Dir, m chat.Message, fill func(*os.File) error) (name string, err error) {
	f, err := createIn(dir.Inbox(), partialPrefix)
	if err != nil {
		return "", fmt.Errorf("cannot store the attachment: %w", err)
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := fill(f); err != nil {
		return "", err
	}
	if info, err := f.Stat(); err == nil && info.Size() > MaxDownload {
		return "", chat.Invalid.Errorf("the attachment is over the limit of %d MiB. Open it on the phone", MaxDownload>>20)
	}
	name = inboxName(m)
	if err := settle(f, filepath.Join(dir.Inbox(), name)); err != nil {
		return "", fmt.Errorf("cannot store the attachment: %w", err)
	}
	trimInbox(dir, name)
	return name, nil
}

// settle gives a finished download its name, in a way that survives a crash.
func settle(f *os.File, path string) error {
	if err := cmp.Or(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return config.SyncDir(filepath.Dir(path))
}

// trimInbox drops abandoned downloads, then the oldest files but newest until
// the inbox is within its cap. What cannot go now is tried again next time.
func trimInbox(dir config.Dir, newest string) {
	remove := func(f fs.FileInfo) bool {
		return unlessMissing(os.Remove(filepath.Join(dir.Inbox(), f.Name()))) == nil
	}
	files, _ := listFiles(dir.Inbox())
	var finished []fs.FileInfo
	var total int64
	for _, f := range files {
		switch {
		case !strings.HasPrefix(f.Name(), partialPrefix):
			finished = append(finished, f)
			total += f.Size()
		case time.Since(f.ModTime()) > abandonedAfter:
			remove(f)
		}
	}
	if total <= maxInbox {
		return
	}
	slices.SortFunc(finished, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, f := range finished {
		if total > maxInbox && f.Name() != newest && remove(f) {
			total -= f.Size()
		}
	}
}

// Path returns where the attachment of m lies, if it was downloaded and is
// still there.
func Path(dir config.Dir, m chat.Message) (string, bool) {
	if m.Media == nil || !isFileName(m.Media.File) {
		return "", false
	}
	path := filepath.Join(dir.Inbox(), m.Media.File)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	return path, true
}

// Remove deletes files from the inbox by name. They may be gone already.
func Remove(dir config.Dir, names ...string) {
	for _, name := range names {
		if isFileName(name) {
			os.Remove(filepath.Join(dir.Inbox(), name))
		}
	}
}

// isFileName reports whether name can only mean something directly in a folder.
func isFileName(name string) bool {
	return name != "." && filepath.IsLocal(name) && filepath.Base(name) == name
}
