package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/check"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/ops"
)

// stepTime lets someone find the phone, and the chat.
const stepTime = 90 * time.Second

func (a *app) check() *cobra.Command {
	o := check.Options{Version: Version, Guide: os.Stdout}
	cmd := command("check [NUMBER]", "Try the connection with a real phone, step by step", "check", 0, 1, func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			number, err := chat.ParseJID(args[0])
			if err != nil {
				return err
			}
			o.Admin = chat.AddressOf(number)
		}
		if o.Wait <= 0 {
			return chat.Invalid.Errorf("--wait must be a time such as 90s")
		}
		if a.json {
			o.Guide = os.Stderr
		}
		env, err := a.holdAlone(ctx)
		if err != nil {
			return err
		}
		o.Skip = typed()
		report, err := check.Run(ctx, env, o)
		if report.Steps == nil {
			return err
		}
		return errors.Join(err, a.showReport(report, o))
	})
	cmd.Long = "Try the connection with a real phone, in about five minutes. It needs no Claude.\n\n" +
		"It writes to the first admin, or to the admin with this NUMBER, and judges\n" +
		"each step by what comes back. Its report is fit to paste in a bug report."
	cmd.Flags().DurationVar(&o.Wait, "wait", stepTime, "how long each step waits for its answer")
	return cmd
}

// holdAlone takes the link, or says how to free it.
func (a *app) holdAlone(ctx context.Context) (ops.Env, error) {
	status, err := a.client.Call(ctx, ops.GetStatus, ops.None{})
	if err != nil {
		return ops.Env{}, err
	}
	if !status.Linked {
		return ops.Env{}, chat.ErrNotLinked
	}
	env, err := a.node.Hold()
	if errors.Is(err, holder.ErrHeld) {
		err = chat.Unavailable.Errorf("another process is connected to WhatsApp, and the check needs the connection.\n" +
			"Close the sessions that \"whatsapp-channel status\" lists, and stop serve\n" +
			"(for the service: whatsapp-channel service stop). Then run this again.")
	}
	return env, err
}

func (a *app) showReport(report check.Report, o check.Options) error {
	fmt.Fprintln(o.Guide)
	if err := a.print(report, nil); err != nil {
		return err
	}
	path := a.dir.Join("check-report.txt")
	if err := config.WriteFile(path, []byte(report.String()+"\n")); err != nil {
		return err
	}
	fmt.Fprintf(o.Guide, "This report has no numbers, names or text, so it can go in a bug report:\n  %s\n", path)
	if !report.OK {
		return errReported
	}
	return nil
}
