package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/agent"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/ops"
)

func (a *app) summarize() *cobra.Command {
	return a.promptCommand(ops.Summarize, "summarize CHAT", "Have the agent summarise a chat", `summarize "Book club"`, 1)
}

func (a *app) suggest() *cobra.Command {
	return a.promptCommand(ops.Suggest, "suggest CHAT [HINT]", "Have the agent suggest a reply, and send nothing", `suggest Ada "say no, kindly"`, 2)
}

// A reading is what a model made of a chat.
type reading struct {
	Chat string `json:"chat"`
	Text string `json:"text"`
}

func (r reading) String() string { return r.Text }

// promptCommand makes a command that gives a chat to a model with no tools.
func (a *app) promptCommand(prompt ops.Prompt, use, short, example string, most int) *cobra.Command {
	var name string
	cmd := command(use, short, example, 1, most, func(ctx context.Context, args []string) error {
		page, err := a.lookUp(ctx, ops.Fetch, ops.FetchArgs{ChatID: args[0], Limit: prompt.Messages})
		if err != nil {
			return err
		}
		if len(page.Messages) == 0 {
			return chat.NotFound.Errorf("nothing of %s is stored, so there is nothing to read", page.Chat)
		}
		backend, err := agent.Find(ctx, a.dir, name)
		if err != nil {
			return err
		}
		text, err := backend.Ask(ctx, prompt.Text(page, optional(args, 1)))
		return a.print(reading{page.Chat, text}, err)
	})
	cmd.Flags().StringVar(&name, "agent", "", "the `agent` to ask: claude or codex (default: the one that is set up or installed)")
	return cmd
}
