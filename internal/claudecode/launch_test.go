package claudecode

import (
	"os"
	"strings"
	"testing"

	"whatsapp-channel/internal/proc"
)

func TestLaunched(t *testing.T) {
	const flag = "--dangerously-load-development-channels"
	flagged := []string{"claude", flag, "server:whatsapp"}
	for name, c := range map[string]struct {
		client, entrypoint string
		ancestors          [][]string
		interactive        bool
		listening          bool
	}{
		"the flag":           {"claude-code", "cli", [][]string{{"sh", "-c", "whatsapp-channel"}, flagged}, true, true},
		"a plugin in a list": {"claude-code", "cli", [][]string{{"node", "/bin/claude", "--channels=plugin:a@b,plugin:whatsapp@b"}}, true, true},
		"another channel":    {"claude-code", "cli", [][]string{{"claude", flag, "server:irc", "--add-dir", "server:whatsapp"}}, true, false},
		"run by a listener":  {"claude-code", "cli", [][]string{{"claude"}, {"bash"}, flagged}, true, false},
		"print":              {"claude-code", "cli", [][]string{append([]string{"claude", "-p"}, flagged[1:]...)}, false, false},
		"the SDK":            {"claude-code", "sdk-ts", [][]string{flagged}, false, false},
		"Codex under Claude": {"codex-mcp-client", "cli", [][]string{{"codex"}, flagged}, false, false},
		"unseen ancestors":   {"claude-code", "cli", nil, true, false},
	} {
		env := map[string]string{"CLAUDE_CODE_ENTRYPOINT": c.entrypoint}
		var ancestors []proc.Process
		for _, args := range c.ancestors {
			ancestors = append(ancestors, proc.Process{Args: args})
		}
		p := launched(c.client, func(key string) string { return env[key] }, os.TempDir(), ancestors)
		if p.Interactive != c.interactive || p.Flagged != c.listening {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestAVariableTurnsTheChannelOffOnlyIfItIsOn(t *testing.T) {
	flagged := []proc.Process{{Args: []string{"claude", ChannelFlag + "=" + Channel}}}
	for setting, off := range map[string]bool{"DO_NOT_TRACK=1": true, "DO_NOT_TRACK=0": false, "CLAUDE_CODE_USE_FOUNDRY=true": true, "OTHER=1": false} {
		name, value, _ := strings.Cut(setting, "=")
		l := launched("claude-code", func(key string) string { return map[string]string{name: value}[key] }, "/shop", flagged)
		if strings.Contains(l.ChannelOff, name) != off {
			t.Errorf("%s gives %+v", setting, l)
		}
	}
}
