package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/waclient"
)

const (
	risk = "This is an unofficial WhatsApp client, and WhatsApp's terms do not allow it.\n" +
		"Accounts can be banned for using one, so a spare number is safer than your own."
	readQuestion = "May Claude read and search your other chats? The people in them still cannot give it orders. " +
		"Your phone sends their past messages only now, while you link."
	// loginTime covers the restart that follows a scan, on a slow network.
	loginTime = 90 * time.Second
	// lookPause is how often the link is asked how far it has come.
	lookPause = 25 * time.Millisecond
)

// pairing is the options of pair, which setup has too.
type pairing struct {
	phone  string
	noOpen bool
	// settlesReading is set if the user says, in this run, whether all chats may be read.
	settlesReading bool
}

func (p *pairing) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.phone, "phone", "", "also print a pairing code for this `number` (default $PAIR_NUMBER)")
	cmd.Flags().BoolVar(&p.noOpen, "no-open", false, "do not open qr.png in the image viewer")
}

func (a *app) pair() *cobra.Command {
	var p pairing
	cmd := command("pair", "Link a WhatsApp account", "pair --phone +15555550100", 0, 0, func(ctx context.Context, _ []string) error {
		p.settlesReading = isTerminal(os.Stdin)
		err := a.link(ctx, p, a.askAboutReading)
		if errors.Is(err, waclient.ErrLinked) {
			sayf("Already linked as %s. To link another account, first run: whatsapp-channel unlink", waclient.ReadStatus(a.dir).Account)
			return nil
		} else if err != nil {
			return err
		}
		a.showSync(ctx)
		say("If you have not connected Claude Code yet, run: whatsapp-channel setup\nThen start it with: " + claudecode.LaunchLine)
		return nil
	})
	p.addFlags(cmd)
	return cmd
}

func (a *app) askAboutReading(ctx context.Context) error {
	gate := access.Open(a.dir)
	policy := gate.Policy()
	now := policy.Summary()
	undecided := !policy.Exists() || now.ReadAll && relinks(waclient.ReadStatus(a.dir))
	if !undecided || !isTerminal(os.Stdin) || policy.Problem() != nil {
		return policy.Problem() // a broken file would let history pass unstored
	}
	read, err := confirm(ctx, readQuestion, now.ReadAll)
	if read == now.ReadAll || err != nil {
		return err
	}
	return gate.Edit(func(f *access.File) error { f.SetReadAll(read); return nil })
}

// link states the risk, runs before, pairs, and waits for the first login. It
// returns waclient.ErrLinked if there is nothing to do.
func (a *app) link(ctx context.Context, p pairing, before func(context.Context) error) (err error) {
	p.phone = cmp.Or(p.phone, os.Getenv("PAIR_NUMBER"))
	display := &qrDisplay{pairing: p, picture: a.dir.QR()}
	steps := waclient.Pairing{
		QR: func(code string, again bool) { display.show(ctx, code, again) },
		Code: func(code string) {
			sayf("Or choose \"Link with phone number instead\" and type the pairing code: %s", code)
		},
		Passkey: func(ctx context.Context, instructions string) (string, error) {
			display.stop()
			fmt.Println(instructions) // not wrapped: it has a line to copy
			return ask(ctx, "Paste it here:")
		},
		Warn: func(warning string) { sayf("Warning: %s\n", warning) },
		Confirm: func(ctx context.Context, code string) error {
			if yes, err := confirm(ctx, "Does the phone show "+code+"?", false); !yes {
				return cmp.Or(err, errors.New("the codes differ, so nothing was linked. Run pair again"))
			}
			return nil
		},
	}
	if p.phone != "" {
		if steps.Phone, err = chat.ParseJID(p.phone); err != nil {
			return err
		}
	}
	if err := a.dir.Create(); err != nil {
		return err
	}
	if err := a.checkUnlinked(ctx); err != nil {
		return err
	}
	say(risk + "\n")
	if err := before(ctx); err != nil {
		return err
	}
	if last := waclient.ReadStatus(a.dir); !p.settlesReading && relinks(last) && access.Open(a.dir).Policy().Summary().ReadAll {
		steps.Vet = func(number chat.JID) error {
			if number == last.Account.JID {
				return nil
			}
			return chat.Invalid.Errorf("nothing was linked: Claude may read all chats, which was decided for %s and not for %s. "+
				"To keep them private, run: whatsapp-channel setup --read-chats=false (or --read-chats to allow it)", last.Account, chat.AddressOf(number))
		}
	}
	_, err = waclient.Pair(ctx, a.dir, a.node.Log(), steps)
	display.stop()
	if _ = os.Remove(a.dir.QR()); err != nil { // there is none if it failed early
		return err
	}
	return a.awaitLogin(ctx)
}

// checkUnlinked returns waclient.ErrLinked if an account is linked and its files are
// sound, and the cause if they are not.
func (a *app) checkUnlinked(ctx context.Context) error {
	damaged := waclient.CheckRecord(a.dir) != nil
	if linked, err := waclient.Linked(ctx, a.dir); !linked || err != nil {
		return err
	}
	if damaged {
		say("link.json was damaged, and has been written again from the device's keys.")
	}
	if _, err := a.client.Call(ctx, ops.GetStatus, ops.None{}); err != nil {
		return err
	}
	return waclient.ErrLinked
}

// watchLink shows look the link's status until it has seen enough.
func (a *app) watchLink(ctx context.Context, look func(chat.LinkStatus) (enough bool)) error {
	for {
		if err := a.client.Connect(ctx); err != nil {
			return err
		}
		status, err := a.client.Call(ctx, ops.GetStatus, ops.None{})
		if err != nil || look(status.LinkStatus) {
			return err
		}
		select {
		case <-time.After(lookPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *app) awaitLogin(ctx context.Context) error {
	say("Scanned. Logging in…")
	bounded, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	var last chat.LinkStatus
	began := time.Now()
	err := a.watchLink(bounded, func(s chat.LinkStatus) bool {
		last = s
		// A running holder still shows its old trouble until it notices the new keys.
		return s.Ready || s.Cause != "" && time.Since(began) > 2*time.Second
	})
	if !last.Ready {
		return cmp.Or(ctx.Err(), chat.Unavailable.Errorf("the phone accepted the code, but the login has not succeeded (%s). %s",
			last.State.InWords(), cmp.Or(last.Advice, fmt.Sprint(err))))
	}
	sayf("Linked as %s.", last.Account)
	return nil
}

// showSync follows the first sync. Leaving early loses nothing.
func (a *app) showSync(ctx context.Context) {
	shown := -1
	err := a.watchLink(ctx, func(s chat.LinkStatus) bool {
		if s.State == chat.Syncing && s.SyncPercent != shown {
			if shown < 0 {
				say("The phone is sending its history. Ctrl-C is safe: the rest comes whenever this program next runs.")
			}
			shown = s.SyncPercent
			sayf("History: %d%%", shown)
		}
		return s.State == chat.Ready || s.Cause != ""
	})
	if err == nil && shown >= 0 {
		say("The history has arrived.")
	}
}

func (a *app) unlink() *cobra.Command {
	return command("unlink", "Log this device out, and keep the stored messages", "unlink", 0, 0, func(ctx context.Context, _ []string) error {
		return a.print(a.client.Call(ctx, ops.Unlink, ops.None{}))
	})
}
