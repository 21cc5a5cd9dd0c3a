package hub

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/proc"
)

// LaunchLine starts Claude Code with this channel on.
const LaunchLine = "claude --dangerously-load-development-channels server:whatsapp"

// OptOuts are the variables that keep Claude Code from fetching its feature
// flags, without which it refuses channels.
var OptOuts = []string{"DISABLE_TELEMETRY", "DO_NOT_TRACK", "DISABLE_GROWTHBOOK", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"}

// channelless are parts of the names of MCP clients that are known to drop pushes.
var channelless = []string{"codex", "cursor", "claude-ai", "visual studio", "vscode", "antigravity", "gemini", "windsurf"}

// Launched returns the profile of this process as the stdio server of the named
// MCP client. The protocol does not say whether the channel is on, so it goes by
// how the process was started.
func Launched(client string) Profile {
	folder, _ := os.Getwd() // without one, only absolute paths can be sent
	return launched(client, os.Getenv, folder, proc.Ancestors())
}

func launched(client string, env func(string) string, folder string, ancestors []proc.Process) Profile {
	p := Profile{Kind: Push, Project: folder}
	if slices.ContainsFunc(channelless, func(name string) bool { return strings.Contains(strings.ToLower(client), name) }) {
		p.Kind = Pull // whatever Claude Code further up has left in the environment
		return p
	}
	p.Project, p.Host = cmp.Or(env("CLAUDE_PROJECT_DIR"), folder), env("CLAUDE_CODE_SESSION_ID")
	p.Process.First = claudecode.Conversation(p.Host)
	// The nearest Claude Code decides: one further up has merely run it.
	nearest := slices.IndexFunc(ancestors, func(a proc.Process) bool { return turnsChannelOn(a.Args) || isClaude(a.Args) })
	var args []string
	if nearest >= 0 {
		args, ancestors = ancestors[nearest].Args, ancestors[:nearest+1]
	}
	for _, ancestor := range ancestors {
		p.Process.PIDs = append(p.Process.PIDs, ancestor.PID)
	}
	if strings.HasPrefix(env("CLAUDE_CODE_ENTRYPOINT"), "sdk") || slices.Contains(args, "-p") || slices.Contains(args, "--print") {
		p.Kind = Pull
		return p
	}
	p.Listening = turnsChannelOn(args)
	if i := slices.IndexFunc(OptOuts, func(name string) bool { return env(name) != "" }); i >= 0 {
		p.Doubt = OptOuts[i] + " is set there, which is known to turn channels off"
	}
	return p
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
			listing = word == "--dangerously-load-development-channels" || word == "--channels"
		} else if kind, name, _ := strings.Cut(word, ":"); listing && (kind == "server" || kind == "plugin") && strings.HasPrefix(name, "whatsapp") {
			return true
		}
	}
	return false
}
