package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// proposalLife is how long a yes still means what it meant when it was asked.
const proposalLife = time.Hour

// A Draft is messages that go only if an admin says yes. Its files are private
// copies, so what is sent is what was shown.
type Draft struct {
	To    chat.Address    `json:"to"`
	Parts []chat.Outgoing `json:"parts"`
	// Origins has the path that each copy was made from. A file without one holds
	// text that was too long for messages.
	Origins map[string]string `json:"-"`
	Why     string            `json:"-"` // that it needs a yes
}

// Propose shows a draft to the admins. If one says yes in time, it returns the
// ids under which the draft was posted.
func (h *Hub) Propose(ctx context.Context, c Caller, draft Draft) (ids []string, err error) {
	shown, err := draft.show()
	if err != nil {
		return nil, err
	}
	p, err := h.decide(ctx, func(tx *store.Tx) (store.Prompt, error) {
		to, err := tx.Meet(draft.To)
		if err != nil {
			return store.Prompt{}, err
		}
		body := strings.TrimSpace(fmt.Sprintf("%s wants to send this to %s. %s", h.nameOf(c), identify(to), draft.Why)) + "\n" + shown
		return h.relay.Ask(tx, relay.Question{
			Kind: relay.Draft, Heading: h.out.Label("") + "📝 Draft", Title: "a draft from " + h.nameOf(c), Body: body,
			Subject: draft, Call: c.Call, Session: c.Session, Life: proposalLife,
		})
	})
	if err != nil {
		return nil, err
	}
	if err := refusal(p, "message"); err != nil {
		return nil, err
	}
	err = h.db.View(func(tx *store.Tx) error {
		ids, err = outbox.Posted(tx, approvedCall(c.Call))
		return err
	})
	return ids, err
}

func (d Draft) show() (string, error) {
	var blocks []string
	for _, part := range d.Parts {
		if part.Text != "" {
			blocks = append(blocks, markup.Literal(part.Text))
		}
		file := part.File
		if file == nil {
			continue
		}
		blocks = append(blocks, fmt.Sprintf("📎 %s (%s, %s)", relay.Inline(file.Name, 0), file.MIME, markup.Size(file.Size)))
		detail, copied := d.Origins[file.Path]
		if !copied {
			text, err := os.ReadFile(file.Path)
			if err != nil {
				return "", err
			}
			detail = string(text)
		}
		blocks = append(blocks, markup.Literal(detail))
	}
	return strings.Join(blocks, "\n"), nil
}

// identify names someone to an admin, who must not take a name that they chose
// for themselves for one in the address book.
func identify(p store.Peer) string {
	switch name := relay.Inline(p.Name, 60); {
	case name == "":
		return p.Address.String()
	case p.Address.IsGroup():
		return fmt.Sprintf("the group %s (%s)", name, p.Address)
	case p.Saved:
		return fmt.Sprintf("%s (%s)", name, p.Address)
	default:
		return fmt.Sprintf("%s (not a contact; calls themselves %s)", p.Address, name)
	}
}

// A Change lets someone write to Claude, or takes all their rights away. There
// is no change that makes an admin.
type Change struct {
	Who   chat.Address `json:"who"`
	Allow bool         `json:"allow"`
}

// ProposeChange puts a change of access.json to the admins, and returns nil once
// it has been made.
func (h *Hub) ProposeChange(ctx context.Context, c Caller, change Change) error {
	p, err := h.decide(ctx, func(tx *store.Tx) (store.Prompt, error) {
		who, err := tx.Meet(change.Who)
		if err != nil {
			return store.Prompt{}, err
		}
		body := fmt.Sprintf("%s wants to remove %s from access.json.", h.nameOf(c), identify(who))
		switch {
		case change.Allow && who.Address.IsGroup():
			body = fmt.Sprintf("%s wants to let everyone in %s write to Claude as guests. Claude could then read that chat and write to it.",
				h.nameOf(c), identify(who))
		case change.Allow:
			body = fmt.Sprintf("%s wants to let %s write to Claude as a guest. Claude could then read that chat and write to it.",
				h.nameOf(c), identify(who))
		case h.policy.IsAdminChat(who.Address):
			body += "\n⚠️ That is an admin, and only the computer can make them one again."
		}
		return h.relay.Ask(tx, relay.Question{
			Kind: relay.Access, Heading: h.out.Label("") + "🔑 Access change", Title: "an access change from " + h.nameOf(c), Body: body,
			Subject: change, Call: c.Call, Session: c.Session, Life: proposalLife,
		})
	})
	if err != nil {
		return err
	}
	if err := refusal(p, "change"); err != nil {
		return err
	}
	if h.gate.Policy().MayWrite(change.Who).Allowed != change.Allow {
		return chat.Unavailable.Errorf("an admin said yes, but the change did not take effect. Run: whatsapp-channel access show")
	}
	return nil
}

func (h *Hub) changeAccess(tx *store.Tx, admin store.Peer, p store.Prompt) error {
	var change Change
	if err := json.Unmarshal(p.Subject, &change); err != nil {
		return err
	}
	err := h.gate.Edit(func(f *access.File) error {
		if change.Allow {
			return f.Allow(change.Who.JID, access.Write)
		}
		f.RemoveAddress(change.Who)
		return nil
	})
	if err != nil {
		return h.out.Say(tx, admin, store.Private, "⚠️ access.json was not changed: "+chat.AsError(err).Message)
	}
	h.log.Info("access changed", "who", change.Who, "allow", change.Allow, "by", admin.Address)
	return nil
}
