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
	"whatsapp-channel/internal/grant"
	"whatsapp-channel/internal/oauth"
	"whatsapp-channel/waclient"
)

func (a *app) serve() *cobra.Command {
	var address, publicURL, agentName string
	options := channel.Options{Version: Version}
	cmd := command("serve", "Stay connected to WhatsApp with no session open", "serve --agent claude", 0, 0, func(ctx context.Context, _ []string) error {
		if options.ReadOnly && address == "" {
			return chat.Invalid.Errorf("--read-only limits only what HTTP clients may do. Add --http ADDRESS, or leave it out")
		}
		issuer, err := issuerOf(publicURL, address)
		if err != nil {
			return err
		}
		var backend *agent.Backend
		if agentName != "" {
			if backend, err = agent.Find(ctx, a.dir, agentName); err != nil {
				return err
			}
		}
		if err := a.client.Connect(ctx); err != nil {
			return err
		}
		work, ctx := errgroup.WithContext(a.untilUpgraded(ctx))
		if address != "" {
			serve, err := a.openHTTP(address, issuer, options)
			if err != nil {
				return err
			}
			work.Go(func() error { return serve(ctx) })
		}
		if backend != nil {
			headless, err := agent.New(a.node, backend)
			if err != nil {
				return err
			}
			fmt.Printf("%s answers when no session can, working in %s\n", backend.Name, headless.Root)
			work.Go(func() error { return headless.Run(ctx) })
		}
		if !waclient.ReadStatus(a.dir).Linked {
			fmt.Println("No account is linked yet. In another terminal, run: whatsapp-channel pair")
		}
		fmt.Println("Serving. Ctrl-C stops it.")
		a.client.Stay(ctx)
		return work.Wait()
	})
	cmd.Flags().StringVar(&agentName, "agent", "", "answer with this always-on `agent`: claude or codex")
	cmd.Flags().StringVar(&address, "http", "", "also offer the tools over Streamable HTTP at this `address`")
	cmd.Flags().StringVar(&publicURL, "public-url", "", "sign HTTP clients in with OAuth, behind your tunnel at this `URL`")
	cmd.Flags().BoolVar(&options.ReadOnly, "read-only", false, "over HTTP, offer only the tools that send nothing")
	return cmd
}

// issuerOf checks --public-url. It returns "" if there is none.
func issuerOf(publicURL, address string) (string, error) {
	switch {
	case publicURL == "":
		return "", nil
	case address == "":
		return "", chat.Invalid.Errorf("--public-url needs a port for your tunnel to lead to. Add --http 127.0.0.1:7870")
	}
	return oauth.Issuer(publicURL)
}

// openHTTP opens the port, says how to use it, and returns what serves it: with OAuth if
// there is an issuer, and otherwise with the static token.
func (a *app) openHTTP(address, issuer string, options channel.Options) (serve func(context.Context) error, err error) {
	listener, err := channel.Listen(address)
	if err != nil {
		return nil, err
	}
	if issuer != "" {
		if err := grant.In(a.dir).Announce(issuer + oauth.ToolsPath); err != nil {
			return nil, err
		}
		fmt.Printf("The connector's address is %s%s. Lead your tunnel to http://%s\n", issuer, oauth.ToolsPath, listener.Addr())
		fmt.Println("To sign a client in, send /connect from an admin's phone. The static token is off.")
		serve = func(ctx context.Context) error { return channel.ServePublic(ctx, a.node, listener, issuer, options) }
	} else {
		token, err := channel.Token(a.dir)
		if err != nil {
			return nil, err
		}
		fmt.Printf("MCP is at http://%s/mcp. Its bearer token is in %s\n", listener.Addr(), a.dir.Join(channel.TokenFile))
		serve = func(ctx context.Context) error { return channel.ServeHTTP(ctx, a.node, listener, token, options) }
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		fmt.Println("Other machines can reach this address, and the traffic is not encrypted. An SSH tunnel is safer.")
	}
	return serve, nil
}
