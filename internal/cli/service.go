package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"whatsapp-channel/channel"
	"whatsapp-channel/internal/agent"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/setup"
	"whatsapp-channel/waclient"
)

func (a *app) service() *cobra.Command {
	cmd := command("service", "Keep serve running, with systemd or launchd", "service install --agent claude", 0, 0, nil)
	cmd.Args, cmd.RunE = noSuchCommand, showHelp
	verb := func(name, short string, do func(context.Context, setup.Machine, setup.Supervisor) error) *cobra.Command {
		return command(name, short, "service "+name, 0, 0, func(ctx context.Context, _ []string) error {
			machine, err := setup.Here(a.dir)
			if err != nil {
				return err
			}
			s, err := machine.Service()
			if err != nil {
				return err
			}
			return do(ctx, machine, s)
		})
	}
	action := func(name, short, done string, do func(setup.Supervisor, context.Context) error) *cobra.Command {
		return verb(name, short, func(ctx context.Context, _ setup.Machine, s setup.Supervisor) error {
			return a.print(ops.Text(done), do(s, ctx))
		})
	}
	cmd.AddCommand(
		a.installService(),
		action("start", "Start the service", "Started.", setup.Supervisor.Start),
		action("stop", "Stop the service until the next start or login", "Stopped.", setup.Supervisor.Stop),
		action("restart", "Restart the service, as after an upgrade", "Restarted.", setup.Supervisor.Restart),
		verb("status", "Say whether the service runs, and fail if not", func(ctx context.Context, _ setup.Machine, s setup.Supervisor) error {
			state := serviceState{File: s.File()}
			state.State, state.Running = s.State(ctx)
			if err := a.print(state, nil); err != nil || state.Running {
				return err
			}
			return errReported
		}),
		verb("logs", "Show the end of what the service printed", func(ctx context.Context, _ setup.Machine, s setup.Supervisor) error {
			text, err := s.Logs(ctx)
			return a.print(ops.Text(cmp.Or(text, "It has printed nothing.")), err)
		}),
		verb("uninstall", "Stop the service and remove it", func(ctx context.Context, m setup.Machine, _ setup.Supervisor) error {
			return a.print(ops.Text("The service is removed."), m.RemoveService().Apply(ctx))
		}),
	)
	return cmd
}

type serviceState struct {
	Running bool   `json:"running"`
	State   string `json:"state"`
	File    string `json:"file"`
}

func (s serviceState) String() string { return fmt.Sprintf("Service: %s (%s)", s.State, s.File) }

func (a *app) installService() *cobra.Command {
	var agentName, address, publicURL string
	cmd := command("install", "Run serve in this folder, now and at every login", "service install --agent claude", 0, 0, func(ctx context.Context, _ []string) error {
		machine, err := setup.Here(a.dir)
		if err != nil {
			return err
		}
		s, err := machine.Supervisor()
		if err != nil {
			return err
		}
		root, err := a.checkServe(ctx, agentName, address, publicURL)
		if err != nil {
			return err
		}
		folder, err := os.Getwd()
		if err := cmp.Or(err, settle(ctx, machine)); err != nil {
			return err
		}
		var flags []string
		for _, flag := range [][]string{{"--agent", agentName}, {"--http", address}, {"--public-url", publicURL}} {
			if flag[1] != "" {
				flags = append(flags, flag...)
			}
		}
		if err := machine.InstallService(ctx, s, folder, flags...); err != nil {
			return err
		}
		said := fmt.Sprintf("Installed %s and started it.\n%s", s.File(), s.Advice())
		if root != "" {
			said += "\nThe agent begins in " + root + ". To change that, set agent.root in " + a.dir.Config()
		}
		if agentName == "" {
			said += "\nIt stays connected to WhatsApp and sends reminders. To have it answer too, install it again with --agent claude or --agent codex."
		} else if os.Getenv("ANTHROPIC_API_KEY")+os.Getenv("OPENAI_API_KEY") != "" {
			said += "\nIt does not get this shell's API keys, so " + agentName + " needs a login or a key of its own."
		}
		if !waclient.ReadStatus(a.dir).Linked {
			said += "\nNo account is linked yet. Run: " + machine.Typed("setup")
		}
		return a.print(ops.Text(said), nil)
	})
	cmd.Flags().StringVar(&agentName, "agent", "", "answer with this `agent`, claude or codex, when no session can")
	cmd.Flags().StringVar(&address, "http", "", "also offer the tools over Streamable HTTP at this `address`")
	cmd.Flags().StringVar(&publicURL, "public-url", "", "sign HTTP clients in with OAuth, behind your tunnel at this `URL`")
	return cmd
}

// checkServe finds now what would make the service fail at each start. It returns
// the agent's first folder, if there is an agent.
func (a *app) checkServe(ctx context.Context, agentName, address, publicURL string) (root string, err error) {
	_, err = issuerOf(publicURL, address)
	if err == nil && address != "" {
		_, err = channel.Address(address)
	}
	if err != nil || agentName == "" {
		return "", err
	}
	backend, err := agent.Find(ctx, a.dir, agentName)
	if err != nil {
		return "", err
	}
	return backend.Root()
}
