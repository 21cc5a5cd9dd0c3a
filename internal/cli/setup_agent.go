package cli

import (
	"cmp"
	"context"
	"os"

	"whatsapp-channel/internal/agent"
)

// offerAgent installs the always-on agent as a service, if someone at the terminal
// says so. It spends tokens and outlives the terminal, so --yes is not enough.
// A run that has changed nothing asks nothing.
func (w *wizard) offerAgent(ctx context.Context, changed bool) error {
	if _, missing := w.machine.Service(); missing == nil || !changed {
		return nil
	}
	backend, missing := agent.Locate(w.dir, "")
	if missing != nil {
		return ctx.Err() // there is nothing to offer
	}
	w.agent = backend.Name
	if !w.asks() {
		return nil
	}
	question := "\nKeep an always-on agent running, so that " + backend.Name + " answers with no terminal open?"
	if yes, err := confirm(ctx, question, false); !yes {
		return err
	}
	if err := backend.Check(ctx); err != nil {
		w.left++
		indented("Not done: " + err.Error())
		return ctx.Err()
	}
	question = "Which project's folder does it begin in?"
	root, unfit := backend.Root()
	if unfit == nil {
		question += " [" + harmless(root) + "]"
	}
	usual := root
	err := askUntil(ctx, question, func(answer string) (err error) {
		root, err = backend.RootAt(cmp.Or(answer, usual, "."))
		return err
	})
	if err != nil {
		return err
	}
	if err := w.machine.SetAgentRoot(root); err != nil {
		return err
	}
	supervisor, err := w.machine.Supervisor()
	if err == nil {
		err = w.machine.InstallService(ctx, supervisor, root, "--agent", backend.Name)
	}
	if err != nil {
		w.left++
		indented("Not done: "+err.Error(), "The agent's command is: "+w.machine.Typed("serve", "--agent", backend.Name))
		return nil
	}
	say(harmless("The agent runs in "+root+", and starts at every login."), supervisor.Advice())
	if os.Getenv("ANTHROPIC_API_KEY")+os.Getenv("OPENAI_API_KEY") != "" {
		say("It does not get this shell's API keys, so " + backend.Name + " needs a login or a key of its own.")
	}
	return nil
}
