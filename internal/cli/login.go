package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"whatsapp-channel/channel"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/internal/oauth"
	"whatsapp-channel/internal/ops"
)

// readingCommands take --remote.
var readingCommands = []string{"status", "chats", "read", "search", "contacts", "members", "media", "export", "transcribe", "summarize", "suggest"}

func (a *app) login() *cobra.Command {
	return command("login URL", "Sign in to another computer, to read its chats with --remote", "login https://wa.example.com", 1, 1,
		func(ctx context.Context, args []string) error {
			issuer, err := oauth.Issuer(args[0])
			if err != nil {
				return err
			}
			err = channel.SignIn{
				Issuer: issuer, Codes: typed(),
				Show: func(page string) {
					fmt.Fprintf(os.Stderr, "Send /connect from an admin's phone. Type the code here, or into this page in a browser on this computer:\n\n%s\n\nCode: ", harmless(page))
				},
				Wrong: func() {
					fmt.Fprint(os.Stderr, "That code is wrong, used or over five minutes old. Check it, or send /connect again.\nCode: ")
				},
			}.Run(ctx, a.dir)
			return a.print(ops.Text("Signed in to "+issuer+". Try: whatsapp-channel chats --remote"), err)
		})
}

func (a *app) logout() *cobra.Command {
	return command("logout", "End that sign-in, and delete its tokens", "logout", 0, 0, func(ctx context.Context, _ []string) error {
		issuer, err := channel.Logout(ctx, a.dir)
		return a.print(ops.Text("Signed out of "+issuer+"."), err)
	})
}

func (a *app) addRemoteFlag(cmd *cobra.Command) {
	if slices.Contains(readingCommands, cmd.Name()) {
		cmd.Flags().BoolVar(&a.remote, "remote", false, "ask the computer that login signed in to")
	}
}

// lookUp runs a reading operation here, or with --remote at the other computer.
func (a *app) lookUp[A any, R ops.Result](ctx context.Context, op ops.Typed[A, R], args A) (R, error) {
	if a.remote {
		return channel.CallRemote[R](ctx, a.dir, Version, op.Op, args)
	}
	return a.client.Call(ctx, op, args)
}

func (a *app) getStatus(ctx context.Context) (fmt.Stringer, error) {
	if a.remote {
		return channel.CallRemote[ops.Text](ctx, a.dir, Version, ops.GetStatus.Op, ops.None{})
	}
	return a.client.Call(ctx, ops.GetStatus, ops.None{})
}

// download puts an attachment into this computer's inbox, from wherever it is.
func (a *app) download(ctx context.Context, args ops.MessageArgs) (ops.Downloaded, error) {
	if !a.remote {
		return a.client.Call(ctx, ops.Download, args)
	}
	file, err := channel.CallRemote[channel.File](ctx, a.dir, Version, ops.Download.Op, args)
	if err != nil {
		return ops.Downloaded{}, err
	}
	if err := os.MkdirAll(a.dir.Inbox(), 0o700); err != nil {
		return ops.Downloaded{}, err
	}
	path := filepath.Join(a.dir.Inbox(), media.RemoteName(file.Name))
	return ops.Downloaded{Path: path}, config.WriteFile(path, file.Data)
}
