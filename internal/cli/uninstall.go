package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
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
		otherDirs, changes, removeProgram := machine.OtherDirs(), machine.Uninstall(ctx), machine.RemoveCopy()
		if len(changes) == 0 {
			say("No other program's settings name this one.")
		}
		if err := c.offer(ctx, changes...); err != nil {
			return err
		}
		if file, ok := machine.Replaced(); ok {
			say("\nThe entries of the server that this one replaced are in", file)
		}
		for _, dir := range otherDirs {
			say(harmless("\nThe server used another state folder. For its data, run this again with --state-dir " + string(dir)))
		}
		if err := a.offerToDelete(ctx, machine, deleteData, c.asks()); err != nil {
			return err
		}
		if c.left == 0 && len(otherDirs) == 0 { // else it has to be run again
			if err := c.offer(ctx, removeProgram); err != nil {
				return err
			}
		}
		if machine.HasData() {
			sayf("\nThe link to WhatsApp and the data in %s are kept. %s", a.dir, howToDelete(machine))
		}
		return c.outcome()
	})
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "make the changes without asking; this deletes no data")
	cmd.Flags().BoolVar(&deleteData, "delete-data", false, "also unlink the account, and delete its keys, messages, files and settings")
	return cmd
}

func (a *app) offerToDelete(ctx context.Context, machine setup.Machine, agreed, asks bool) (err error) {
	if !machine.HasData() {
		sayf("\nThere is no data in %s.", a.dir)
		return nil
	}
	if !agreed && asks {
		question := fmt.Sprintf("\nAlso unlink the account and delete its keys, messages, files and settings in %s? That cannot be undone.", a.dir)
		agreed, err = confirm(ctx, question, false)
	}
	if !agreed {
		return err
	}
	return a.deleteData(ctx, machine)
}

// howToDelete names the program only if that is still there.
func howToDelete(machine setup.Machine) string {
	if _, err := os.Stat(machine.Program); err != nil {
		return "To be rid of them later, remove this device on the phone under Linked devices, and delete that data by hand."
	}
	return "To delete them too, run: " + machine.Typed("uninstall", "--delete-data")
}

func (a *app) deleteData(ctx context.Context, machine setup.Machine) error {
	switch status, err := a.client.CallIfHeld(ctx, ops.GetStatus, ops.None{}); {
	case err == nil:
		return chat.Unavailable.Errorf("no data was deleted, because process %d is using it. Close that session, and run this again", status.Holder)
	case !errors.Is(err, holder.ErrNobody):
		return chat.Unavailable.Errorf("no data was deleted, because it may be in use: %s", chat.AsError(err).Message)
	}
	done := "The account is unlinked, and its data is deleted."
	if waclient.ReadStatus(a.dir).Linked {
		if _, err := a.client.Call(ctx, ops.Unlink, ops.None{}); ctx.Err() != nil {
			return err
		} else if err != nil {
			done = "The data is deleted, but WhatsApp could not be told. On the phone, remove this device under Linked devices."
		}
	}
	if err := a.reopen(); err != nil { // which closes the databases
		return err
	}
	left, err := machine.DeleteData()
	if err != nil {
		return fmt.Errorf("some data is still there: %w", err)
	}
	say("\n" + done)
	if len(left) > 0 {
		say(harmless(fmt.Sprintf("%s stays, for what is not this program's: %s", a.dir, strings.Join(left, ", "))))
	}
	return nil
}

// reopen lets go of the state folder, and finds it again.
func (a *app) reopen() error {
	a.client.Close()
	a.node.Close(a.linger)
	return a.open()
}
