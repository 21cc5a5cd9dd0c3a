package cli

import (
	"context"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"whatsapp-channel/channel"
	"whatsapp-channel/internal/agent"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/waclient"
)

func (a *app) serve() *cobra.Command {
	var address, agentName string
	options := channel.Options{Version: Version}
	cmd := command("serve", "Hold the link with no session open", "serve --agent claude", 0, 0, func(ctx context.Context, _ []string) error {
		if options.ReadOnly && address == "" {
			return chat.Invalid.Errorf("--read-only limits only what HTTP clients may do. Add --http ADDRESS, or leave it out")
		}
		var backend *agent.Backend
		if agentName != "" {
			var err error
			if backend, err = agent.Find(ctx, a.dir, agentName); err != nil {
				return err
			}
		}
		if err := a.client.Connect(ctx); err != nil {
			return err
		}
		work, ctx := errgroup.WithContext(a.untilUpgraded(ctx))
		if address != "" {
			token, err := channel.Token(a.dir)
			if err != nil {
				return err
			}
			listener, err := channel.Listen(address)
			if err != nil {
				return err
			}
			fmt.Printf("MCP is at http://%s/mcp. Its bearer token is in %s\n", listener.Addr(), a.dir.Join(channel.TokenFile))
			if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
				fmt.Println("Other machines can reach this address, and the traffic is not encrypted. An SSH tunnel is safer.")
			}
			work.Go(func() error { return channel.ServeHTTP(ctx, a.node, listener, token, options) })
		}
		if backend != nil {
			headless, err := agent.New(a.node, backend)
			if err != nil {
				return err
			}
			fmt.Printf("%s answers what no session takes, working in %s\n", backend.Name, headless.Root)
			work.Go(func() error { return headless.Run(ctx) })
		}
		if !waclient.ReadStatus(a.dir).Linked {
			fmt.Println("No account is linked yet. In another terminal, run: whatsapp-channel pair")
		}
		fmt.Println("Serving. Ctrl-C stops it.")
		a.client.Stay(ctx)
		return work.Wait()
	})
	cmd.Flags().StringVar(&agentName, "agent", "", "answer with this headless `agent`: claude or codex")
	cmd.Flags().StringVar(&address, "http", "", "also offer the tools over Streamable HTTP at this `address`")
	cmd.Flags().BoolVar(&options.ReadOnly, "read-only", false, "over HTTP, offer only the tools that send nothing")
	return cmd
}
