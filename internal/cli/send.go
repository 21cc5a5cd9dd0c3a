package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/ops"
)

func (a *app) send() *cobra.Command {
	var files []string
	cmd := command("send CHAT TEXT", "Send a message, after an admin's yes where that is needed",
		`send me "The build is green" --file report.pdf`, 1, 2, func(ctx context.Context, args []string) error {
			to, err := a.client.Call(ctx, ops.Recipient, ops.WhoArgs{Who: args[0]})
			if err != nil {
				return err
			}
			var sent ops.Sent
			if to.MayWrite {
				sent, err = a.client.Call(ctx, ops.Reply, ops.ReplyArgs{ChatID: args[0], Text: optional(args, 1), Files: files})
			} else {
				fmt.Fprintln(os.Stderr, "A message to that chat needs a yes, so an admin is being asked on the phone.")
				sent, err = a.client.Call(ctx, ops.Draft, ops.DraftArgs{ChatID: args[0], Text: optional(args, 1), Files: files})
			}
			return a.print(sent, err)
		})
	cmd.Flags().StringArrayVar(&files, "file", nil, "attach this file; may be given again")
	return cmd
}
