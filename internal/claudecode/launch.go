package claudecode

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"whatsapp-channel/internal/proc"
)

// Claude Code has this channel on if it is started with ChannelFlag and Channel,
// which LaunchLine does.
const (
	ChannelFlag = "--dangerously-load-development-channels"
	Channel     = "server:whatsapp"
	LaunchLine  = "whatsapp-channel claude"
)

// ChannelSwitches are the variables that turn channels off: by keeping Claude Code
// from fetching its feature flags, or by choosing a provider that has none.
var ChannelSwitches = []string{
	"DISABLE_TELEMETRY", "DO_NOT_TRACK", "DISABLE_GROWTHBOOK", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY",
}

// IsOn reports whether such a variable's value turns it on.
func IsOn(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(strings.TrimSpace(value)))
}

// channelless are parts of the names of MCP clients that are known to drop pushes.
var channelless = []string{"codex", "cursor", "claude-ai", "visual studio", "vscode", "antigravity", "gemini", "windsurf"}

// A Launch is what an MCP server can tell of its client from how it was started. The
// protocol does not say whether the channel is on.
type Launch struct {
	Project     string
	Interactive bool
	Flagged     bool   // its command line turns this channel on
	ChannelOff  string // why the channel is off all the same
	Process     Process
}

// Launched looks at this process, as the stdio server of the named MCP client.
func Launched(client string) Launch {
	folder, _ := os.Getwd() // without one, only absolute paths can be sent
	l := launched(client, os.Getenv, folder, proc.Ancestors())
	if l.Flagged {
		l.Process.Logs = LogFolder()
	}
	return l
}

func launched(client string, env func(string) string, folder string, ancestors []proc.Process) Launch {
	if slices.ContainsFunc(channelless, func(name string) bool { return strings.Contains(strings.ToLower(client), name) }) {
		return Launch{Project: folder} // whatever Claude Code further up has left in the environment
	}
	l := Launch{Project: cmp.Or(env("CLAUDE_PROJECT_DIR"), folder), Process: Process{First: Conversation(env("CLAUDE_CODE_SESSION_ID"))}}
	var args []string
	for _, ancestor := range ancestors {
		l.Process.PIDs = append(l.Process.PIDs, ancestor.PID)
		if turnsChannelOn(ancestor.Args) || isClaude(ancestor.Args) { // one further up has merely run it
			args = ancestor.Args
			break
		}
	}
	l.Interactive = !strings.HasPrefix(env("CLAUDE_CODE_ENTRYPOINT"), "sdk") && !slices.Contains(args, "-p") && !slices.Contains(args, "--print")
	l.Flagged = l.Interactive && turnsChannelOn(args)
	if i := slices.IndexFunc(ChannelSwitches, func(name string) bool { return IsOn(env(name)) }); i >= 0 && l.Flagged {
		l.ChannelOff = ChannelSwitches[i] + " is set there, which turns channels off"
	}
	return l
}

// isClaude reports whether a command line is Claude Code's, run directly or by node.
func isClaude(args []string) bool {
	return slices.ContainsFunc(args[:min(len(args), 2)], func(arg string) bool {
		return strings.TrimSuffix(path.Base(strings.ReplaceAll(arg, `\`, "/")), ".exe") == "claude"
	})
}

// turnsChannelOn reports whether a command line names this server or plugin
// after one of the flags that load channels.
func turnsChannelOn(args []string) bool {
	listing := false
	for _, word := range strings.FieldsFunc(strings.Join(args, " "), func(r rune) bool { return strings.ContainsRune(" =,'\"", r) }) {
		if strings.HasPrefix(word, "-") {
			listing = word == ChannelFlag || word == "--channels"
		} else if kind, name, _ := strings.Cut(word, ":"); listing && (kind == "server" || kind == "plugin") && strings.HasPrefix(name, "whatsapp") {
			return true
		}
	}
	return false
}
