package hub

import (
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/grant"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// keepQuote keeps what an admin's reply says of a message that is not in the archive.
// Anyone else could put words in an admin's mouth that way.
func (st *step) keepQuote(reply store.Message) (store.Message, error) {
	if reply.Quoted == nil || !reply.FromMe && !st.policy.IsAdminChat(reply.Sender) {
		return reply, nil
	}
	quote := *reply.Quoted
	if !reply.Chat.IsGroup() && !quote.FromMe && !quote.Sender.Is(reply.Chat) {
		return reply, nil // its author was never in this chat
	}
	if _, ours, err := st.tx.Send(reply.ReplyTo); ours || err != nil {
		return reply, err // a prompt or a notice, which is left out of the archive on purpose
	}
	asIfWritten := reply.Message
	asIfWritten.Text = grant.In(st.dir).Conceal(quote.Text)
	var err error
	if quote.Text, err = relay.Conceal(st.tx, st.policy, asIfWritten); err != nil {
		return reply, err
	}
	return st.tx.KeepQuote(reply, quote)
}

// archiveOnly takes what nobody has said to anybody, and so is never pushed or refused.
func (st *step) archiveOnly(in store.Peer, m chat.Message) error {
	switch {
	case !st.policy.Keeps(m.Chat):
		return nil
	case m.Kind == chat.HDCopy:
		return st.tx.UseHDCopy(m)
	case !st.keepsUnaddressed(in):
		return nil
	}
	_, _, err := st.tx.Add(m)
	return err
}

// keepsUnaddressed reports whether a chat that is kept keeps what is not for Claude.
func (st *step) keepsUnaddressed(in store.Peer) bool {
	return st.policy.KeepsAll(in.Address) || !st.policy.NeedsAddressing(in.Address)
}
