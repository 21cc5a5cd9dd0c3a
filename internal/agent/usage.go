package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"whatsapp-channel/internal/chat"
)

// usage does /usage, from the back end's own accounts.
func (l *lane) usage(ctx context.Context, r *record) (answer string, err error) {
	switch {
	case r.Admins.ID == "":
		return noThread, nil
	case l.backend.Name == codexName:
		return codexUsage(r.Admins.ID)
	}
	err = l.maintain(ctx, r, chat.Admin, func(ctx context.Context, c child) (err error) {
		answer, err = claudeUsage(ctx, c.(claude))
		return err
	})
	return plain(answer), err
}

// claudeUsage runs two of Claude Code's own commands, which take no turn of the model.
func claudeUsage(ctx context.Context, c claude) (string, error) {
	cost, err := c.turn(ctx, "/cost", false, unattended{})
	if err != nil {
		return "", err
	}
	breakdown, err := c.turn(ctx, "/context", false, unattended{})
	var lines []string
	for line := range strings.Lines(cost) {
		// Not the durations, nor the statistics of the prompt cache.
		if words := strings.Fields(line); len(words) > 0 && words[0] != "Total" && words[0] != "Prompt" || strings.Contains(line, "$") {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	filled := "Claude Code does not say"
	if found := regexp.MustCompile(`Tokens:\W*(.+)`).FindStringSubmatch(breakdown); found != nil {
		filled = strings.TrimSpace(found[1])
	}
	return strings.Join(append(lines, "Context used, in tokens: "+filled), "\n"), err
}

// codexCount is what Codex writes to a thread's transcript after each request.
type codexCount struct {
	Total  codexTokens `json:"total_token_usage"`
	Last   codexTokens `json:"last_token_usage"`
	Window int         `json:"model_context_window"`
}

type codexTokens struct {
	Input  int `json:"input_tokens"`
	Cached int `json:"cached_input_tokens"`
	Output int `json:"output_tokens"`
}

func codexUsage(thread string) (string, error) {
	home := os.DirFS(homeOf(codexName))
	names, _ := fs.Glob(home, "sessions/*/*/*/rollout-*-"+thread+".jsonl") // a bad pattern finds nothing
	if len(names) == 0 {
		return "", errors.New("codex has no readable transcript of this conversation. Try again after its next answer")
	}
	text, err := fs.ReadFile(home, names[0])
	var count codexCount
	for line := range bytes.Lines(text) {
		var entry struct{ Payload struct{ Info *codexCount } }
		if bytes.Contains(line, []byte(`"token_count"`)) && json.Unmarshal(line, &entry) == nil && entry.Payload.Info != nil {
			count = *entry.Payload.Info
		}
	}
	used := count.Last.Input + count.Last.Output
	filled := fmt.Sprint(used)
	if count.Window > 0 {
		filled += fmt.Sprintf(" / %d (%d%%)", count.Window, 100*used/count.Window)
	}
	return fmt.Sprintf("Cost: Codex does not say\nTokens: %d input, %d output, %d cache read\nContext used, in tokens: %s",
		count.Total.Input, count.Total.Output, count.Total.Cached, filled), err
}
