package claudecode

import (
	"bufio"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// recentLogs covers the sessions of a few days.
const recentLogs = 20

// LogFolder returns where Claude Code keeps a log for each MCP server that it starts.
func LogFolder() string {
	cache, _ := os.UserCacheDir() // without one there are no logs
	if runtime.GOOS == "windows" {
		return filepath.Join(cache, "claude-cli-nodejs", "Cache")
	}
	return filepath.Join(cache, "claude-cli-nodejs")
}

// A ChannelLog is what one of those says of the channel. Claude Code shows it nowhere else.
type ChannelLog struct {
	Time         string       `json:"timestamp"`
	Folder       string       `json:"cwd"`
	Conversation Conversation `json:"sessionId"`
	Skipped      string       `json:"-"` // why, if it was
}

// ChannelLogs returns the recent ones, newest first.
func ChannelLogs(folder string) (found []ChannelLog) {
	names, _ := fs.Glob(os.DirFS(folder), "*/mcp-logs-*whatsapp/*.jsonl")
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(path.Base(b), path.Base(a)) }) // named by time
	for _, name := range names[:min(len(names), recentLogs)] {
		if log, ok := readChannelLog(filepath.Join(folder, name)); ok {
			found = append(found, log)
		}
	}
	return found
}

func readChannelLog(file string) (ChannelLog, bool) {
	f, err := os.Open(file)
	if err != nil {
		return ChannelLog{}, false
	}
	defer f.Close()
	for lines := bufio.NewScanner(f); lines.Scan(); {
		var line struct {
			ChannelLog
			Debug string `json:"debug"`
		}
		if json.Unmarshal(lines.Bytes(), &line) == nil && strings.HasPrefix(line.Debug, "Channel notifications ") {
			_, line.Skipped, _ = strings.Cut(line.Debug, "skipped: ")
			return line.ChannelLog, true
		}
	}
	return ChannelLog{}, false
}
