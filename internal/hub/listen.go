package hub

import (
	"context"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/outbox"
)

// opensGroup reports whether m is an admin's /listen in a group that is not allowed yet.
func opensGroup(policy *access.Policy, m chat.Message) bool {
	if !m.Chat.IsGroup() || !policy.IsAdminChat(m.Sender) || policy.MayWrite(m.Chat).Allowed {
		return false
	}
	o := orderIn(m, chat.Admin)
	return o != nil && o.name == "listen" && o.argument == ""
}

// learnMembers asks WhatsApp who is in the group that m would open. Such a group
// has often just been made, and the archive may not know it yet.
func (h *Hub) learnMembers(ctx context.Context, m chat.Message) error {
	if !opensGroup(h.gate.Policy(), m) {
		return nil
	}
	if group, err := h.link.Group(ctx, m.Chat.JID); err == nil { // else the archive's list decides
		return h.applyUpdates(ctx, []chat.Update{group})
	}
	return nil
}

// listen does /listen.
func (st *step) listen(o *order) (string, error) {
	in, on := o.in, o.argument == ""
	if !on && !strings.EqualFold(o.argument, "off") {
		return "Send /listen to give Claude everything in this chat, or /listen off to end that.", nil
	}
	people, err := outbox.People(st.tx, in)
	if err != nil {
		return "", err
	}
	allowed := st.policy.MayWrite(in.Address).Allowed
	if !allowed && !st.policy.OnlyAdmins(people) {
		return "That group has other people in it, so /listen does not open it. To let them write to Claude as guests, " +
			"run at the computer: whatsapp-channel access allow " + in.Address.String(), nil
	}
	err = st.gate.Edit(func(f *access.File) error {
		f.SetListening(in.Address, on)
		if allowed {
			return nil
		}
		return f.Allow(in.Address.JID, access.Write)
	})
	if err != nil {
		return "⚠️ access.json was not changed: " + chat.AsError(err).Message, nil
	}
	st.readPolicy()
	st.log.Info("access changed", "who", in.Address, "listen", on)
	switch {
	case on:
		return "Everything in this chat now goes to Claude. /listen off ends that.", nil
	case st.policy.NeedsAddressing(in.Address):
		return "Claude now gets only what begins with @claude, or replies to one of its messages.", nil
	}
	return "Claude still gets everything in this chat: it is a direct chat with Claude's own number, or access.json has requireMention off.", nil
}
