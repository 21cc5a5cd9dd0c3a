package cli

import (
	"context"
	"slices"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/ops"
)

const (
	// greetingTime is how long setup waits for a greeting to go and arrive. It stays queued after that.
	greetingTime = 30 * time.Second
	groupInstead = `Open WhatsApp on the phone, and look in your "Message yourself" chat. ` +
		`If the greeting is missing or cannot be read, WhatsApp does not carry this program's messages to that chat. ` +
		`Use a group instead: make one with only you in it, and send /listen there once Claude Code runs.`
)

// greet shows the admins which chat is Claude's, and shows us that messages reach their phones.
func (w *wizard) greet(ctx context.Context, admins []chat.Address) {
	ctx, cancel := context.WithTimeout(ctx, greetingTime)
	defer cancel()
	policy := w.policy()
	say()
	var greeted []chat.Address
	var ids []string
	for _, admin := range admins {
		sent, err := w.client.Call(ctx, ops.Reply, ops.ReplyArgs{ChatID: string(admin.JID), Text: greeting(policy, admin)})
		if err != nil {
			sayf("The greeting has not reached %s: %s", admin, harmless(chat.AsError(err).Message))
			w.left++
		} else if parts := slices.Concat(sent.Sent, sent.Queued); len(parts) > 0 {
			sayf("A greeting is on its way to %s.", admin)
			greeted, ids = append(greeted, admin), append(ids, parts[0])
		}
	}
	if len(ids) == 0 {
		return
	}
	received, _ := w.client.Call(ctx, ops.AwaitReceipts, ops.Receipts{IDs: ids}) // without an answer, none is confirmed
	for i, admin := range greeted {
		switch {
		case slices.Contains(received.IDs, ids[i]):
			sayf("The phone of %s has the greeting.", admin)
		case policy.IsSelf(admin):
			say("Your phone has not confirmed the greeting.\n" + groupInstead)
		default:
			sayf("The phone of %s has not confirmed the greeting yet. If it is off, it gets it when it is back.", admin)
		}
	}
}

func greeting(policy *access.Policy, to chat.Address) string {
	const linked = "👋 This chat is now linked to your computer. "
	if policy.NeedsAddressing(to) {
		return linked + "To reach Claude, begin with @claude, or reply to one of its messages by text or voice.\n" +
			"Your other notes here stay private. Once Claude Code is running, /help lists the commands, and /listen lets you leave out @claude, so that Claude gets every note."
	}
	return linked + "While Claude Code runs there, what you write here goes to Claude, and Claude asks here when it needs a yes. " +
		"Send /help for the commands."
}
