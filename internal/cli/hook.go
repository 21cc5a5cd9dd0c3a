package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/ops"
)

// hookTime is the most that a stuck holder can delay a session.
const hookTime = time.Second

func (a *app) hook() *cobra.Command {
	cmd := command("hook", "Take a hook's event on standard input; Claude Code runs this", "hook < event.json", 0, 0, nil)
	// A hook never fails: whatever goes wrong, the session goes on without it.
	cmd.PersistentPreRun = func(*cobra.Command, []string) {}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if hook, err := claudecode.ReadHook(os.Stdin, os.Getenv("CLAUDE_PID")); err == nil && a.open() == nil {
			a.answerHook(cmd.Context(), hook)
		}
		return nil
	}
	return cmd
}

// answerHook decides from the notes in the state folder alone, and only then tells
// the holder. So a denial that the holder hears of has been delivered.
func (a *app) answerHook(ctx context.Context, hook claudecode.Hook) {
	guest, ask, err := claudecode.Guard(a.dir, hook)
	if err != nil {
		a.node.Log().Error("cannot note a guest's words", "err", err)
	}
	hook.Denied = claudecode.MustStop(a.dir, hook)
	if hook.Denied {
		fmt.Print(claudecode.StopOutput)
	} else if ask {
		fmt.Print(string(config.Encode(claudecode.Ask(guest.Reason()))))
	}
	if os.Getenv(holder.TurnEnv) != "" {
		return // the agent reports its own turns
	}
	brief, cancel := context.WithTimeout(ctx, hookTime)
	defer cancel()
	useID, err := a.client.CallIfHeld(brief, ops.Hook, hook)
	isSlow := errors.Is(err, context.DeadlineExceeded) // it still stores what it has been given
	switch {
	case hook.Event == "PermissionRequest" && (err == nil || isSlow):
		hook.UseID = string(useID)
		a.awaitDecision(ctx, hook)
	case err != nil && !isSlow:
		claudecode.NoteUnheard(a.dir, hook)
	}
}

// awaitDecision prints the phone's answer, if one comes. The terminal's dialog is
// open meanwhile, and is all that is left if anything fails.
func (a *app) awaitDecision(ctx context.Context, hook claudecode.Hook) {
	a.node.Passive = true // Claude Code ends a hook without warning
	decision, err := a.client.Call(ctx, ops.PermitHook, hook)
	switch {
	case decision.Behavior != "":
		fmt.Print(string(config.Encode(claudecode.Decide(decision))))
	case err != nil && ctx.Err() == nil:
		a.node.Log().Warn("a permission request was not relayed", "tool", hook.Tool, "err", err)
	}
}
