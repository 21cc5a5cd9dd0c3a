package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/ops"
)

func (a *app) status() *cobra.Command {
	return command("status", "Show the connection, the sessions and what is waiting", "status --json", 0, 0, func(ctx context.Context, _ []string) error {
		status, err := a.getStatus(ctx)
		if local, ok := status.(ops.Status); ok && !a.json {
			status = ops.Text(local.InWords())
		}
		return a.report(status, err)
	})
}

func (a *app) log() *cobra.Command {
	var last int
	cmd := command("log", "Show the log, with every send and every refusal", "log --lines 200", 0, 0, func(context.Context, []string) error {
		lines, err := config.ReadLog(a.dir)
		if err != nil {
			return err
		}
		if last > 0 {
			lines = lines[max(0, len(lines)-last):]
		}
		if a.json {
			return writeJSON(os.Stdout, append([]string{}, lines...))
		}
		if len(lines) == 0 {
			lines = []string{"The log is empty."}
		}
		return a.print(ops.Text(strings.Join(lines, "\n")), nil)
	})
	cmd.Flags().IntVarP(&last, "lines", "n", 100, "how many of the last lines; 0 is all")
	return cmd
}

func (a *app) path() *cobra.Command {
	return command("path", "Print the path of the state folder", "path", 0, 0, func(context.Context, []string) error {
		return a.print(ops.Text(a.dir), nil)
	})
}

func (a *app) version() *cobra.Command {
	return command("version", "Print the version", "version", 0, 0, func(context.Context, []string) error {
		if a.json {
			return writeJSON(os.Stdout, map[string]string{"version": Version})
		}
		_, err := fmt.Println("whatsapp-channel", Version)
		return err
	})
}
