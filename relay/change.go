package relay

import (
	"encoding/json"
	"fmt"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// A Change lets someone write to Claude, or takes all their rights away. There
// is no change that makes an admin.
type Change struct {
	Who   chat.Address `json:"who"`
	Allow bool         `json:"allow"`
}

// ProposeChange puts a change of access.json to the admins. A yes makes it.
func (r *Relay) ProposeChange(tx *store.Tx, from Asker, change Change) (store.Prompt, error) {
	who, err := tx.PeerAt(change.Who)
	if err != nil {
		return store.Prompt{}, err
	}
	const consequence = " Claude could then read that chat, and draft answers for you to approve."
	body := fmt.Sprintf("%s wants to remove %s from access.json.", from.Name, Identify(who))
	switch {
	case change.Allow && who.Address.IsGroup():
		body = fmt.Sprintf("%s wants to let everyone in %s write to Claude as guests.", from.Name, Identify(who)) + consequence
	case change.Allow:
		body = fmt.Sprintf("%s wants to let %s write to Claude as a guest.", from.Name, Identify(who)) + consequence
	case r.gate.Policy().IsAdminChat(who.Address):
		body += "\n⚠️ That is an admin, and only the computer can make them one again."
	}
	return r.Ask(tx, Question{
		Asker: from, Kind: Access, Heading: outbox.AccessHeading, Title: "an access change from " + from.Name, Body: body,
		Subject: change, Life: proposalLife,
	})
}

func (r *Relay) changeAccess(tx *store.Tx, in store.Peer, p store.Prompt) error {
	var change Change
	if err := json.Unmarshal(p.Subject, &change); err != nil {
		return err
	}
	right := map[bool]string{true: "write", false: "none"}[change.Allow]
	return r.editAccess(tx, in, change.Who, right, func() error {
		return r.gate.Edit(func(f *access.File) error {
			if change.Allow {
				return f.Allow(change.Who.JID, access.Write)
			}
			f.RemoveAddress(change.Who)
			return nil
		})
	})
}

// editAccess makes an edit that was approved in some chat, or says there why not.
func (r *Relay) editAccess(tx *store.Tx, in store.Peer, who chat.Address, right string, edit func() error) error {
	if err := edit(); err != nil {
		return r.out.Say(tx, in, store.Private, "⚠️ access.json was not changed: "+chat.AsError(err).Message)
	}
	r.log.Info("access changed", "who", who, "right", right, "by", in.Address)
	return nil
}
