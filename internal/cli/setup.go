package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/setup"
	"whatsapp-channel/waclient"
)

const (
	stricter = `You are coming from another WhatsApp server. Its state folder and access.json are kept, but you scan once more.
What is stricter here:
  - An empty allowFrom is nobody, and an empty allowedGroups is no group.
  - Only admins approve. While access.json has no "admins", that is everyone in allowFrom.
  - Claude writes only to chats that may write to it. Anything else needs an admin's yes.
  - Files go only from the project, the temp folder and inbox/.
Afterwards, remove the old server's device on the phone, under Linked devices.`
)

// A wizard is one run of setup.
type wizard struct {
	*app
	changer
	machine setup.Machine
	past    setup.Past

	pairing      pairing
	answers      answers
	clients      []string
	whisperModel string
	printOnly    bool
}

func (a *app) setup() *cobra.Command {
	w := &wizard{app: a}
	cmd := command("setup", "Link an account and connect it to Claude Code", "setup\n"+
		"  whatsapp-channel setup --number second --admin +15555550101 --yes\n"+
		"  whatsapp-channel setup --client cursor --print", 0, 0, nil)
	cmd.Long = "Link an account, say who may write, and register the server and its hooks with Claude Code.\n\n" +
		"Each change to another program's file is shown first. It is safe to run again."
	flags := cmd.Flags()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w.answers.readGiven = flags.Changed("read-chats")
		return w.run(cmd.Context())
	}
	flags.StringVar(&w.answers.number, "number", "", "whose number is being linked: `own` or second")
	flags.StringSliceVar(&w.answers.admins, "admin", nil, "a `number` that may write and approve; a second number needs one")
	flags.StringSliceVar(&w.answers.guests, "allow", nil, "a `number` that may also write, as a guest")
	flags.BoolVar(&w.answers.read, "read-chats", false, "let Claude read the account's other chats")
	flags.StringVar(&w.whisperModel, "whisper-model", "", "transcribe voice notes with whisper.cpp and this model `file`")
	flags.StringSliceVar(&w.clients, "client", []string{setup.ClaudeCode}, "the `name` of a client to register with: "+strings.Join(setup.Clients(), ", "))
	flags.BoolVar(&w.printOnly, "print", false, "only print the client's entry")
	flags.BoolVarP(&w.yes, "yes", "y", false, "ask nothing: take the usual answers and make the changes")
	w.pairing.addFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions(setup.Clients(), cobra.ShellCompDirectiveNoFileComp)) // the flags exist
	_ = cmd.RegisterFlagCompletionFunc("number", cobra.FixedCompletions([]string{ownNumber, secondNumber}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (w *wizard) run(ctx context.Context) error {
	for _, name := range w.clients {
		if !slices.Contains(setup.Clients(), name) {
			return chat.Invalid.Errorf("--client is one of %s, not %q", strings.Join(setup.Clients(), ", "), name)
		}
	}
	if err := w.findMachine(ctx); err != nil {
		return err
	}
	if w.printOnly {
		return w.printEntries()
	}
	if w.past.Node && !w.past.Registered {
		fmt.Print(stricter, "\n\n")
	}
	err := w.link(ctx, w.pairing, w.decide)
	paired := err == nil
	if errors.Is(err, waclient.ErrLinked) {
		fmt.Printf("Already linked as %s.\n", waclient.ReadStatus(w.dir).Account)
		err = w.decide(ctx)
	}
	if err != nil {
		return err
	}
	if err := settle(w.machine); err != nil {
		return err
	}
	admins, err := w.settleRights()
	if err != nil {
		return err
	}
	if err := w.register(ctx); err != nil {
		return err
	}
	if err := w.offerUpdates(ctx); err != nil {
		return err
	}
	if paired || w.made > 0 || len(w.answers.admins) > 0 {
		w.greet(ctx, admins)
	}
	if err := w.offerAgent(ctx, paired || w.made > 0); err != nil {
		return err
	}
	if paired {
		w.showSync(ctx) // last, so that Ctrl-C is as safe as it says
	}
	return w.sendOff(admins)
}

// findMachine takes over the state folder of an earlier set-up, unless one is given.
func (w *wizard) findMachine(ctx context.Context) (err error) {
	if w.machine, err = setup.Here(w.dir); err != nil {
		return err
	}
	w.past = w.machine.Past()
	if w.stateDir != "" || os.Getenv("WHATSAPP_STATE_DIR") != "" || w.past.Dir == "" || w.past.Dir == w.dir {
		return nil
	}
	if w.past.FromProject { // anyone may have written that file, and the access.json that it leads to
		named := harmless("A project's .mcp.json names the state folder " + string(w.past.Dir))
		if !w.asks() {
			fmt.Fprintln(os.Stderr, named+". If it is yours, give it with --state-dir.")
			return nil
		}
		if yes, err := confirm(ctx, named+". Keep using it, and its access.json?", false); !yes {
			return err
		}
	}
	fmt.Fprintln(os.Stderr, harmless("Using the state folder of the server that Claude Code has now: "+string(w.past.Dir)))
	w.stateDir = string(w.past.Dir)
	if err := w.reopen(); err != nil {
		return err
	}
	return w.findMachine(ctx)
}

func (w *wizard) printEntries() error {
	if err := settle(w.machine); err != nil {
		return err
	}
	for _, name := range w.clients {
		file, entry := w.machine.Entry(name)
		fmt.Fprintln(os.Stderr, harmless("For "+file+":"))
		fmt.Println(entry)
	}
	return nil
}

// settle puts the program where entries will look for it.
func settle(m setup.Machine) error {
	copied, err := m.Settle()
	if err != nil {
		return fmt.Errorf("cannot copy this program to %s: %w", m.Program, err)
	}
	if copied {
		fmt.Fprintln(os.Stderr, "This program ran from a folder that may be cleared, so it is now also at", m.Program)
	}
	return nil
}

// decide settles all that has to be known before the phone sends its history.
func (w *wizard) decide(ctx context.Context) error {
	if w.whisperModel != "" {
		if err := w.machine.UseWhisper(w.whisperModel); err != nil {
			return err
		}
	}
	if err := w.decideRights(ctx); err != nil {
		return err
	}
	return w.offerWhisper(ctx)
}

func (w *wizard) offerWhisper(ctx context.Context) error {
	program, model := w.machine.FindWhisper()
	settings, broken := config.LoadSettings(w.dir)
	if program == "" || broken != nil || len(settings.Transcribe.Command) > 0 || settings.Transcribe.URL != "" {
		return nil
	}
	if !w.asks() {
		fmt.Println("whisper.cpp is installed. To have it transcribe voice notes, add: --whisper-model FILE")
		return nil
	}
	if model != "" {
		if yes, err := confirm(ctx, "whisper.cpp is installed. Transcribe voice notes on this computer, with "+harmless(model)+"?", true); !yes {
			return err
		}
		return w.machine.UseWhisper(model)
	}
	return askUntil(ctx, "whisper.cpp is installed. To transcribe voice notes with it, give the path of a model (Enter to skip):", func(model string) error {
		if model == "" {
			return nil
		}
		return w.machine.UseWhisper(model)
	})
}

func (w *wizard) register(ctx context.Context) error {
	for _, name := range w.clients {
		if err := w.offer(ctx, w.machine.Register(ctx, name)...); err != nil {
			return err
		}
	}
	if !slices.Contains(w.clients, setup.ClaudeCode) {
		return nil
	}
	return w.offer(ctx, w.machine.InstallHooks(), w.machine.AllowTools())
}

// policy returns the rights as they stand for the linked account.
func (w *wizard) policy() *access.Policy {
	gate := access.Open(w.dir)
	gate.SetAccount(waclient.ReadStatus(w.dir).Account)
	return gate.Policy()
}

func (w *wizard) sendOff(admins []chat.Address) error {
	if w.left > 0 {
		fmt.Println("\nSome steps above are left to do. After those:")
	}
	account := waclient.ReadStatus(w.dir).Account
	where := "to " + account.String()
	if slices.ContainsFunc(admins, account.Is) {
		where = `in your "Message yourself" chat`
		if w.policy().NeedsAddressing(account) {
			where = `"@claude hello" ` + where
		}
	}
	if slices.Contains(w.clients, setup.ClaudeCode) {
		fmt.Printf("\nIn a project's folder, start Claude Code with:\n\n  %s\n\nThen write %s on WhatsApp.\n", claudecode.LaunchLine, where)
		fmt.Printf("A sleeping computer cannot answer. To keep it awake, %s\n", w.machine.KeepAwake())
		if found := w.machine.OptOuts(); len(found) > 0 {
			fmt.Println("First unset what is known to turn channels off:", strings.Join(found, ", "))
		}
	} else {
		fmt.Printf("\nRestart the client, and write %s on WhatsApp. It takes no pushes, so ask it to call wait_for_messages.\n", where)
	}
	fmt.Println("If it stays silent, run:", w.machine.Typed("doctor"))
	return w.outcome()
}
