// Package cli is the command line. Each command is a short adapter: it turns
// arguments into an operation and prints the result.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/proc"
	"whatsapp-channel/internal/upgrade"
)

// Version is stamped in by the release build.
var Version = upgrade.Version

// commandLinger is how long a command that has held the link stays, at its end,
// for what is still being sent.
const commandLinger = 2 * time.Second

// An app is one run of the program.
type app struct {
	stateDir string
	json     bool
	remote   bool
	linger   time.Duration

	// These are set before a command runs.
	dir    config.Dir
	node   *holder.Node
	client *holder.Client

	successor atomic.Pointer[string] // the upgraded program, which is to run the command again
}

// errReported fails a command that has already said all there is to say.
var errReported = errors.New("reported")

// Main runs a command line and returns the exit code.
func Main(args []string) int {
	// The signals stay caught to the end: Claude Code sends a second one 100 ms
	// after the first, and it must not cut the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	a := &app{linger: commandLinger}
	root := a.root()
	root.SetArgs(args)
	addBuiltIns(root)
	cmd, err := root.ExecuteContextC(ctx)
	if _, explained := errors.AsType[*chat.Error](err); a.node == nil && err != nil && !explained { // it never got as far as running
		err = chat.Invalid.Errorf("%v. See: %s --help", err, cmd.CommandPath())
	}
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil && !errors.Is(err, errReported) {
		a.printError(err, args)
	}
	if a.node != nil {
		if ctx.Err() != nil {
			a.linger = min(a.linger, sessionLinger)
		}
		a.client.Close()
		a.node.Close(a.linger)
	}
	if program := a.successor.Load(); program != nil && ctx.Err() == nil {
		if err = proc.Become(*program, args); err != nil {
			a.printError(err, args)
		}
	}
	if err != nil {
		return 1
	}
	return 0
}

func (a *app) root() *cobra.Command {
	var readOnly bool
	root := &cobra.Command{
		Use:   "whatsapp-channel",
		Short: "Drive Claude Code from WhatsApp",
		Long: "Drive Claude Code from WhatsApp.\n\nTo begin, run setup. " +
			"With no command, this is the MCP server that Claude Code starts.",
		Example:           "  whatsapp-channel setup\n  " + claudecode.LaunchLine,
		Version:           Version,
		SilenceUsage:      true,
		SilenceErrors:     true,
		Args:              noSuchCommand,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.open() },
		RunE: func(cmd *cobra.Command, _ []string) error {
			if isTerminal(os.Stdin) {
				return cmd.Help()
			}
			return a.serveStdio(cmd.Context(), readOnly)
		},
	}
	root.SetHelpFunc(wrappedHelp)
	root.SetFlagErrorFunc(explainFlag)
	root.Flags().BoolVar(&readOnly, "read-only", false, "offer only the tools that send nothing")
	root.PersistentFlags().StringVar(&a.stateDir, "state-dir", "", "the folder for keys, messages and settings (default $WHATSAPP_STATE_DIR, else ~/.claude/channels/whatsapp)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, for scripts")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Setting up", []*cobra.Command{a.setup(), a.claude(), a.pair(), a.access(), a.upgrade(), a.unlink(), a.uninstall()}},
		{"Checking", []*cobra.Command{a.doctor(), a.check(), a.status(), a.log(), a.path(), a.version()}},
		{"Messages", []*cobra.Command{a.chats(), a.read(), a.search(), a.contacts(), a.members(), a.media(), a.export(), a.send(), a.transcribe(), a.summarize(), a.suggest()}},
		{"From another computer", []*cobra.Command{a.login(), a.logout()}},
		{"Always on", []*cobra.Command{a.serve(), a.service(), a.hook()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			a.addRemoteFlag(cmd)
			root.AddCommand(cmd)
		}
	}
	return root
}

// open finds the state folder. Nothing in it is touched until it is needed.
func (a *app) open() (err error) {
	if a.dir, err = config.FindDir(a.stateDir); err != nil {
		return fmt.Errorf("cannot find the state folder: %w", err)
	}
	folder, _ := os.Getwd() // without one, only absolute paths can be sent
	a.node = holder.Open(a.dir, config.OpenLog(a.dir))
	a.client = a.node.Client(folder)
	return nil
}
