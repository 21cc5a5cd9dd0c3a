package waclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"

	"whatsapp-channel/internal/chat"
)

// whatsmeow picks a message's recipients itself, from a list that a notice may
// change at any moment. So the list is read and permitted first, and the finished
// stanza is compared with it: whatsmeow logs each stanza before it writes it, and
// writes nothing once the send's context has ended.

// audienceTries bounds the attempts at a group whose members keep changing.
const audienceTries = 3

// errAudienceChanged is no *chat.Error, since the same call may succeed later.
var errAudienceChanged = errors.New("the chat's members changed while the message was being encrypted")

// A refusedSend carries the error of Send's permit past those of WhatsApp.
type refusedSend struct{ error }

// audiences holds who may read what a connection sends.
type audiences struct {
	sending     sync.Map // message id to permittedSend
	keyHolders  sync.Map // group to the []chat.Address that has our sender key for it
	lastingGaps sync.Map // each gap that a second send has not closed
}

// A sending is a message that is ready to be encrypted.
type sending struct {
	id          string
	to          chat.Address
	destination types.JID
	message     *waE2E.Message
	permit      func([]chat.Address) error
}

// An acceptance is WhatsApp's answer to a message.
type acceptance struct {
	whatsmeow.SendResponse
	audience []chat.Address
	gaps     []gap
}

type permittedSend struct {
	audience    []chat.Address
	destination types.JID
	stop        context.CancelCauseFunc
	gaps        *gaps
}

// audience returns the people for whom whatsmeow would encrypt a message.
func (c *connection) audience(ctx context.Context, to chat.Address, destination types.JID) ([]chat.Address, error) {
	if !to.IsGroup() {
		return []chat.Address{c.link.people.address(ctx, destination, jidOf(to.JID))}, nil
	}
	var members []types.JID
	err := c.queryGroups(ctx, func(ctx context.Context) error {
		//nolint:staticcheck // The only other way to the list is to ask WhatsApp before each message.
		group, err := c.client.DangerousInternals().GetCachedGroupData(ctx, destination)
		if group != nil {
			members = slices.Clone(group.Members)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the members of %s: %w", to, err)
	}
	if len(members) == 0 {
		return nil, fmt.Errorf("WhatsApp named no members of %s", to)
	}
	var audience []chat.Address
	for _, member := range members {
		a := c.link.people.address(ctx, member)
		if a.IsZero() { // such as a bot, which is nobody's admin but reads along
			a = chat.Address{JID: chat.JID(member.ToNonAD().String())}
		}
		audience = append(audience, a)
	}
	return audience, nil
}

// permitted returns the audience, if permit accepts it.
func (c *connection) permitted(ctx context.Context, to chat.Address, destination types.JID, permit func([]chat.Address) error) ([]chat.Address, error) {
	audience, err := c.audience(ctx, to, destination)
	if err != nil {
		return nil, err
	}
	if err := permit(slices.Clone(audience)); err != nil {
		return nil, refusedSend{err}
	}
	return audience, nil
}

// sendPermitted sends a message to the people who are in its chat, if they are permitted.
func (c *connection) sendPermitted(ctx context.Context, m sending) (acceptance, error) {
	for range audienceTries {
		audience, err := c.permitted(ctx, m.to, m.destination, m.permit)
		if err != nil {
			return acceptance{}, err
		}
		accepted, err := c.sendTo(ctx, audience, m)
		if !errors.Is(err, errAudienceChanged) {
			return accepted, err
		}
	}
	return acceptance{}, errAudienceChanged
}

// sendTo sends a message that nobody can read but the audience and the account.
func (c *connection) sendTo(ctx context.Context, audience []chat.Address, m sending) (acceptance, error) {
	if m.to.IsGroup() {
		if err := c.renewSenderKey(ctx, m.destination, audience); err != nil {
			return acceptance{}, err
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var found gaps
	c.audiences.sending.Store(m.id, permittedSend{audience, m.destination, stop, &found})
	defer c.audiences.sending.Delete(m.id)
	response, err := c.client.SendMessage(ctx, m.destination, m.message, whatsmeow.SendRequestExtra{ID: m.id, Timeout: ackTimeout})
	if errors.Is(context.Cause(ctx), errAudienceChanged) {
		err = errAudienceChanged
	}
	return acceptance{response, audience, found.all()}, err
}

// checkRecipients stops a send whose stanza has a part for someone who was not permitted.
func (c *connection) checkRecipients(stanza *binary.Node) {
	// Only what goes out has no sender.
	if stanza.Tag != "message" || stanza.Attrs["from"] != nil {
		return
	}
	id, _ := stanza.Attrs["id"].(string)
	value, ok := c.audiences.sending.Load(id)
	if !ok {
		return
	}
	send := value.(permittedSend)
	names := map[chat.JID]bool{}
	for _, a := range send.audience {
		names[a.JID], names[a.LID] = true, true
	}
	delete(names, "")
	parts, _ := stanza.GetOptionalChildByTag("participants")
	for _, part := range parts.GetChildrenByTag("to") {
		device, _ := part.Attrs["jid"].(types.JID)
		if !c.link.people.isSelf(device) && !names[nameOf(device)] && !names[chat.JID(device.ToNonAD().String())] {
			send.stop(errAudienceChanged)
		}
	}
}

// renewSenderKey drops our key for a group unless exactly this audience has it.
// whatsmeow would keep one key for ever, with which a former member who is added
// again could read a message before we hear of their return. It sends the key
// along with every message, so a new one costs nothing.
func (c *connection) renewSenderKey(ctx context.Context, group types.JID, audience []chat.Address) error {
	if holders, ok := c.audiences.keyHolders.Load(group); ok && slices.Equal(holders.([]chat.Address), audience) {
		return nil
	}
	_, err := c.link.keys.db.ExecContext(ctx, `DELETE FROM whatsmeow_sender_keys WHERE chat_id = ? AND sender_id = ?`,
		group.String(), c.link.device.GetLID().SignalAddress().String())
	if err == nil {
		c.audiences.keyHolders.Store(group, audience)
	}
	return err
}
