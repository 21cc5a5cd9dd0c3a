package ops

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/grant"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

// The operations in this file are the owner's, at the command line. None is a
// tool, and none crosses the socket.

// mostRefusals is a screenful.
const mostRefusals = 15

// Rights is access.json as it applies, with what helps to change it.
type Rights struct {
	access.Summary
	Refused []Refused     `json:"refused"`
	Groups  []Chat        `json:"groups"`
	Grants  []grant.Grant `json:"grants"`
}

// Refused is a chat whose last message the gate turned away.
type Refused struct {
	ID   chat.JID  `json:"id"`
	Name string    `json:"name"`
	Why  string    `json:"why"`
	At   time.Time `json:"at"`
}

// ShowAccess shows who may do what, who was refused, and the account's groups.
var ShowAccess = define(Op{Name: "access show", Place: Locally}, func(c *call, _ None) (Rights, error) {
	return c.view(func(tx *store.Tx) (Rights, error) {
		rights := Rights{Summary: c.policy.Summary(), Refused: []Refused{}, Groups: []Chat{}}
		refusals, err := tx.Refusals(mostRefusals)
		if err != nil {
			return rights, err
		}
		for _, r := range refusals {
			in, err := tx.Peer(r.Chat)
			if err != nil {
				return rights, err
			}
			if !in.Address.IsGroup() && c.policy.MayWrite(in.Address).Allowed {
				continue // they have been allowed since
			}
			rights.Refused = append(rights.Refused, Refused{in.Address.JID, nameOf(in), r.Reason, r.At})
		}
		if rights.Grants, err = grant.In(c.Dir).List(); err != nil {
			return rights, err
		}
		groups, err := tx.Groups()
		for _, g := range groups {
			rights.Groups = append(rights.Groups, Chat{ID: g.Address.JID, Name: g.Name})
		}
		return rights, err
	})
})

func (r Rights) String() string {
	lines := []string{strings.TrimSpace(r.Summary.String())}
	if r.Problem == "" && !r.Paused {
		lines = slices.Insert(lines, 0, "Who may do what:\n"+r.InWords()+"\n")
	}
	if len(r.Grants) > 0 {
		lines = append(lines, "\nApps that are signed in (/disconnect NAME on the phone ends one):")
	}
	for _, g := range r.Grants {
		lines = append(lines, "  "+g.String())
	}
	if len(r.Refused) > 0 {
		lines = append(lines, "\nRecently refused:")
	}
	for _, refused := range r.Refused {
		lines = append(lines, fmt.Sprintf("  %s  %s: %s", config.Local(refused.At).Format(rowTime), refused.Name, markup.Line(refused.Why, 0)))
	}
	if len(r.Groups) > 0 {
		lines = append(lines, "\nThe account's groups:")
	}
	for _, g := range r.Groups {
		lines = append(lines, fmt.Sprintf("  %s  %s", g.ID, markup.Line(g.Name, 60)))
	}
	return strings.Join(lines, "\n")
}

// WhoArgs name a person or group, and for Allow a right.
type WhoArgs struct {
	Who   string       `json:"who"`
	Right access.Right `json:"right,omitempty"`
}

// Changed is the outcome of an edit of access.json.
type Changed struct {
	OK     bool     `json:"ok"`
	ID     chat.JID `json:"id"`
	Hidden bool     `json:"hidden,omitempty"` // stored messages may no longer be read, and can be erased
	text   string
}

func (c Changed) String() string { return c.text }

// who finds a person or group for the owner, from whom no name is hidden.
func (c *call) who(text string) (store.Peer, error) {
	c.scope = chat.Scope{All: true}
	who, err := c.view(func(tx *store.Tx) (store.Peer, error) { return c.resolve(tx, text, Propose) })
	if chat.NotFound.Is(err) {
		err = chat.NotFound.Errorf("no person or group is known as %q. Give the number, or find the group with: whatsapp-channel access show",
			markup.Line(text, 60))
	}
	return who, err
}

// Allow gives someone a right.
var Allow = define(Op{Name: "access allow", Place: Locally}, func(c *call, a WhoArgs) (Changed, error) {
	who, err := c.who(a.Who)
	if err != nil {
		return Changed{}, err
	}
	if _, err := chat.ParseJID(a.Who); err != nil && (a.Right == access.Admin || a.Right == access.Trust) && !who.Saved && !who.Address.IsGroup() && !c.policy.IsSelf(who.Address) {
		return Changed{}, chat.Ambiguous.Errorf("%s chose the name %s, as anyone can. To give them this right, give the number", who.Address, nameOf(who))
	}
	if a.Right == access.Admin && who.Key == 0 { // a number that the account has never met
		if err := chat.CheckCountryCode(a.Who); err != nil {
			return Changed{}, err
		}
	}
	self := c.policy.IsSelf(who.Address) && a.Right != access.Read
	err = c.Gate.Edit(func(f *access.File) error {
		if self {
			f.SetSelfChat(true)
			return nil
		}
		return f.Allow(who.Address.JID, a.Right)
	})
	if err != nil {
		return Changed{}, err
	}
	c.Log.Info("access changed", "who", who.Address, "right", a.Right)
	text := "%s may now write to Claude, as a guest. What Claude writes back needs your yes, unless you add --trusted."
	switch {
	case a.Right == access.Read:
		text = "Claude may now read the chat with %s."
	case c.Gate.Policy().IsAdminChat(who.Address):
		text = "%s may now write to Claude and approve, as an admin."
	case a.Right == access.Trust:
		text = "%s may now write to Claude, and be told anything that Claude can see, without your yes. That ends if the number changes hands, or someone joins the group."
	case who.Address.IsGroup():
		text = "The group %s may now write to Claude. Its members are guests, unless they are admins."
	}
	return Changed{OK: true, ID: who.Address.JID, text: fmt.Sprintf(text, who.Address)}, nil
})

// Remove takes all of someone's rights away.
var Remove = define(Op{Name: "access remove", Place: Locally}, func(c *call, a WhoArgs) (_ Changed, err error) {
	who := store.Peer{Address: chat.Address{JID: "*"}}
	if a.Who != "*" {
		if who, err = c.who(a.Who); err != nil {
			return Changed{}, err
		}
	}
	stored, err := c.view(func(tx *store.Tx) ([]store.Message, error) { return tx.Messages(store.Page{Chat: who.Key, Limit: 1}) })
	if err != nil {
		return Changed{}, err
	}
	err = c.Gate.Edit(func(f *access.File) error {
		listed := f.RemoveAddress(who.Address)
		if c.policy.IsSelf(who.Address) && c.policy.Personal() {
			f.SetSelfChat(false)
		} else if !listed && len(stored) == 0 { // with messages, there is still something to erase
			return chat.NotFound.Errorf("%s is not in access.json. To see who is, run: whatsapp-channel access show", who.Address)
		}
		return nil
	})
	if err != nil {
		return Changed{}, err
	}
	c.Log.Info("access changed", "who", who.Address, "right", "none")
	policy := c.Gate.Policy()
	changed := Changed{OK: true, ID: who.Address.JID, Hidden: len(stored) > 0 && !policy.Keeps(who.Address), text: who.Address.String() + " is removed."}
	switch {
	case policy.MayWrite(who.Address).Allowed:
		changed.text += ` They can still write, because allowFrom has "*".`
	case policy.Keeps(who.Address):
		changed.text += ` Claude can still read the chat, because readChats is "all".`
	case !who.Address.IsGroup() && a.Who != "*" && policy.HearsAllInGroups():
		changed.text += " They can still write in an allowed group that they are in, unless requireAllowFromInGroups is on."
	}
	if len(policy.Admins()) == 0 && len(c.policy.Admins()) > 0 {
		changed.text += " No admin is left, so nobody can approve from the phone."
	}
	return changed, nil
})

// Erase deletes a chat's stored messages and their files.
var Erase = define(Op{Name: "erase", Place: Locally}, func(c *call, a WhoArgs) (Text, error) {
	who, err := c.who(a.Who)
	if err != nil {
		return "", err
	}
	return "Its messages are erased.", c.DB.Update(func(tx *store.Tx) error { return tx.Erase(who.Key) })
})
