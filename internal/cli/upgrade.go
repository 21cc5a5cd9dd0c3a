package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/setup"
	"whatsapp-channel/internal/upgrade"
)

// upgradeWatch is how soon serve notices an upgrade. It is short, so that a turn
// has little time to begin in between.
const upgradeWatch = 500 * time.Millisecond

type upgradeResult struct {
	Was       string `json:"was"`
	Latest    string `json:"latest"`
	Upgraded  bool   `json:"upgraded"`
	Restarted bool   `json:"serviceRestarted"`
}

func (r upgradeResult) String() string {
	switch {
	case r.Restarted:
		return fmt.Sprintf("Upgraded from %s to %s, and restarted the service. Restart any open sessions.", r.Was, r.Latest)
	case r.Upgraded:
		return fmt.Sprintf("Upgraded from %s to %s. Restart any open sessions, and serve if it runs.", r.Was, r.Latest)
	case upgrade.IsNewer(r.Latest, r.Was):
		return fmt.Sprintf("%s is out, and you have %s. To install it, run: whatsapp-channel upgrade", r.Latest, r.Was)
	case r.Latest != r.Was:
		return fmt.Sprintf("The release on offer is %s, which is no newer than your %s. Nothing has changed.", r.Latest, r.Was)
	}
	return r.Was + " is the latest release."
}

func (a *app) upgrade() *cobra.Command {
	var onlyCheck bool
	cmd := command("upgrade", "Replace this program with the latest release", "upgrade", 0, 0, func(ctx context.Context, _ []string) error {
		return a.print(a.runUpgrade(ctx, onlyCheck))
	})
	cmd.Flags().BoolVar(&onlyCheck, "check", false, "only say whether there is a newer one")
	return cmd
}

func (a *app) runUpgrade(ctx context.Context, onlyCheck bool) (r upgradeResult, err error) {
	source, err := upgrade.Stamped()
	if err != nil {
		return r, err
	}
	machine, err := setup.Here(a.dir)
	if err != nil {
		return r, err
	}
	program := machine.Installed()
	if r.Was, err = upgrade.VersionOf(ctx, program); err != nil {
		return r, err
	}
	release, err := source.Latest(ctx)
	r.Latest = release.Version
	if err != nil || onlyCheck || !upgrade.IsNewer(r.Latest, r.Was) {
		return r, err
	}
	download, err := release.Download(ctx, program)
	if err != nil {
		return r, err
	}
	defer download.Discard()
	if err := download.Install(ctx); err != nil {
		return r, err
	}
	r.Upgraded = true
	if r.Restarted, err = machine.RestartIfRunning(ctx); err != nil {
		return r, chat.Unavailable.Errorf("%s is installed, but the service was not restarted: %v. Run: %s", r.Latest, err, machine.Typed("service", "restart"))
	}
	return r, nil
}

// untilUpgraded returns a context that also ends when an admin's yes has installed a
// release, whichever process held the link. Main then runs the command again.
func (a *app) untilUpgraded(ctx context.Context) context.Context {
	_, unstamped := upgrade.Stamped()
	program, err := os.Executable()
	if unstamped != nil || err != nil {
		return ctx
	}
	before := upgrade.ReadRecord(a.dir).Installed
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		for backoff.Sleep(ctx, upgradeWatch) {
			if installed := upgrade.ReadRecord(a.dir).Installed; installed != before && upgrade.IsNewer(installed, Version) {
				fmt.Printf("%s is installed. Restarting.\n", installed)
				a.successor.Store(&program)
				return
			}
		}
	}()
	return ctx
}

// offerUpdates asks once whether to look for releases. Without a yes, nothing is contacted.
func (w *wizard) offerUpdates(ctx context.Context) error {
	source, unstamped := upgrade.Stamped()
	settings, broken := config.LoadSettings(w.dir)
	if unstamped != nil || broken != nil || settings.Updates != nil {
		return nil
	}
	if !w.asks() {
		fmt.Println(`WhatsApp refuses old clients. To be asked on the phone about each release, put "updates": true in config.json.`)
		return nil
	}
	yes, err := confirm(ctx, "WhatsApp refuses old clients. Look for a release at "+source.Host()+" once a day, and ask on the phone before installing it?", true)
	if err != nil {
		return err
	}
	return w.machine.SetUpdates(yes)
}
