package hub

import (
	"fmt"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/grant"
)

// connect does /connect. The answer to a command is not archived, so no tool can read
// the code. A fault in the grants' file is answered, or the message would never be taken.
func (st *step) connect(o *order) (string, error) {
	terms := grant.Terms{Write: strings.EqualFold(o.argument, "write"), Admin: o.sender, Account: st.policy.Account()}
	if o.argument != "" && !terms.Write {
		return "Send /connect to let an app read your chats, or /connect write to let it send too.", nil
	}
	grants := grant.In(st.dir)
	address, err := grants.Address()
	if err != nil {
		return chat.AsError(err).Message, nil
	}
	if address == "" {
		return "Remote access is off. It needs a public https address that leads to your computer. With one, run there:\n" +
			"```\nwhatsapp-channel serve --http 127.0.0.1:7870 --public-url URL\n```", nil
	}
	code, err := grants.NewCode(terms)
	if err != nil {
		return "No code could be made: " + chat.AsError(err).Message, nil
	}
	return fmt.Sprintf("Your sign-in code is %s\nIt works once, for five minutes, and the app that gets it %s. "+
		"Type it only into a sign-in that you began yourself, for %s", code, terms.Rights(), address), nil
}

// disconnect does /disconnect.
func (st *step) disconnect(o *order) (string, error) {
	grants := grant.In(st.dir)
	ended, err := grants.End(o.argument)
	if err != nil {
		return "Nothing was disconnected: " + chat.AsError(err).Message, nil
	}
	if len(ended) > 0 {
		st.log.Info("grant ended", "name", strings.Join(ended, ", "), "why", "/disconnect")
		return "Disconnected: " + strings.Join(ended, ", ") + ".", nil
	}
	left, _ := grants.List() // it has just been read
	if len(left) == 0 {
		return "No app is connected.", nil
	}
	lines := []string{"Send /disconnect with one of these names, or /disconnect all:"}
	for _, g := range left {
		lines = append(lines, g.String())
	}
	return strings.Join(lines, "\n"), nil
}

// endLapsedGrants ends those that their admin could no longer end from the phone. While
// it is not certain who the admins are, it waits: their calls are refused all the same.
func (st *step) endLapsedGrants() error {
	linked := st.link.Status().Linked
	certain := st.policy.Problem() == nil && len(st.policy.Unsettled()) == 0 && !st.policy.Account().IsZero()
	ended, err := grant.In(st.dir).EndIf(func(t grant.Terms) bool {
		return !linked || certain && (!st.policy.IsSelf(t.Account) || !st.policy.IsAdminChat(t.Admin))
	})
	if len(ended) > 0 {
		st.log.Info("grant ended", "name", strings.Join(ended, ", "), "why", "whoever connected it is no longer an admin of a linked account")
	}
	return err
}

// TellOfGrant tells the admins, once, that a remote client has signed in.
func (h *Hub) TellOfGrant(g grant.Grant) error {
	return h.step(func(st *step) error {
		if first, err := st.tx.FirstSince("grant "+g.ID, time.Time{}); err != nil || !first {
			return err
		}
		return st.Outbox.TellAdmins(st.tx, fmt.Sprintf("🔗 An app has signed in: %s (%s). It %s. To end that, send /disconnect %s",
			g.Name, g.ReturnsTo, g.Rights(), g.Name))
	})
}
