package cli

import (
	"os/exec"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/proc"
)

func (a *app) claude() *cobra.Command {
	cmd := command("claude [ARGS]", "Start Claude Code so that it gets your messages; ARGS go to it", "claude --continue", 0, 0, nil)
	cmd.Args, cmd.DisableFlagParsing = cobra.ArbitraryArgs, true
	cmd.PersistentPreRun = func(*cobra.Command, []string) {}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		program, err := exec.LookPath("claude")
		if err != nil {
			return chat.NotFound.Errorf("cannot find claude on the PATH. To install it, run: npm install -g @anthropic-ai/claude-code")
		}
		// With a space for the = the flag would take a prompt for a second channel.
		return proc.Become(program, append([]string{claudecode.ChannelFlag + "=" + claudecode.Channel}, args...))
	}
	return cmd
}
