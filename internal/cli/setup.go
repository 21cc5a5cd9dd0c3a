package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/setup"
	"whatsapp-channel/waclient"
)

const (
	stricter = `You are coming from another WhatsApp server. Its state folder and access.json are kept, but you scan once more.
What is stricter here:
  - An empty allowFrom is nobody, and an empty allowedGroups is no group.
  - Only admins approve. While access.json has no "admins", that is everyone in allowFrom.
  - Claude writes only to admins and to chats that you trust. Anything else needs an admin's yes.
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
	agent        string // the one that is installed, once that is known
}

func (a *app) setup() *cobra.Command {
	w := &wizard{app: a}
	cmd := command("setup", "Link an account and connect it to Claude Code", "setup\n"+
		"  whatsapp-channel setup --number second --admin +15555550101 --yes\n"+
		"  whatsapp-channel setup --client cursor --print", 0, 0, nil)
	cmd.Long = "Link an account, say who may write to Claude, and register the server and its hooks with Claude Code.\n\n" +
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
		return w.printEntries(ctx)
	}
	if w.past.Node && !w.past.Registered {
		say(stricter + "\n")
	}
	w.pairing.settlesReading = w.asks() || w.answers.readGiven
	err := w.link(ctx, w.pairing, w.decide)
	paired := err == nil
	if errors.Is(err, waclient.ErrLinked) {
		sayf("Already linked as %s.", waclient.ReadStatus(w.dir).Account)
		err = w.decide(ctx)
	}
	if err != nil {
		return err
	}
	if err := settle(ctx, w.machine); err != nil {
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

func (w *wizard) printEntries(ctx context.Context) error {
	if !w.machine.IsInstalled() { // or the entry would lead nowhere
		if err := settle(ctx, w.machine); err != nil {
			return err
		}
	}
	for _, name := range w.clients {
		file, entry := w.machine.Entry(name)
		fmt.Fprintln(os.Stderr, harmless("For "+file+":"))
		fmt.Println(entry)
	}
	return nil
}

// settle puts the program where entries will look for it.
func settle(ctx context.Context, m setup.Machine) error {
	copied, err := m.Settle(ctx)
	if err != nil {
		return fmt.Errorf("cannot copy this program to %s: %w", m.Program, err)
	}
	if copied {
		fmt.Fprintln(os.Stderr, "This program is now installed as", m.Program)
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

func (w *wizard) lacksSpeech() bool {
	settings, broken := config.LoadSettings(w.dir)
	return broken == nil && len(settings.Transcribe.Command) == 0 && settings.Transcribe.URL == ""
}

func (w *wizard) offerWhisper(ctx context.Context) error {
	program, model := w.machine.FindWhisper()
	if program == "" || !w.lacksSpeech() || !w.asks() {
		return nil
	}
	if model != "" {
		if yes, err := confirm(ctx, "\nwhisper.cpp is installed. Transcribe voice notes on this computer, with "+harmless(model)+"?", true); !yes {
			return err
		}
		return w.machine.UseWhisper(model)
	}
	return askUntil(ctx, "\nwhisper.cpp is installed. To transcribe voice notes with it, give the path of a model (Enter to skip):", func(model string) error {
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

// sendOff ends with the three things to do next, below whatever else is worth knowing.
func (w *wizard) sendOff(admins []chat.Address) error {
	say("\nGood to know:")
	for _, note := range w.notes() {
		say("  - " + harmless(note))
	}
	account := waclient.ReadStatus(w.dir).Account
	write := "write to " + account.String()
	if slices.ContainsFunc(admins, account.Is) {
		write = `write in your "Message yourself" chat`
		if w.policy().NeedsAddressing(account) {
			write = `write "@claude hello" in your "Message yourself" chat`
		}
	}
	start := "Restart the client, and ask it to call wait_for_messages."
	if slices.Contains(w.clients, setup.ClaudeCode) {
		start = "In a project, run: " + w.machine.LaunchLine()
	}
	if w.left > 0 {
		say("\nSome steps above are left to do. After those:")
	} else {
		say("\nNext:")
	}
	sayf("  1. %s\n  2. On WhatsApp, %s.\n  3. If nothing comes, run: %s", start, write, w.machine.Typed("doctor"))
	return w.outcome()
}

func (w *wizard) notes() (notes []string) {
	if !w.machine.IsOnPath() {
		notes = append(notes, "To run this program as just whatsapp-channel, put "+filepath.Dir(w.machine.Program)+" at the start of your PATH.")
	}
	if w.policy().Personal() {
		notes = append(notes, `Your "Message yourself" chat may not ring when Claude writes.`)
	}
	if w.lacksSpeech() {
		notes = append(notes, "Claude cannot hear voice notes yet. With whisper.cpp installed, run: "+w.machine.Typed("setup", "--whisper-model", "FILE"))
	}
	if _, missing := w.machine.Service(); missing != nil {
		notes = append(notes, "For an always-on agent, which answers with no terminal open, go to a project's folder and run: "+
			w.machine.Typed("service", "install", "--agent", cmp.Or(w.agent, "claude")))
	}
	notes = append(notes, "A sleeping computer cannot answer. To keep it awake, run: "+w.machine.KeepAwake())
	if !slices.Contains(w.clients, setup.ClaudeCode) {
		return notes
	}
	if found := w.machine.OptOuts(); len(found) > 0 {
		notes = append(notes, "Claude Code gets no messages until you unset "+strings.Join(found, ", ")+".")
	}
	return append(notes, "Claude Code will ask about loading a development channel. That is this program, so accept.")
}
