package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/ops"
)

// hookTime is the most that a stuck holder, or stuck input, can delay a session.
const hookTime = time.Second

func (a *app) hook() *cobra.Command {
	cmd := command("hook", "Take one of Claude Code's hook events on standard input", "hook < event.json", 0, 0, nil)
	// A hook never fails: whatever goes wrong, the session goes on without it.
	cmd.PersistentPreRun = func(*cobra.Command, []string) {}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// The agent reports its own turns, and its child's resume would pass for another session's.
		if os.Getenv(holder.PassiveEnv) == "" && a.open() == nil {
			fmt.Print(a.passHook(cmd.Context()))
		}
		return nil
	}
	return cmd
}

func (a *app) passHook(ctx context.Context) ops.Text {
	ctx, cancel := context.WithTimeout(ctx, hookTime)
	defer cancel()
	answer := make(chan ops.Text, 1)
	go func() {
		var hook hub.Hook
		var output ops.Text
		err := json.NewDecoder(os.Stdin).Decode(&hook)
		if err == nil {
			output, err = holder.CallIfHeld(ctx, a.client, ops.Hook, hook)
		}
		if errors.Is(err, holder.ErrNobody) {
			hub.NoteUnheard(a.dir, hook)
		}
		answer <- output
	}()
	select {
	case output := <-answer:
		return output
	case <-ctx.Done():
		return ""
	}
}
