package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/waclient"
)

const (
	ownNumber    = "own"
	secondNumber = "second"

	numberQuestion = `Which number are you linking?
  1. My own. I write to Claude in the "Message yourself" chat, which may not ring. A ban would hit my own account.
  2. A second number, for Claude alone. I write to it from my own, and it rings like any chat.
Choose [1]:`
	adminQuestion = "Your own number, with + and its country code. It may write to Claude, and approve what Claude does:"
	guestQuestion = "Who else may write to Claude? They will be guests: they cannot approve anything, and you approve each answer to them.\n" +
		"Type numbers such as +15555550102, with commas between, or Enter for nobody:"
)

// answers is what setup's flags and questions say about access.json.
type answers struct {
	number          string
	admins, guests  []string
	read, readGiven bool
}

// decideRights writes access.json. What the file already says is not asked again.
func (w *wizard) decideRights(ctx context.Context) error {
	gate, a := access.Open(w.dir), &w.answers
	link := waclient.ReadStatus(w.dir)
	if link.Linked {
		gate.SetAccount(link.Account)
	}
	now := gate.Policy().Summary()
	if now.Problem != "" {
		return chat.Invalid.Errorf("correct this, and run setup again: %s", now.Problem)
	}
	if !slices.Contains([]string{"", ownNumber, secondNumber}, a.number) {
		return chat.Invalid.Errorf("--number is own or second, not %q", a.number)
	}
	if w.asks() {
		if err := w.interview(ctx, now, link); err != nil {
			return err
		}
	}
	admins, badAdmin := people(a.admins)
	guests, badGuest := people(a.guests)
	if err := cmp.Or(badAdmin, badGuest); err != nil {
		return err
	}
	if a.number == secondNumber && len(admins)+len(now.Admins) == 0 {
		return chat.Invalid.Errorf("a second number needs an admin, or nobody could write to it. Add your own number: --admin NUMBER")
	}
	if now.Exists && a.number == "" && len(admins)+len(guests) == 0 && !a.readGiven {
		return nil
	}
	return gate.Edit(func(f *access.File) (err error) {
		if a.number != "" {
			f.SetSelfChat(a.number == ownNumber)
		}
		if a.readGiven {
			f.SetReadAll(a.read)
		}
		for _, j := range admins {
			err = cmp.Or(err, f.Allow(j, access.Admin))
		}
		for _, j := range guests {
			err = cmp.Or(err, f.Allow(j, access.Write))
		}
		return err
	})
}

// interview asks for the answers that neither a flag nor the file has given.
func (w *wizard) interview(ctx context.Context, now access.Summary, link chat.LinkStatus) (err error) {
	a := &w.answers
	first := !now.Exists || !w.past.Registered && len(now.AllowFrom)+len(now.Admins) == 0
	if a.number == "" && (first || !now.SelfChat && len(now.Admins)+len(a.admins) == 0) {
		err = askUntil(ctx, numberQuestion, func(answer string) error {
			a.number = map[string]string{"": ownNumber, "1": ownNumber, ownNumber: ownNumber, "2": secondNumber, secondNumber: secondNumber}[answer]
			if a.number == "" {
				return errors.New("type 1 or 2")
			}
			return nil
		})
	}
	if err == nil && a.number == secondNumber && len(a.admins)+len(now.Admins) == 0 {
		a.admins, err = askForPeople(ctx, adminQuestion, 1)
	}
	if err == nil && first && len(a.guests) == 0 {
		a.guests, err = askForPeople(ctx, guestQuestion, 0)
	}
	if err == nil && !link.Linked && !a.readGiven && (!now.ReadAll || relinks(link)) {
		a.read, err = confirm(ctx, "\n"+readQuestion, now.ReadAll && a.number == "")
		a.readGiven = a.read != now.ReadAll
	}
	return err
}

// relinks reports whether a scan is to come after an earlier one. It may be of another
// account, whose owner has not agreed that all chats may be read.
func relinks(link chat.LinkStatus) bool { return !link.Linked && !link.Account.IsZero() }

func askForPeople(ctx context.Context, question string, least int) (numbers []string, _ error) {
	err := askUntil(ctx, "\n"+question, func(answer string) error {
		if numbers = strings.FieldsFunc(answer, func(r rune) bool { return r == ',' }); len(numbers) < least {
			return errors.New("without a number, nobody could write to Claude")
		}
		_, err := people(numbers)
		return err
	})
	return numbers, err
}

// people wants no doubt about a country code, since setup would greet a stranger.
func people(numbers []string) ([]chat.JID, error) {
	var jids []chat.JID
	for _, number := range numbers {
		j, err := chat.ParseJID(number)
		if err != nil {
			return nil, err
		}
		if j.IsGroup() {
			return nil, chat.Invalid.Errorf("%s is a group. After setup, run: whatsapp-channel access allow GROUP", j)
		}
		if err := chat.CheckCountryCode(number); err != nil {
			return nil, err
		}
		jids = append(jids, j)
	}
	return jids, nil
}

// settleRights shows the rights now that the account is known, and returns the
// admins' chats.
func (w *wizard) settleRights() ([]chat.Address, error) {
	gate, account := access.Open(w.dir), waclient.ReadStatus(w.dir).Account
	gate.SetAccount(account)
	// Someone who names an admin and then scans with that very phone has linked
	// their own number after all.
	admins, _ := people(w.answers.admins) // they have been through it once
	if !gate.Policy().Personal() && slices.Contains(admins, account.JID) {
		sayf("%s is the admin's own number, not a second one, so its \"Message yourself\" chat is now on.", account)
		if err := gate.Edit(func(f *access.File) error { f.SetSelfChat(true); return nil }); err != nil {
			return nil, err
		}
	}
	policy := gate.Policy()
	rights := policy.Summary()
	say("\nWho may do what:\n" + rights.InWords())
	say("  To change this, see:", w.machine.Typed("access", "--help"))
	for _, tip := range policy.Tips() {
		say("  " + tip)
	}
	for _, warning := range rights.Warnings {
		say("  Warning:", harmless(warning))
	}
	if len(policy.Admins()) == 0 {
		w.left++ // a warning has said how to name one
	}
	return policy.Admins(), nil
}
