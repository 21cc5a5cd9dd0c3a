package agent

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// mostListed is how many projects or conversations a phone is shown.
	mostListed = 15
	// transcriptHead is how far a transcript is read for its first words.
	transcriptHead = 4 << 20
	// Codex lists its threads by the page.
	codexPage, mostCodexPages = 100, 10
)

// A deskConversation is one that the user has had with the back end at the computer.
type deskConversation struct {
	id, folder, firstWords string
	changed                time.Time
}

// deskConversations returns those that a chat may take up, latest first.
func (a *Agent) deskConversations(ctx context.Context, r *record) ([]deskConversation, error) {
	offered, err := a.threadsOfChats(r)
	if err != nil {
		return nil, err
	}
	var found []deskConversation
	if a.backend.Name == codexName {
		found, err = a.backend.codexConversations(ctx, offered)
	} else {
		found = claudeConversations(offered)
	}
	slices.SortStableFunc(found, func(a, b deskConversation) int { return b.changed.Compare(a.changed) })
	return found, err
}

// threadsOfChats has every thread that the agent has begun. The value is true for
// those that r's chat has handed to the desk, and no other may be offered to it.
func (a *Agent) threadsOfChats(r *record) (map[string]bool, error) {
	offered := map[string]bool{}
	top := a.backend.dir.Join(stateFolder)
	names, _ := fs.Glob(os.DirFS(top), "*/*/"+recordFile) // the pattern is valid
	for _, name := range names {
		other := &record{dir: filepath.Join(top, filepath.Dir(name))}
		if err := other.read(); err != nil {
			return nil, err
		}
		for _, t := range other.Transcripts {
			offered[t.ID] = t.Desk && other.dir == r.dir
		}
	}
	return offered, nil
}

// claudeConversations returns the latest few of each project.
func claudeConversations(offered map[string]bool) (found []deskConversation) {
	top := filepath.Join(homeOf(claudeName), "projects")
	projects, _ := os.ReadDir(top) // there is none before the first conversation
	for _, project := range projects {
		var candidates []deskConversation
		files, _ := os.ReadDir(filepath.Join(top, project.Name())) // what cannot be read cannot be resumed
		for _, file := range files {
			id, isTranscript := strings.CutSuffix(file.Name(), ".jsonl")
			handed, ours := offered[id]
			if info, err := file.Info(); err == nil && isTranscript && threadID().MatchString(id) && (handed || !ours) {
				candidates = append(candidates, deskConversation{id: id, changed: info.ModTime()})
			}
		}
		slices.SortFunc(candidates, func(a, b deskConversation) int { return b.changed.Compare(a.changed) })
		enough := len(found) + mostListed
		for _, c := range candidates {
			if len(found) == enough {
				break
			}
			headless := c.readHead(filepath.Join(top, project.Name(), c.id+".jsonl"))
			if c.folder != "" && (!headless || offered[c.id]) {
				found = append(found, c)
			}
		}
	}
	return found
}

// readHead takes the folder and the first words from Claude Code's transcript, if
// anything was said in it. It reports whether a script began the conversation.
func (c *deskConversation) readHead(path string) (headless bool) {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	for in := bufio.NewReader(io.LimitReader(file, transcriptHead)); ; {
		data, err := in.ReadBytes('\n')
		if err != nil {
			return headless
		}
		var line struct {
			Type, Cwd, Entrypoint string
			IsMeta, IsSidechain   bool
			Message               struct{ Content json.RawMessage }
		}
		if json.Unmarshal(data, &line) != nil || line.IsSidechain || line.Type != "user" && line.Type != "assistant" {
			continue
		}
		if line.Type == "user" && !line.IsMeta {
			c.firstWords = typedWords(line.Message.Content)
		}
		if c.firstWords != "" || line.Type == "assistant" {
			c.folder = line.Cwd
			return strings.HasPrefix(line.Entrypoint, "sdk")
		}
	}
}

// typedWords returns a message's text, unless that is in a tag of Claude Code's own.
func typedWords(content json.RawMessage) string {
	blocks := make([]struct{ Text string }, 1)
	if json.Unmarshal(content, &blocks[0].Text) != nil {
		_ = json.Unmarshal(content, &blocks) // anything else has no words
	}
	for _, block := range blocks {
		if block.Text != "" && !strings.HasPrefix(block.Text, "<") {
			return block.Text
		}
	}
	return ""
}

// codexConversations asks Codex, which leaves out those of scripts and subagents.
func (b *Backend) codexConversations(ctx context.Context, offered map[string]bool) (found []deskConversation, err error) {
	p, err := b.launch(childSpec{}, []string{"app-server"}, nil)
	if err != nil {
		return nil, err
	}
	c := &codex{process: p}
	defer c.close()
	if err := c.initialize(ctx); err != nil {
		return nil, err
	}
	params := object{"limit": codexPage, "sortKey": "updated_at"}
	for range mostCodexPages {
		var page struct {
			NextCursor string
			Data       []struct {
				ID, Cwd, Preview, Originator string
				UpdatedAt                    int64
			}
		}
		if err := c.call(ctx, "thread/list", params, &page); err != nil {
			return nil, err
		}
		for _, t := range page.Data {
			if handed, ours := offered[t.ID]; handed || !ours && t.Originator != "whatsapp-channel" {
				found = append(found, deskConversation{t.ID, t.Cwd, t.Preview, time.Unix(t.UpdatedAt, 0)})
			}
		}
		if page.NextCursor == "" {
			break
		}
		params["cursor"] = page.NextCursor
	}
	return found, nil
}
