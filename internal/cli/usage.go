package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// command makes a command that takes from least to most arguments. Its example
// is what follows the program's name.
func command(use, short, example string, least, most int, run func(context.Context, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: "  whatsapp-channel " + example,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) < least:
				return fmt.Errorf("an argument is missing from: %s", use)
			case len(args) > most && most > 0:
				return fmt.Errorf("%q is one argument too many for: %s. Put quotes round one that has spaces", args[most], use)
			case len(args) > most:
				return fmt.Errorf("%s takes no arguments", cmd.Name())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
	}
}

// optional returns the nth argument, if there is one.
func optional(args []string, n int) string {
	if n < len(args) {
		return args[n]
	}
	return ""
}

func wrappedHelp(cmd *cobra.Command, _ []string) {
	say(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short) + "\n\n" + cmd.UsageString()))
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// noSuchCommand checks the arguments of a command that takes only other commands.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2 // two swapped letters
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("there is no command %q, but there is %s", args[0], strings.Join(slices.Sorted(slices.Values(near)), " and "))
	}
	return fmt.Errorf("there is no command %q", args[0])
}

// exclude makes a command refuse one flag together with any of some others.
func exclude(cmd *cobra.Command, flag string, others ...string) {
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, _ []string) error {
		if i := slices.IndexFunc(others, cmd.Flags().Changed); i >= 0 && cmd.Flags().Changed(flag) {
			return fmt.Errorf("give --%s or --%s, not both", flag, others[i])
		}
		return nil
	})
}

// explainFlag replaces an error that would name a function of Go's, or take a
// message for a row of flags.
func explainFlag(_ *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("there is no flag -%.40s. If that is text, put -- before it", unknown.GetSpecifiedShortnames())
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if want := map[string]string{"int": "a whole number", "bool": "true or false"}[bad.GetFlag().Value.Type()]; want != "" {
			return fmt.Errorf("--%s is %s, not %q", bad.GetFlag().Name, want, bad.GetValue())
		}
	}
	return err
}

// addBuiltIns adds cobra's own commands, which by themselves would take a
// mistyped word for success.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args, cmd.RunE, cmd.Example = noSuchCommand, showHelp, "  source <(whatsapp-channel completion bash)"
		case "help":
			cmd.Example = "  whatsapp-channel help access allow"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args) // what it cannot find is left in rest
				return noSuchCommand(topic, rest)
			}
		}
	}
}
