package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/agent"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/ops"
)

// anyWords lets a number be typed with its spaces and no quotes.
const anyWords = 10

func (a *app) access() *cobra.Command {
	show := func(ctx context.Context, _ []string) error {
		return a.report(a.client.Call(ctx, ops.ShowAccess, ops.None{}))
	}
	cmd := command("access", "Show or change who may do what", "access show", 0, 0, show)
	cmd.Args = noSuchCommand
	cmd.AddCommand(
		command("show", "Show who may do what, who was refused, and the account's groups", "access show", 0, 0, show),
		a.allow(), a.remove(),
	)
	return cmd
}

func (a *app) allow() *cobra.Command {
	var admin, trusted, read bool
	cmd := command("allow WHO", "Let a person or group write to Claude", `access allow "+1 555 555 0142" --admin`, 1, anyWords,
		func(ctx context.Context, args []string) error {
			who := ops.WhoArgs{Who: strings.Join(args, " "), Right: access.Write}
			switch {
			case admin:
				who.Right = access.Admin
			case trusted:
				who.Right = access.Trust
			case read:
				who.Right = access.Read
			}
			return a.report(a.client.Call(ctx, ops.Allow, who))
		})
	cmd.Flags().BoolVar(&admin, "admin", false, "also let them approve and use phone commands")
	cmd.Flags().BoolVar(&read, "read", false, "only let Claude read the chat")
	cmd.Flags().BoolVar(&trusted, "trusted", false, "also let Claude tell them anything that it can see, without your yes")
	exclude(cmd, "admin", "trusted", "read")
	exclude(cmd, "trusted", "read")
	return cmd
}

func (a *app) remove() *cobra.Command {
	var erase bool
	cmd := command("remove WHO", "Take away all of a person's or group's rights", "access remove +15555550142 --erase", 1, anyWords,
		func(ctx context.Context, args []string) error {
			who := strings.Join(args, " ")
			changed, err := a.client.Call(ctx, ops.Remove, ops.WhoArgs{Who: who})
			if erase && chat.NotFound.Is(err) {
				return a.eraseLeftovers(ctx, who, err)
			}
			if err != nil {
				return err
			}
			if !a.json {
				say(changed)
			}
			if changed.Hidden && !erase && !a.json && isTerminal(os.Stdin) {
				if erase, err = confirm(ctx, "Claude can no longer read the chat. Erase its stored messages, and any agent's notes and conversations, too?", false); !erase {
					return err
				}
			}
			var said ops.Text
			if erase && changed.ID != "*" {
				said, err = a.eraseChat(ctx, changed.ID)
			} else if changed.Hidden {
				said = "Claude can no longer read the chat. To erase its stored messages, run this again with --erase."
			}
			if a.json {
				return a.print(changed, err)
			} else if said == "" {
				return err
			}
			return a.print(said, err)
		})
	cmd.Flags().BoolVar(&erase, "erase", false, "also erase the chat's stored messages, and the agent's notes and conversations for it, without asking")
	return cmd
}

const agentErased = "The agent's notes and conversations for the chat are erased."

// eraseChat erases all that the archive and the agent keep of a chat.
func (a *app) eraseChat(ctx context.Context, id chat.JID) (ops.Text, error) {
	said, err := a.client.Call(ctx, ops.Erase, ops.WhoArgs{Who: string(id)})
	if err != nil {
		return "", err
	}
	_, earlier := a.node.EraseFromEarlierArchives(id)
	erased, err := agent.Erase(ctx, a.dir, string(id))
	if erased != "" {
		said += " " + agentErased
	}
	return said, cmp.Or(err, earlier)
}

// eraseLeftovers erases what the agent and earlier accounts keep of a chat that has neither
// rights nor messages now. If they keep nothing, the error is notFound.
func (a *app) eraseLeftovers(ctx context.Context, who string, notFound error) error {
	erased, err := agent.Erase(ctx, a.dir, who)
	said := agentErased
	if id, notID := chat.ParseJID(who); notID == nil && err == nil {
		var had bool
		if had, err = a.node.EraseFromEarlierArchives(id); had {
			erased, said = id, "All that was kept of the chat under an earlier account is erased."
		}
	}
	switch {
	case err != nil:
		return err
	case erased == "":
		return notFound
	case a.json:
		return a.print(ops.Changed{OK: true, ID: erased}, nil)
	}
	return a.print(ops.Text(said), nil)
}
