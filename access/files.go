package access

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// readNoWait keeps a FIFO that was put in a file's place from blocking the open.
const readNoWait = os.O_RDONLY | syscall.O_NONBLOCK

// OpenFile opens a file that is to be sent. A relative path starts at project.
//
// inRoots reports whether the file lies under the project, the temp folder,
// inbox/ or one of fileRoots; any other needs an admin's yes. A file of the state
// folder outside inbox/ is refused under whatever name it is reached.
//
// Files and folders are compared by identity and never by name, so links and
// case-insensitive spellings make no difference.
func (p *Policy) OpenFile(path, project string) (f *os.File, inRoots bool, err error) {
	full, err := config.Expand(path)
	if err != nil || path == "" || !filepath.IsAbs(full) && project == "" {
		return nil, false, chat.Invalid.Errorf("%q does not say where the file is. Give its full path", path)
	}
	if !filepath.IsAbs(full) {
		full = project + string(filepath.Separator) + full // Join would resolve .. before links
	}
	line, err := lineageOf(full)
	if err != nil {
		return nil, false, cannotOpen(path, err)
	}
	// This comes before the open: closing one of our databases would drop the
	// locks that this process holds on it.
	switch private, err := isPrivate(p.dir, line); {
	case err != nil:
		return nil, false, chat.Unavailable.Errorf("cannot tell whether %q belongs to the state folder: %v", path, err)
	case private:
		return nil, false, chat.NotAllowed.Errorf("%q belongs to the state folder, which holds the account's keys. Only its inbox/ can be sent", path)
	case !line[0].info.Mode().IsRegular():
		return nil, false, chat.Invalid.Errorf("%q is not a regular file. To send a folder, pack it first", path)
	}
	f, inRoots, err = line.open(p.roots(project))
	if err != nil {
		return nil, false, cannotOpen(path, err)
	}
	if opened, err := f.Stat(); err != nil || !opened.Mode().IsRegular() || !os.SameFile(opened, line[0].info) {
		f.Close()
		return nil, false, chat.Unavailable.Errorf("%q was replaced while it was being opened. Try again", path)
	}
	return f, inRoots, nil
}

func cannotOpen(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return chat.NotFound.Errorf("there is no file %q. Check the path; a relative one starts at the project", path)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err // it repeats the path, unquoted
	}
	return chat.Invalid.Errorf("cannot open %q: %v", path, err)
}

func (p *Policy) roots(project string) []string {
	roots := append([]string{p.dir.Inbox(), os.TempDir()}, p.rules.fileRoots...)
	if project != "" && !holdsHome(project) {
		roots = append(roots, project)
	}
	return roots
}

// holdsHome reports whether dir is the home folder or above it. A session that
// was started there is in no project, and would reach ~/.ssh.
func holdsHome(dir string) bool {
	home, err := os.UserHomeDir()
	if err != nil {
		return true
	}
	line, err := lineageOf(home)
	for errors.Is(err, fs.ErrNotExist) && home != filepath.Dir(home) {
		home = filepath.Dir(home) // a service account's home need not exist
		line, err = lineageOf(home)
	}
	return err != nil || line.find(dir) >= 0
}

// isPrivate reports whether a file belongs to the state folder outside inbox/.
func isPrivate(dir config.Dir, line lineage) (bool, error) {
	state, inbox := line.find(string(dir)), line.find(dir.Inbox())
	if state >= 0 && (inbox < 0 || inbox >= state) {
		return true, nil
	}
	// It may also have a second name there: a hard link, or the target of a link.
	private := false
	err := fs.WalkDir(os.DirFS(string(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch path := dir.Join(name); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case path == dir.Inbox():
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && line.find(path) >= 0:
			private = true
			return fs.SkipAll
		}
		return nil
	})
	return private, err
}

// CheckRoot refuses a folder in which an agent, which reads there unasked, would
// have the user's keys or the account's.
func CheckRoot(dir config.Dir, folder string) error {
	if holdsHome(folder) {
		return fmt.Errorf("%s is the home folder or above it, where ~/.ssh and all else could be read unasked", folder)
	}
	if line, _ := lineageOf(folder); line.find(string(dir)) >= 0 {
		return fmt.Errorf("%s belongs to the state folder, which holds the account's keys", folder)
	}
	return nil
}

// TouchesState reports whether a path leads to the state folder outside inbox/,
// or to a folder above it. One that leads nowhere does not.
func TouchesState(dir config.Dir, path string) bool {
	line, err := lineageOf(path)
	if err != nil {
		return false
	}
	private, err := isPrivate(dir, line)
	state, _ := lineageOf(string(dir))
	return private || err != nil || state.find(path) >= 0
}

// WritesState is TouchesState for a file that may be new, as may its folders.
func WritesState(dir config.Dir, path string) bool {
	line, err := lineageOf(path)
	if errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		return WritesState(dir, filepath.Dir(path))
	}
	private, unknown := isPrivate(dir, line)
	return private || err != nil || unknown != nil
}

// ReachesState is TouchesState for a search from path that follows every link.
func ReachesState(dir config.Dir, path string) bool {
	if TouchesState(dir, path) {
		return true
	}
	state, _ := lineageOf(string(dir))
	searched := map[string]bool{}
	var search func(folder string) bool
	search = func(folder string) bool {
		if searched[folder] {
			return false
		}
		searched[folder] = true
		entries, _ := os.ReadDir(folder) // what we cannot list, the agent cannot either
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			path := filepath.Join(folder, entry.Name())
			if entry.Type().IsRegular() {
				return false
			}
			if entry.IsDir() {
				return search(path)
			}
			target, err := lineageOf(path)
			// A link to inbox/ counts too, since .. leads on from there.
			return err == nil && (target.find(string(dir)) >= 0 || state.find(path) >= 0 || target[0].info.IsDir() && search(target[0].path))
		})
	}
	start, err := lineageOf(path)
	return err == nil && start[0].info.IsDir() && search(start[0].path)
}

// A lineage is a file, with links resolved, and then each folder above it.
type lineage []place

type place struct {
	path string
	info fs.FileInfo
}

func lineageOf(path string) (lineage, error) {
	path, err := filepath.EvalSymlinks(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	for line := (lineage{}); ; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if line = append(line, place{path, info}); path == filepath.Dir(path) {
			return line, nil
		}
	}
}

// find returns how far up the lineage path is, or -1.
func (l lineage) find(path string) int {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return slices.IndexFunc(l, func(p place) bool { return os.SameFile(p.info, info) })
}

// open opens the file, and reports whether one of the roots holds it. If so it
// goes through that root, which a link made since the check cannot lead out of.
func (l lineage) open(roots []string) (*os.File, bool, error) {
	for _, dir := range roots {
		i := l.find(dir)
		if i <= 0 {
			continue
		}
		name, err := filepath.Rel(l[i].path, l[0].path)
		if err != nil {
			return nil, false, err
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			return nil, false, err
		}
		f, err := root.OpenFile(name, readNoWait, 0)
		root.Close()
		return f, true, err
	}
	f, err := os.OpenFile(l[0].path, readNoWait, 0)
	return f, false, err
}
