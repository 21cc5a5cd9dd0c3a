package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/setup"
)

func (a *app) doctor() *cobra.Command {
	return command("doctor", "Check each step from the phone to Claude, and print the fix", "doctor --json", 0, 0, func(ctx context.Context, _ []string) error {
		machine, err := setup.Here(a.dir)
		if err != nil {
			return err
		}
		status, err := a.client.Call(ctx, ops.GetStatus, ops.None{})
		report := machine.Examine(ctx, status, err)
		if err := a.report(report, ctx.Err()); err != nil || report.OK {
			return err
		}
		return errReported
	})
}
