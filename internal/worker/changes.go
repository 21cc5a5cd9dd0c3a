package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/relay"
)

const (
	gitTime = 30 * time.Second
	// listedFiles is as many as are worth scrolling through on a phone.
	listedFiles = 30
)

// Changes are what has not been committed in a project, new files included.
type Changes struct {
	Files []string // each with its counts
	Patch string
	IsCut bool
}

// ReadChanges masks secrets as prompts do, and leaves out the state folder.
func ReadChanges(ctx context.Context, folder string, state config.Dir) (c Changes, _ error) {
	ctx, cancel := context.WithTimeout(ctx, gitTime)
	defer cancel()
	g, err := openGit(ctx, folder)
	if err != nil {
		return c, err
	}
	paths := []string{"--", "."}
	if name, inside := nameWithin(folder, string(state)); inside {
		paths = append(paths, ":(exclude,literal)"+name)
	}
	untracked, err := g.list(ctx, append([]string{"ls-files", "--others", "--exclude-standard", "-z"}, paths...)...)
	if err != nil {
		return c, err
	}
	diff, err := g.diff(ctx)
	if err != nil {
		return c, err
	}
	counts, err := g.list(ctx, slices.Concat(diff, []string{"--numstat", "-z"}, paths)...)
	if err != nil {
		return c, err
	}
	for _, entry := range counts {
		fields := strings.SplitN(entry, "\t", 3)
		c.add(fields[2], strings.Replace("+"+fields[0]+" −"+fields[1], "+- −-", "binary", 1))
	}
	patch, err := g.run(ctx, slices.Concat(diff, []string{"--patch"}, paths)...)
	if c.IsCut = errors.Is(err, errTooLong); err != nil && !c.IsCut {
		return c, err
	}
	whole := bytes.NewBufferString(patch)
	for _, name := range untracked {
		c.addNew(whole, folder, name)
	}
	c.Patch = maskPatch(whole.String())
	return c, nil
}

func nameWithin(folder, path string) (name string, inside bool) {
	folder, _ = filepath.EvalSymlinks(folder) // what does not exist holds nothing
	path, _ = filepath.EvalSymlinks(path)
	name, err := filepath.Rel(folder, path)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

func (c *Changes) add(name, counts string) {
	c.Files = append(c.Files, relay.Inline(name, 100)+"  "+counts)
}

// addNew lists a file that git does not track, and adds it to the patch if it is text.
func (c *Changes) addNew(patch *bytes.Buffer, folder, name string) {
	path := filepath.Join(folder, name)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		c.add(name, "new")
		return
	}
	if info.Size() > int64(longestPatch-patch.Len()) {
		c.IsCut = true
		c.add(name, "new")
		return
	}
	content, err := os.ReadFile(path)
	if err != nil || len(content) == 0 || bytes.IndexByte(content, 0) >= 0 {
		c.add(name, "new")
		return
	}
	lines := strings.Split(strings.TrimSuffix(string(content), "\n"), "\n")
	c.add(name, fmt.Sprintf("new, +%d", len(lines)))
	fmt.Fprintf(patch, "--- /dev/null\n+++ b/%s\n@@ -0,0 +1,%d @@\n+%s\n", relay.Inline(name, 0), len(lines), strings.Join(lines, "\n+"))
}

// maskPatch masks the lines as they stand in their files, without the mark before each.
func maskPatch(patch string) string {
	lines := strings.Split(patch, "\n")
	marks := make([]string, len(lines))
	for i, line := range lines {
		if strings.IndexAny(line, "+- ") == 0 {
			marks[i], lines[i] = line[:1], line[1:]
		}
	}
	for i, line := range strings.Split(relay.Mask(strings.Join(lines, "\n")), "\n") { // a mask spans no line break
		lines[i] = marks[i] + line
	}
	return strings.Join(lines, "\n")
}

// Summary lists the files for a phone.
func (c Changes) Summary(project string) string {
	if len(c.Files) == 0 {
		return project + " has no uncommitted changes."
	}
	text := "Uncommitted changes in " + project + ":\n```\n" + strings.Join(c.Files[:min(len(c.Files), listedFiles)], "\n") + "\n```"
	if more := len(c.Files) - listedFiles; more > 0 {
		text += fmt.Sprintf("\nFiles not listed: %d.", more)
	}
	if c.IsCut {
		text += fmt.Sprintf("\n⚠️ The attached file leaves out what does not fit in %d MB.", longestPatch>>20)
	}
	return text
}
