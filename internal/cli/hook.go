package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/ops"
)

// hookTime is the most that a stuck holder can delay a session.
const hookTime = time.Second

func (a *app) hook() *cobra.Command {
	cmd := command("hook", "Take one of Claude Code's hook events on standard input", "hook < event.json", 0, 0, nil)
	// A hook never fails: whatever goes wrong, the session goes on without it.
	cmd.PersistentPreRun = func(*cobra.Command, []string) {}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var hook claudecode.Hook
		if json.NewDecoder(os.Stdin).Decode(&hook) == nil && a.open() == nil {
			hook.PID, _ = strconv.Atoi(os.Getenv("CLAUDE_PID"))
			fmt.Print(a.answerHook(cmd.Context(), hook))
		}
		return nil
	}
	return cmd
}

func (a *app) answerHook(ctx context.Context, hook claudecode.Hook) string {
	guest, ask, err := claudecode.Guard(a.dir, hook)
	if err != nil {
		a.node.Log().Error("cannot note a guest's words", "err", err)
	}
	// The agent reports its own turns.
	if os.Getenv(holder.PassiveEnv) == "" {
		ctx, cancel := context.WithTimeout(ctx, hookTime)
		defer cancel()
		output, err := holder.CallIfHeld(ctx, a.client, ops.Hook, hub.Hook(hook))
		if errors.Is(err, holder.ErrNobody) {
			hub.NoteUnheard(a.dir, hub.Hook(hook))
		}
		if output != "" {
			return string(output)
		}
	}
	if ask {
		return string(config.Encode(claudecode.Ask(guest.Reason())))
	}
	return ""
}
