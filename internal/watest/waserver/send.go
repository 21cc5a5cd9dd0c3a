package waserver

import (
	"fmt"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
)

// Newsletter is the channel that PostNewsletter posts in.
var Newsletter = types.NewJID("120363555000000000", types.NewsletterServer)

func plainText(text string) *waE2E.Message { return &waE2E.Message{Conversation: &text} }

// withSecret adds the key for sealed edits and votes, as phones do.
func withSecret(m *waE2E.Message) *waE2E.Message {
	m.MessageContextInfo = &waE2E.MessageContextInfo{MessageSecret: random(32)}
	return m
}

// Send sends a text and returns its id. Like all the sending methods it
// encrypts and queues at once, whether or not the client is connected.
func (p *Phone) Send(text string, opts ...Option) (string, error) {
	return p.SendProto(withSecret(plainText(text)), opts...)
}

// SendProto sends any message.
func (p *Phone) SendProto(m *waE2E.Message, opts ...Option) (string, error) {
	return p.send("", opts, func(*record) (*waE2E.Message, error) { return m, nil })
}

// SendViewOnce sends what a linked device gets of view-once media: nothing.
func (p *Phone) SendViewOnce(opts ...Option) (string, error) {
	return p.send("", opts, func(r *record) (*waE2E.Message, error) {
		r.unavailable = true
		return &waE2E.Message{ImageMessage: &waE2E.ImageMessage{ViewOnce: new(true)}}, nil
	})
}

// SendPoll sends a poll with one choice.
func (p *Phone) SendPoll(question string, choices []string, opts ...Option) (string, error) {
	poll := &waE2E.PollCreationMessage{Name: &question, SelectableOptionsCount: new(uint32(1))}
	for _, choice := range choices {
		poll.Options = append(poll.Options, &waE2E.PollCreationMessage_Option{OptionName: &choice})
	}
	return p.SendProto(withSecret(&waE2E.Message{PollCreationMessageV3: poll}), opts...)
}

// PostStatus posts a status update.
func (p *Phone) PostStatus(text string, opts ...Option) (string, error) {
	return p.send("", append([]Option{func(o *options) { o.chat = types.StatusBroadcastJID }}, opts...), func(*record) (*waE2E.Message, error) {
		return &waE2E.Message{ExtendedTextMessage: &waE2E.ExtendedTextMessage{Text: &text}}, nil
	})
}

// PostNewsletter posts in a channel that the account follows. Those are not encrypted.
func (s *Server) PostNewsletter(text string) (string, error) {
	defer s.lock().unlock()
	if s.device == nil {
		return "", ErrNotLinked
	}
	id := newID()
	s.device.push(stanza{node: el("message", attrs{"from": Newsletter, "id": id, "server_id": s.next(), "t": now(), "type": "text"},
		leaf("plaintext", marshal(plainText(text))))})
	return id, nil
}

// SetTimer sets a direct chat's timer for disappearing messages; zero is off.
// Later messages from phones in that chat carry it.
func (p *Phone) SetTimer(d time.Duration, opts ...Option) (string, error) {
	return p.send("", opts, func(r *record) (*waE2E.Message, error) {
		p.s.timers[r.chat] = timer{d, r.at.Unix()}
		return &waE2E.Message{ProtocolMessage: &waE2E.ProtocolMessage{
			Type:                      waE2E.ProtocolMessage_EPHEMERAL_SETTING.Enum(),
			EphemeralExpiration:       seconds(d),
			EphemeralSettingTimestamp: new(r.at.Unix()),
		}}, nil
	})
}

// authorOf takes an unknown message for the phone's own.
func (p *Phone) authorOf(id string) *Phone {
	if r := p.s.records[id]; r != nil && p.sent[id] == nil {
		return r.from
	}
	return p
}

// edit claims the message as the sender's own, whoever wrote it: nothing but
// the receiver checks that.
func (s *Server) edit(r *record, id, text string) *waE2E.Message {
	return &waE2E.Message{ProtocolMessage: &waE2E.ProtocolMessage{
		Type:          waE2E.ProtocolMessage_MESSAGE_EDIT.Enum(),
		Key:           s.keyFor(r, id, r.from),
		EditedMessage: plainText(text),
		TimestampMS:   new(r.at.UnixMilli()),
	}}
}

// Edit changes the text of a message. Like the other methods that name a
// message, it goes to that message's group unless To says otherwise.
func (p *Phone) Edit(id, text string, opts ...Option) (string, error) {
	return p.send(id, opts, func(r *record) (*waE2E.Message, error) { return p.s.edit(r, id, text), nil })
}

// EditSealed is Edit in the newer form, under the original's secret.
func (p *Phone) EditSealed(id, text string, opts ...Option) (string, error) {
	return p.send(id, opts, func(r *record) (*waE2E.Message, error) {
		iv, sealed, err := p.seal(r, id, whatsmeow.EncSecretMessageEdit, marshal(p.s.edit(r, id, text)))
		return &waE2E.Message{SecretEncryptedMessage: &waE2E.SecretEncryptedMessage{
			SecretEncType:    waE2E.SecretEncryptedMessage_MESSAGE_EDIT.Enum(),
			TargetMessageKey: p.s.keyFor(r, id, p.authorOf(id)),
			EncIV:            iv,
			EncPayload:       sealed,
		}}, err
	})
}

// Revoke deletes a message for everyone. The server does not check the right to.
func (p *Phone) Revoke(id string, opts ...Option) (string, error) {
	return p.send(id, opts, func(r *record) (*waE2E.Message, error) {
		return &waE2E.Message{ProtocolMessage: &waE2E.ProtocolMessage{
			Type: waE2E.ProtocolMessage_REVOKE.Enum(),
			Key:  p.s.keyFor(r, id, p.authorOf(id)),
		}}, nil
	})
}

// React reacts to a message. An empty emoji takes the reaction back.
func (p *Phone) React(id, emoji string, opts ...Option) (string, error) {
	return p.send(id, opts, func(r *record) (*waE2E.Message, error) {
		return p.sealReaction(r, &waE2E.ReactionMessage{
			Key: p.s.keyFor(r, id, p.authorOf(id)), Text: &emoji, SenderTimestampMS: new(r.at.UnixMilli()),
		})
	})
}

// Vote votes in a poll. No choices take the vote back.
func (p *Phone) Vote(id string, choices []string, opts ...Option) (string, error) {
	return p.send(id, opts, func(r *record) (*waE2E.Message, error) {
		vote := marshal(&waE2E.PollVoteMessage{SelectedOptions: whatsmeow.HashPollOptions(choices)})
		iv, sealed, err := p.seal(r, id, whatsmeow.EncSecretPollVote, vote)
		return &waE2E.Message{PollUpdateMessage: &waE2E.PollUpdateMessage{
			PollCreationMessageKey: p.s.keyFor(r, id, p.authorOf(id)),
			Vote:                   &waE2E.PollEncValue{EncIV: iv, EncPayload: sealed},
			SenderTimestampMS:      new(r.at.UnixMilli()),
		}}, err
	})
}

// seal encrypts under a key made from the secret of an earlier message.
func (p *Phone) seal(r *record, id string, use whatsmeow.MsgSecretType, plain []byte) (iv, sealed []byte, err error) {
	original := p.s.records[id]
	if original == nil || original.body.GetMessageContextInfo().GetMessageSecret() == nil {
		return nil, nil, fmt.Errorf("no message %s with a secret", id)
	}
	names := options{byNumber: r.byNumber != r.sealedOtherwise}
	sender := names.nameOf(p).String()
	info := id + names.nameOf(original.from).String() + sender + string(use)
	var bound []byte
	if use == whatsmeow.EncSecretPollVote {
		bound = []byte(id + "\x00" + sender)
	}
	iv = random(nonceSize)
	sealed, err = gcmutil.Encrypt(hkdfutil.SHA256(original.body.MessageContextInfo.MessageSecret, nil, []byte(info), 32), iv, plain, bound)
	return iv, sealed, err
}
