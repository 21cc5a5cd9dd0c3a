package waserver

import (
	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
	"google.golang.org/protobuf/proto"
)

// MakeAnnouncements makes the group a community's announcement group. Reactions
// in it are sealed, and phones ignore any that is not.
func (g *Group) MakeAnnouncements() {
	defer g.s.lock().unlock()
	g.announcements = true
	g.announce(el("announcement", nil))
}

func (s *Server) sealsReactions(chat types.JID) bool {
	g := s.group(chat)
	return g != nil && g.announcements
}

// sealReaction returns a phone's reaction in the form that its chat wants.
func (p *Phone) sealReaction(r *record, reaction *waE2E.ReactionMessage) (*waE2E.Message, error) {
	if !p.s.sealsReactions(r.chat) {
		return &waE2E.Message{ReactionMessage: reaction}, nil
	}
	key := reaction.Key
	reaction.Key = nil
	iv, sealed, err := p.seal(r, key.GetID(), whatsmeow.EncSecretReaction, marshal(reaction))
	return &waE2E.Message{EncReactionMessage: &waE2E.EncReactionMessage{TargetMessageKey: key, EncIV: iv, EncPayload: sealed}}, err
}

// openReaction returns a message of the client's as a phone understands it, which
// for a reaction that is not rightly sealed is as nothing.
func (s *Server) openReaction(chat types.JID, body *waE2E.Message) *waE2E.Message {
	sealed := body.GetEncReactionMessage()
	if !s.sealsReactions(chat) || sealed == nil && body.GetReactionMessage() == nil {
		return body
	}
	id := sealed.GetTargetMessageKey().GetID()
	original := s.records[id]
	if original == nil || len(sealed.GetEncIV()) != nonceSize {
		return nil
	}
	info := id + original.nameOf(original.from).String() + s.device.owner.LID.String() + string(whatsmeow.EncSecretReaction)
	key := hkdfutil.SHA256(original.body.GetMessageContextInfo().GetMessageSecret(), nil, []byte(info), 32)
	plain, err := gcmutil.Decrypt(key, sealed.EncIV, sealed.EncPayload, nil)
	reaction := new(waE2E.ReactionMessage)
	if err != nil || proto.Unmarshal(plain, reaction) != nil {
		return nil
	}
	reaction.Key = sealed.TargetMessageKey
	return &waE2E.Message{ReactionMessage: reaction}
}
