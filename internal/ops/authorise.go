package ops

import (
	"slices"
	"strings"
	"unicode"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

// mostCandidates is as many as help someone to choose.
const mostCandidates = 10

// authorise works out what the caller may read, and which chat it means.
func (c *call) authorise(right Right, chatID string) error {
	if c.Hub != nil && right != NoRight {
		c.Hub.Numbers.SettleSoon(c.ctx)
	}
	c.policy = c.Gate.Policy()
	switch {
	case right == NoRight:
		return nil
	case c.policy.Account().IsZero() || right >= Write && !c.Link.Status().Linked:
		return chat.ErrNotLinked
	case c.policy.Problem() != nil || right >= Write && c.policy.Halted() != nil:
		return c.policy.Halted()
	}
	c.scope = c.policy.Readable()
	if chatID == "" {
		return nil
	}
	err := c.DB.View(func(tx *store.Tx) (err error) {
		c.chat, err = c.resolve(tx, chatID, right)
		return err
	})
	if err != nil {
		return err
	}
	if err := c.check(right, c.chat.Address); err != nil || right == Read || right == Propose || c.chat.Key != 0 {
		return err
	}
	return c.DB.Update(func(tx *store.Tx) (err error) { c.chat, err = tx.UpsertPeer(c.chat.Address); return err })
}

func (c *call) check(right Right, in chat.Address) error {
	switch {
	case right == Read || right == Acknowledge:
		return c.policy.MayRead(in).Err()
	case right == Write:
		return c.policy.MayWrite(in).Err()
	case right == AdminChat && !c.policy.IsAdminChat(in):
		return chat.NotAllowed.Errorf("%s is not an admin's direct chat. Leave chat_id out to use the first admin's", in)
	}
	return nil
}

// resolve finds the chat that a JID, a number or a name stands for.
func (c *call) resolve(tx *store.Tx, text string, right Right) (store.Peer, error) {
	jid, err := chat.ParseJID(text)
	switch {
	case err == nil:
		jid = c.policy.Spelling(jid)
		peer, found, err := tx.Find(jid)
		if !found {
			peer = store.Peer{Address: chat.AddressOf(jid)}
		}
		return peer, err
	case strings.HasSuffix(text, "@broadcast") || strings.HasSuffix(text, "@newsletter"):
		return store.Peer{}, chat.NotAllowed.Errorf("%s", chat.AsError(err).Message)
	case strings.EqualFold(text, "me") && c.policy.Account().IsZero():
		return store.Peer{}, chat.ErrNotLinked
	case strings.EqualFold(text, "me"):
		return c.resolve(tx, string(c.policy.Account().JID), right)
	}
	peer, nameErr := c.byName(tx, text, right)
	if chat.NotFound.Is(nameErr) && (strings.Contains(text, "@") || !strings.ContainsFunc(text, unicode.IsLetter)) {
		return peer, err // it was meant as a number or a JID
	}
	return peer, nameErr
}

// byName matches loosely for reading. Anything else needs the one exact match:
// a send never goes to a guess.
func (c *call) byName(tx *store.Tx, name string, right Right) (store.Peer, error) {
	among := c.scope
	if right != Read {
		among = chat.Scope{All: true} // a namesake who may not be written to still makes it a guess
	}
	exact, loose, err := tx.Match(name, among)
	if len(exact) == 0 && right == Read {
		exact, loose = loose, nil
	}
	hidden := func(p store.Peer) bool { return !c.scope.Has(p.Address) }
	switch {
	case err != nil:
		return store.Peer{}, err
	case len(exact) == 1 && hidden(exact[0]) && right != Propose && c.check(right, exact[0].Address) != nil:
		// The usual refusal would give away their number.
		return store.Peer{}, chat.NotAllowed.Errorf("%q may not be written to. Use draft_message to ask an admin", markup.Line(name, 60))
	case len(exact) == 1 && right != Read && !exact[0].Saved && len(loose) > 0:
		// Anyone can call themselves Priya, to get what is meant for Priya Shah.
	case len(exact) == 1:
		return exact[0], nil
	}
	candidates := slices.DeleteFunc(slices.Concat(exact, loose), hidden)
	if len(candidates) == 0 && len(exact) == 0 {
		return store.Peer{}, chat.NotFound.Errorf("no chat that may be read is named %q. Look with list_chats or list_contacts, or give the number",
			markup.Line(name, 60))
	}
	return store.Peer{}, c.ambiguous(tx, name, candidates)
}

func (c *call) ambiguous(tx *store.Tx, name string, candidates []store.Peer) error {
	candidates = candidates[:min(len(candidates), mostCandidates)]
	if err := c.revealNames(tx, store.Peer{}, candidates); err != nil {
		return err
	}
	var lines string
	for _, p := range candidates {
		lines += "\n" + string(p.Address.JID) + " " + nameOf(p)
	}
	return chat.Ambiguous.Errorf("%q could mean more than one chat or person, or is only part of a name. Give the id or number%s", markup.Line(name, 60), markup.Inert(lines))
}

// find looks for a message in the call's chat. The id of an edit or a reaction,
// which is what its event carries, stands for the message that it acts on.
func (c *call) find(tx *store.Tx, id string) (store.Message, bool, error) {
	if m, found, err := tx.Message(c.chat.Key, id); found || err != nil {
		return m, found, err
	}
	return tx.TargetOf(c.chat.Key, id)
}

// message is find for a message that has to be there.
func (c *call) message(id string) (store.Message, error) {
	return c.view(func(tx *store.Tx) (store.Message, error) {
		m, found, err := c.find(tx, id)
		if !found && err == nil {
			err = chat.NotFound.Errorf("there is no message %q in %s. It may have been deleted; fetch_messages lists the ids",
				markup.Line(id, 60), c.chat.Address)
		}
		return m, err
	})
}
