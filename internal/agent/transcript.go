package agent

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"whatsapp-channel/internal/config"
)

// A transcript is a back end's copy of a thread.
type transcript struct {
	ID      string `json:"id"`
	Backend string `json:"backend"`
	// Home is the back end's folder. A service may have another than the shell has.
	Home string `json:"home,omitempty"`
	// Desk is set once /desk has handed it over. It is then not ours to erase.
	Desk bool `json:"desk,omitempty"`
}

var homeVariables = map[string]string{claudeName: "CLAUDE_CONFIG_DIR", codexName: "CODEX_HOME"}

func homeOf(backend string) string {
	home, _ := os.UserHomeDir() // without one, no root is accepted
	return cmp.Or(os.Getenv(homeVariables[backend]), filepath.Join(home, "."+backend))
}

// threadID is the shape of both back ends' ids. Anything else could match other files.
var threadID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`) })

// threadFiles are the patterns of what each back end keeps under a thread's ID.
var threadFiles = map[string][]string{
	claudeName: {"projects/*/ID.jsonl", "projects/*/ID", "file-history/ID", "session-env/ID", "tasks/ID", "todos/ID-*", "debug/ID.txt"},
	codexName:  {"sessions/*/*/*/rollout-*-ID.jsonl*", "archived_sessions/rollout-*-ID.jsonl*", "shell_snapshots/ID.*"},
}

func eraseTranscripts(ctx context.Context, dir config.Dir, transcripts []transcript) error {
	transcripts = slices.DeleteFunc(slices.Clone(transcripts), func(t transcript) bool { return t.Desk || !threadID().MatchString(t.ID) })
	inCodex := map[string][]string{}
	for i := range transcripts {
		t := &transcripts[i]
		t.Home = cmp.Or(t.Home, homeOf(t.Backend))
		if t.Backend == codexName && exists(t.Home) {
			inCodex[t.Home] = append(inCodex[t.Home], t.ID)
		}
	}
	for home, ids := range inCodex {
		if err := deleteCodexThreads(ctx, dir, home, ids); err != nil {
			return err
		}
	}
	for _, t := range transcripts {
		for _, pattern := range threadFiles[t.Backend] {
			names, _ := fs.Glob(os.DirFS(t.Home), strings.Replace(pattern, "ID", t.ID, 1)) // the patterns are valid
			for _, name := range names {
				if err := os.RemoveAll(filepath.Join(t.Home, name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// deleteCodexThreads has Codex do it, since it also keeps threads in its databases.
func deleteCodexThreads(ctx context.Context, dir config.Dir, home string, ids []string) error {
	b, err := Find(ctx, dir, codexName)
	if err != nil && installed(codexName) { // agent.command has since been set to claude
		b, err = &Backend{Name: codexName, command: []string{codexName}, dir: dir}, nil
	}
	if err != nil {
		return err
	}
	p, err := b.launch(childSpec{}, []string{"app-server"}, []string{homeVariables[codexName] + "=" + home})
	if err != nil {
		return err
	}
	c := &codex{process: p}
	defer c.close()
	if err := c.initialize(ctx); err != nil {
		return err
	}
	for _, id := range ids {
		if err := c.call(ctx, "thread/delete", object{"threadId": id}, new(object)); err != nil && !isGone(err) {
			return err
		}
	}
	return nil
}

// isGone reports whether Codex's error says that it has no such thread.
func isGone(err error) bool {
	return strings.HasPrefix(err.Error(), "no rollout found") || strings.HasPrefix(err.Error(), "thread not found")
}
