package waclient

import (
	"cmp"
	"context"
	"slices"

	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/chat"
)

// updateBatch keeps each call of Handler.Update short enough not to hold up a
// message that waits for the same database.
const updateBatch = 200

// handleUpdate turns events about people and chats into updates.
func (c *connection) handleUpdate(event any) bool {
	switch e := event.(type) {
	case *events.Receipt:
		c.notePhone(e.Sender, e.Timestamp)
		if !c.reportReceipt(e) {
			return false
		}
		read := e.Type == types.ReceiptTypeRead || e.Type == types.ReceiptTypeReadSelf
		if read && c.link.people.isSelf(e.Sender) {
			return c.commit(c.updateTask(e.Chat, e.RecipientAlt, chat.Update{Read: &chat.Reading{IDs: e.MessageIDs, Through: e.Timestamp}}))
		}
	case *events.MarkChatAsRead:
		u := chat.Update{Flagged: true}
		if e.Action.GetRead() {
			u = chat.Update{Read: &chat.Reading{Through: e.Timestamp}}
		}
		return c.commitOrKeep(c.updateTask(e.JID, types.EmptyJID, u))
	case *events.Contact:
		name := cmp.Or(e.Action.GetFullName(), e.Action.GetFirstName())
		return c.commitOrKeep(c.updateTask(e.JID, parseJID(e.Action.GetLidJID()), chat.Update{Name: valid(name)}))
	case *events.PushName:
		if e.Message != nil { // those from history are reported together
			return c.commitOrKeep(c.updateTask(e.JID, e.JIDAlt, chat.Update{PushName: valid(e.NewPushName)}))
		}
	case *events.BusinessName:
		return c.commitOrKeep(c.updateTask(e.JID, types.EmptyJID, chat.Update{PushName: valid(e.NewBusinessName)}))
	case *events.GroupInfo:
		c.groupChanged(e.JID)
	case *events.JoinedGroup:
		c.groupChanged(e.JID)
	case *events.PushNameSetting:
		c.stayUnavailable()
	case *events.AppStateSyncComplete:
		switch e.Name {
		case appstate.WAPatchCriticalBlock: // has the account's name
			c.stayUnavailable()
		case appstate.WAPatchCriticalUnblockLow: // has the address book
			c.jobs.add("store the address book", c.takeAddressBook)
		}
	}
	return true
}

// updateTask returns the task that reports u of the person or group j.
func (c *connection) updateTask(j, hint types.JID, u chat.Update) task {
	return func(ctx context.Context) error {
		u.Address = c.link.people.address(ctx, j, hint)
		if u.Address.IsZero() {
			return nil
		}
		return c.handler.Update(ctx, []chat.Update{u})
	}
}

func (c *connection) reportContacts(ctx context.Context) error {
	people := c.link.people
	contacts, err := people.contacts.GetAllContacts(ctx)
	if err != nil {
		return err
	}
	// whatsmeow has a row for each of a person's names, and either may be the fuller.
	var updates []chat.Update
	index := map[chat.Address]int{}
	for j, contact := range contacts {
		a := people.address(ctx, j)
		name, pushName := cmp.Or(contact.FullName, contact.FirstName), cmp.Or(contact.BusinessName, contact.PushName)
		if a.IsZero() || name == "" && pushName == "" {
			continue
		}
		if _, ok := index[a]; !ok {
			index[a] = len(updates)
			updates = append(updates, chat.Update{Address: a})
		}
		u := &updates[index[a]]
		u.Name, u.PushName = cmp.Or(u.Name, valid(name)), cmp.Or(u.PushName, valid(pushName))
	}
	return c.report(ctx, updates)
}

// report gives the handler many updates, in batches.
func (c *connection) report(ctx context.Context, updates []chat.Update) error {
	for len(updates) > 0 {
		n := 0
		for rows := 0; n < len(updates) && rows < updateBatch; n++ {
			rows += 1 + len(updates[n].Members)
		}
		if err := c.handler.Update(ctx, slices.Clip(updates[:n])); err != nil {
			return err
		}
		updates = updates[n:]
	}
	return nil
}
