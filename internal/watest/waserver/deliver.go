package waserver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// garbleAt is an offset from the end of a ciphertext that, in all three kinds,
// is past the framing and under the MAC or signature.
const garbleAt = 16

// A record is a message as the phones remember it. Its chat is as the linked
// account sees it: the other person's LID, or the group.
type record struct {
	options
	from   *Phone
	body   *waE2E.Message
	peer   bool // housekeeping between the owner's phone and the client
	stanza node // as first sent to the client
}

func newID() string { return fmt.Sprintf("3A%X", random(9)) }

func toMany(chat types.JID) bool {
	return chat.Server == types.GroupServer || chat.Server == types.BroadcastServer
}

// send settles the chat, id and time, has compose make the body, and queues it.
// If target names a message, its chat is the default.
func (p *Phone) send(target string, opts []Option, compose func(*record) (*waE2E.Message, error)) (string, error) {
	s := p.s
	r := &record{options: collect(opts), from: p}
	defer s.lock().unlock()
	if s.device == nil {
		return "", ErrNotLinked
	}
	owner := s.device.owner
	if t := s.records[target]; t != nil && r.chat.IsEmpty() && (toMany(t.chat) || p == owner) {
		r.chat = t.chat
	}
	switch g := s.group(r.chat); {
	case r.chat.IsEmpty() || r.chat == owner.LID:
		r.chat, p.wrote = p.LID, true
	case g != nil && (!g.has(p) || !g.has(owner)):
		return "", fmt.Errorf("%s and the linked account are not both in %s", p.Name, g.name)
	case !toMany(r.chat) && p != owner:
		return "", errors.New("only the owner's messages to other people reach the client")
	}
	r.id, r.at = cmp.Or(r.id, newID()), cmp.Or(r.at, s.clock())
	body, err := compose(r)
	if err != nil {
		return "", err
	}
	r.body = withContext(body, s.contextFor(r))
	s.deliver(r)
	return r.id, nil
}

// sendPeer sends housekeeping from the owner's phone to the client.
func (s *Server) sendPeer(m *waE2E.ProtocolMessage) {
	owner := s.device.owner
	s.deliver(&record{
		id: newID(), at: time.Now(), chat: owner.LID,
		from: owner, peer: true, body: &waE2E.Message{ProtocolMessage: m},
	})
}

func (s *Server) deliver(r *record) {
	e := r.from.endpoint(r.device)
	var parts []node
	switch {
	case r.unavailable:
		parts = []node{el("unavailable", attrs{"type": "view_once"})}
	case toMany(r.chat):
		parts = e.encryptForGroup(r.chat, r.body)
	default:
		parts = []node{e.encrypt(s.directBody(r))}
	}
	if last := content(parts[len(parts)-1]); r.garbled && last != nil {
		last[len(last)-garbleAt] ^= 1
	}
	r.stanza = el("message", s.envelope(r), parts...)
	s.records[r.id], r.from.sent[r.id] = r, r
	s.device.push(stanza{r.stanza, r})
}

// directBody wraps what the owner sends in the form meant for own devices.
func (s *Server) directBody(r *record) *waE2E.Message {
	if r.from != s.device.owner || r.peer {
		return r.body
	}
	return &waE2E.Message{
		DeviceSentMessage:  &waE2E.DeviceSentMessage{DestinationJID: new(r.nameOf(s.phones[r.chat]).String()), Message: r.body},
		MessageContextInfo: r.body.MessageContextInfo,
	}
}

func (s *Server) envelope(r *record) attrs {
	a := attrs{"id": r.id, "t": r.at.Unix(), "notify": r.from.Name}
	a["type"], a["edit"] = classify(r.body)
	// also names a person in the form that the stanza does not use.
	also := func(prefix string, p *Phone) {
		if r.byNumber {
			a[prefix+"_lid"] = p.LID
		} else if !r.hideNumber {
			a[prefix+"_pn"] = p.PN
		}
	}
	sender := onDevice(r.nameOf(r.from), r.device)
	a["from"] = sender
	switch {
	case r.peer:
		a["category"] = "peer"
	case toMany(r.chat):
		a["from"], a["participant"], a["addressing_mode"] = r.chat, sender, "lid"
		if r.byNumber {
			a["addressing_mode"] = "pn"
		}
		also("participant", r.from)
	case r.from == s.device.owner:
		a["recipient"] = r.nameOf(s.phones[r.chat])
		also("peer_recipient", s.phones[r.chat])
	default:
		also("sender", r.from)
	}
	return a
}

// classify returns a stanza's type and edit attributes.
func classify(m *waE2E.Message) (kind, edit string) {
	m = unwrap(m)
	change := m.GetProtocolMessage()
	switch {
	case change.GetEditedMessage() != nil, m.GetSecretEncryptedMessage() != nil:
		return "text", string(types.EditAttributeMessageEdit)
	case isRevoke(m) && change.GetKey().GetFromMe():
		return "text", string(types.EditAttributeSenderRevoke)
	case isRevoke(m):
		return "text", string(types.EditAttributeAdminRevoke)
	case m.GetReactionMessage() != nil, m.GetEncReactionMessage() != nil:
		return "reaction", ""
	case pollOf(m) != nil, m.GetPollUpdateMessage() != nil:
		return "poll", ""
	case mediaOf(m) != nil:
		return "media", ""
	}
	return "text", ""
}

// withContext returns a copy of m with info in the part that can hold it.
func withContext(m *waE2E.Message, info *waE2E.ContextInfo) *waE2E.Message {
	m = proto.CloneOf(m)
	if info == nil {
		return m
	}
	inner := unwrap(m)
	if inner.Conversation != nil {
		inner.ExtendedTextMessage, inner.Conversation = &waE2E.ExtendedTextMessage{Text: inner.Conversation}, nil
	}
	if part, field := contextField(inner); part != nil {
		proto.Merge(part.Mutable(field).Message().Interface(), info)
	}
	return m
}

// contextField finds the ContextInfo, which each kind of message has separately.
func contextField(m *waE2E.Message) (part protoreflect.Message, field protoreflect.FieldDescriptor) {
	m.ProtoReflect().Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if f.Message() != nil && !f.IsList() {
			if field = f.Message().Fields().ByName("contextInfo"); field != nil {
				part = v.Message()
			}
		}
		return part == nil
	})
	return part, field
}

// keyFor names a message from the point of view of r's sender.
func (s *Server) keyFor(r *record, id string, author *Phone) *waCommon.MessageKey {
	key := &waCommon.MessageKey{ID: &id, FromMe: new(author == r.from)}
	switch {
	case toMany(r.chat):
		key.RemoteJID = new(r.chat.String())
		if author != r.from {
			key.Participant = new(r.nameOf(author).String())
		}
	case r.from == s.device.owner:
		key.RemoteJID = new(r.nameOf(s.phones[r.chat]).String())
	default:
		key.RemoteJID = new(r.nameOf(s.device.owner).String())
	}
	return key
}

// Redeliver queues the very stanza of an earlier message again, as WhatsApp
// does when it has missed an acknowledgement.
func (p *Phone) Redeliver(id string) error {
	return p.again(id, func(r *record) { p.s.device.push(stanza{r.stanza, r}) })
}

// Resend encrypts an earlier message afresh and sends it under the same id.
func (p *Phone) Resend(id string) error {
	return p.again(id, func(r *record) { p.s.resend(r, 1) })
}

func (p *Phone) again(id string, do func(*record)) error {
	defer p.s.lock().unlock()
	if p.s.device == nil {
		return ErrNotLinked
	}
	r := p.sent[id]
	if r == nil {
		return fmt.Errorf("%s has sent no message %s", p.Name, id)
	}
	do(r)
	return nil
}

// answerRetry has the sender start a new session and send the message again.
func (s *Server) answerRetry(receipt node) {
	s.stats.RetryReceipts++
	sender := s.phones[cmp.Or(jidAttr(receipt, "participant"), jidAttr(receipt, "to")).ToNonAD()]
	if sender == nil || sender.asleep {
		return
	}
	r := sender.sent[attr(receipt, "id")]
	if r == nil || r.noResend {
		return
	}
	keys := &s.device.keys
	if offered, ok := parseBundle(receipt, child(receipt, "keys")); ok {
		keys = &offered
	}
	sender.endpoint(r.device).startSession(keys)
	count, _ := strconv.Atoi(attr(child(receipt, "retry"), "count"))
	s.resend(r, count)
}

// resend is always pairwise. In a group the sender key travels inside.
func (s *Server) resend(r *record, count int) {
	e, body := r.from.endpoint(r.device), proto.CloneOf(r.body)
	if toMany(r.chat) {
		body.SenderKeyDistributionMessage = e.senderKey(r.chat)
	} else {
		body = s.directBody(r)
	}
	part := e.encrypt(body)
	part.Attrs["count"] = count
	s.device.push(stanza{el("message", maps.Clone(r.stanza.Attrs), part), r})
}

// settle notes that a message needs no more delivering, so that it can be
// forgotten when Retain says so.
func (s *Server) settle(r *record) {
	if s.retain == 0 || r == nil {
		return
	}
	if s.settled = append(s.settled, r); len(s.settled) >= 2*s.retain {
		for _, old := range s.settled[:s.retain] {
			delete(s.records, old.id)
			delete(old.from.sent, old.id)
		}
		s.settled = slices.Delete(s.settled, 0, s.retain)
	}
}
