package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
)

// projects returns the folders that the user has worked in, at the desk or from this
// chat, latest first. Those that have gone or cannot be a root are left out.
func (a *Agent) projects(ctx context.Context, r *record) (folders []string, err error) {
	work, err := a.deskConversations(ctx, r)
	if err != nil {
		return nil, err
	}
	for _, t := range r.Kept {
		work = append(work, deskConversation{folder: t.Root, changed: t.Ended})
	}
	if r.Admins.ID != "" {
		work = append(work, deskConversation{folder: r.Admins.Root, changed: time.Now()})
	}
	work = append(work, deskConversation{folder: a.folderOf(r)}, deskConversation{folder: a.Root})
	slices.SortStableFunc(work, func(a, b deskConversation) int { return b.changed.Compare(a.changed) })
	seen := map[string]bool{}
	for _, w := range work {
		if seen[w.folder] || !filepath.IsAbs(w.folder) {
			continue
		}
		seen[w.folder] = true
		folder, err := a.backend.findRoot(w.folder, "")
		if err == nil && !slices.ContainsFunc(folders, func(other string) bool { return sameFolder(folder, other) }) {
			folders = append(folders, folder)
		}
	}
	return folders, nil
}

func sameFolder(a, b string) bool {
	first, _ := os.Stat(a) // one that is missing is the same as no other
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// listProjects does /projects.
func (a *Agent) listProjects(ctx context.Context, r *record) (string, error) {
	folders, err := a.projects(ctx, r)
	if err != nil {
		return "", err
	}
	r.ListedProjects = folders[:min(len(folders), mostListed)]
	list := "Projects, latest first:"
	for i, folder := range r.ListedProjects {
		list += fmt.Sprintf("\n/root %d: %s", i+1, markup.Line(filepath.Base(folder)+", in "+filepath.Dir(folder), 0))
		if sameFolder(folder, a.folderOf(r)) {
			list += " ← this chat"
		}
	}
	if more := len(folders) - mostListed; more > 0 {
		list += fmt.Sprintf("\n/root NAME also finds %d older ones.", more)
	}
	return list, nil
}

// findProject takes a number from the last list, else a path, else a project's name.
func (a *Agent) findProject(ctx context.Context, r *record, name string) (string, error) {
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(r.ListedProjects) {
		name = r.ListedProjects[n-1]
	}
	folder, notRoot := a.backend.findRoot(name, a.folderOf(r))
	if notRoot == nil {
		return folder, nil
	}
	var named []string
	if filepath.Base(name) == name {
		folders, err := a.projects(ctx, r)
		if err != nil {
			return "", err
		}
		named = slices.DeleteFunc(folders, func(folder string) bool { return !strings.EqualFold(filepath.Base(folder), name) })
	}
	switch len(named) {
	case 0:
		return "", fmt.Errorf("%w. Give a project's folder, or a name or number from /projects", notRoot)
	case 1:
		return named[0], nil
	}
	return "", fmt.Errorf("several projects have that name. Give one of these paths: %s", strings.Join(named, ", "))
}

// changeRoot does /root.
func (a *Agent) changeRoot(ctx context.Context, r *record, name string) (string, error) {
	if name == "" {
		return "Folder: " + a.folderOf(r) + "\nTo pick another, send /projects.", nil
	}
	folder, err := a.findProject(ctx, r, name)
	if err != nil {
		return "", err
	}
	answer := "Folder: " + folder
	if sameFolder(folder, a.folderOf(r)) {
		r.Root = folder
		return answer, nil
	}
	i := slices.IndexFunc(r.Kept, func(t thread) bool { return t.Parked && t.Backend == a.backend.Name && sameFolder(t.Root, folder) })
	if i >= 0 {
		r.resumeKept(i)
		return fmt.Sprintf("%s\nBack in its conversation: %s. /new begins another.", answer, r.Admins), nil
	}
	if r.Admins.ID != "" || r.Admins.Summary != "" {
		r.switchTo(thread{Root: folder})
		answer += "\nA new conversation begins there. /resume goes back."
	}
	r.Root, r.Admins.Root = folder, ""
	return answer, nil
}

// resumeKept makes a kept thread the current one.
func (r *record) resumeKept(i int) {
	chosen := r.Kept[i]
	r.Kept = slices.Delete(r.Kept, i, i+1)
	chosen.Active = time.Time{}
	r.switchTo(chosen)
}

// switchTo makes next the admins' thread. The one that it replaces is kept, and stays
// its own folder's thread if that is another.
func (r *record) switchTo(next thread) {
	for i := range r.Kept {
		if sameFolder(r.Kept[i].Root, next.Root) {
			r.Kept[i].Parked = false
		}
	}
	r.Admins.Parked = !sameFolder(r.Admins.Root, next.Root)
	r.endThread(chat.Admin)
	next.Parked = false
	r.Admins, r.Root = next, next.Root
}

// RootAt returns a folder's full path, if the agent can work there.
func (b *Backend) RootAt(path string) (string, error) { return b.findRoot(path, "") }
