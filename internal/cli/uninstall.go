package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/setup"
	"whatsapp-channel/waclient"
)

func (a *app) uninstall() *cobra.Command {
	var c changer
	var deleteData bool
	cmd := command("uninstall", "Undo what setup and service did", "uninstall --yes --delete-data", 0, 0, func(ctx context.Context, _ []string) error {
		machine, err := setup.Here(a.dir)
		if err != nil {
			return err
		}
		past, changes := machine.Past(), machine.Uninstall(ctx)
		if len(changes) == 0 {
			fmt.Println("No other program's settings name this one.")
		}
		if err := c.offer(ctx, changes...); err != nil {
			return err
		}
		if file, ok := machine.Replaced(); ok {
			fmt.Println("\nThe entries of the server that this one replaced are in", file)
		}
		if past.Registered && past.Dir != "" && past.Dir != a.dir {
			fmt.Println(harmless("\nThe server used another state folder. For its data, run this again with --state-dir " + string(past.Dir)))
		}
		if !machine.HasData() {
			fmt.Printf("\nThere is no data in %s.\n", a.dir)
			return c.outcome()
		}
		if fmt.Println(); !deleteData && c.asks() {
			question := fmt.Sprintf("Also unlink the account and delete its keys, messages, files and settings in %s? That cannot be undone.", a.dir)
			if deleteData, err = confirm(ctx, question, false); err != nil {
				return err
			}
		}
		if !deleteData {
			fmt.Printf("The link and the data in %s are kept. To delete them too, run uninstall with --delete-data.\n", a.dir)
		} else if err := a.deleteData(ctx, machine); err != nil {
			return err
		}
		return c.outcome()
	})
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "make the changes without asking; this deletes no data")
	cmd.Flags().BoolVar(&deleteData, "delete-data", false, "also unlink the account, and delete its keys, messages, files and settings")
	return cmd
}

func (a *app) deleteData(ctx context.Context, machine setup.Machine) error {
	if status, err := holder.CallIfHeld(ctx, a.client, ops.GetStatus, ops.None{}); err == nil {
		return chat.Unavailable.Errorf("no data was deleted, because process %d is using it. Close that session, and run this again", status.Holder)
	}
	if waclient.ReadStatus(a.dir).Linked {
		if _, err := holder.Call(ctx, a.client, ops.Unlink, ops.None{}); ctx.Err() != nil {
			return err
		} else if err != nil {
			fmt.Println("WhatsApp could not be told. On the phone, remove this device under Linked devices.")
		}
	}
	if err := a.reopen(); err != nil { // which closes the databases
		return err
	}
	left, err := machine.DeleteData()
	if err != nil {
		return fmt.Errorf("some data is still there: %w", err)
	}
	fmt.Println("The account is unlinked, and its data is deleted.")
	if len(left) > 0 {
		fmt.Println(harmless(fmt.Sprintf("%s stays, for what is not this program's: %s", a.dir, strings.Join(left, ", "))))
	}
	return nil
}

// reopen lets go of the state folder, and finds it again.
func (a *app) reopen() error {
	a.client.Close()
	a.node.Close(a.linger)
	return a.open()
}
