package outbox

import (
	"slices"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// A rule says who may hear what is sent for one purpose.
type rule struct {
	needs     access.Audience
	fromModel bool // it counts towards the chat's cap, and must not pass for a prompt
	archived  bool // and so tools can read it
}

// rules is the one table of who hears what. Post applies it to the people that
// the archive knows of, and the courier again to those whom it encrypts for.
var rules = map[store.Purpose]rule{
	store.Reply:       {needs: access.Trusted, fromModel: true, archived: true},
	store.Files:       {needs: access.Admins, fromModel: true, archived: true},
	store.GuestAnswer: {needs: access.Guests, fromModel: true, archived: true},
	store.Approved:    {needs: access.Strangers, archived: true},
	store.AsOwner:     {needs: access.Strangers, archived: true},
	store.Notice:      {needs: access.Guests, archived: true},
	store.Progress:    {needs: access.Trusted, archived: true},
	store.AwayLine:    {needs: access.Admins, archived: true},
	store.Detail:      {needs: access.Admins, archived: true},
	store.Private:     {needs: access.Admins},
}

func isApproved(purpose store.Purpose) bool {
	return purpose == store.Approved || purpose == store.AsOwner
}

func mayHear(audience access.Audience, purpose store.Purpose) bool {
	rule, known := rules[purpose]
	return known && audience >= rule.needs
}

// PlainReactions say too little to carry a secret, so a guest's message may get
// one without an admin's yes.
var PlainReactions = []string{"👍", "👀", "🙏", "❤️"}

// ErrNeedsYes is Post's refusal of a model's words that only an admin's yes can send.
var ErrNeedsYes = chat.NotApproved.Errorf("that chat has guests in it, so this needs an admin's yes")

// People returns who is in a chat, as far as the archive knows.
func People(tx *store.Tx, in store.Peer) ([]chat.Address, error) {
	if !in.Address.IsGroup() {
		return []chat.Address{in.Address}, nil
	}
	members, err := tx.Members(in.Key)
	people := make([]chat.Address, len(members))
	for i, member := range members {
		people[i] = member.Address
	}
	return people, err
}

// Audience judges a chat by the people that the archive knows to be in it.
func (o *Outbox) Audience(tx *store.Tx, in store.Peer) (access.Audience, error) {
	people, err := People(tx, in)
	return o.gate.Policy().Audience(in.Address, people), err
}

// purposeFor returns the purpose under which a letter may go, if there is one.
func (o *Outbox) purposeFor(tx *store.Tx, l Letter) (purpose store.Purpose, ok bool, err error) {
	audience, err := o.Audience(tx, l.To)
	switch {
	case err != nil:
		return "", false, err
	case mayHear(audience, l.Purpose):
		return l.Purpose, true, nil
	case audience == access.Guests && l.Purpose == store.Reply && isPlainReaction(l.Parts):
		// A run of them on one message could spell out anything.
		first, err := tx.FirstSince("reaction "+l.Parts[0].Target.ID+" "+string(l.To.Address.JID), time.Time{})
		return store.GuestAnswer, first, err
	}
	return "", false, nil
}

func isPlainReaction(parts []chat.Outgoing) bool {
	return len(parts) == 1 && parts[0].Kind == chat.Reaction && slices.Contains(PlainReactions, parts[0].Text)
}

// permit has the last word on a send, given the people that it is encrypted for.
func (o *Outbox) permit(send store.Send, to chat.Address, people []chat.Address) error {
	if err := o.gate.Observe(to, people...); err != nil {
		return err
	}
	policy := o.gate.Policy()
	switch audience := policy.Audience(to, people); {
	case !policy.NobodyNew(send.People, people):
		return chat.NotAllowed.Errorf("someone new is in the chat with %s since an admin saw the draft. Send it again to ask", to)
	case mayHear(audience, send.Purpose):
		return nil
	case audience == access.Strangers:
		return policy.MayWrite(to).Err()
	case to.IsGroup():
		return chat.NotAllowed.Errorf("a guest has joined %s, so this needs an admin's yes. Send it again to ask", to)
	}
	return chat.NotAllowed.Errorf("%s is no longer an admin or trusted, so this needs an admin's yes. Send it again to ask", to)
}
