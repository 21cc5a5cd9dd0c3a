package cli

import (
	"context"
	"os"
	"time"

	"whatsapp-channel/channel"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/proc"
)

// sessionLinger fits within the half second after which Claude Code kills a server.
const sessionLinger = 50 * time.Millisecond

func (a *app) serveStdio(ctx context.Context, readOnly bool) error {
	out, err := claimStdout()
	if err != nil {
		return err
	}
	a.linger, a.node.Turn = sessionLinger, os.Getenv(holder.TurnEnv)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() { // something else may hold our input open after the client has died
		if proc.WaitParent(ctx) == nil {
			stop()
		}
	}()
	return channel.ServeStdio(ctx, a.node, os.Stdin, out, channel.Options{Version: Version, ReadOnly: readOnly})
}
