package waserver

import (
	"cmp"
	"fmt"
	"time"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
)

// maxRetries is how often a phone asks for a message that it cannot decrypt.
const maxRetries = 4

// handleMessage accepts or refuses a message from the client, and hands each
// device its part.
func (s *Server) handleMessage(c *conn, n node) {
	id, to := attr(n, "id"), jidAttr(n, "to")
	ack := el("ack", attrs{"class": "message", "id": id, "from": to, "t": s.clock().Unix()})
	if attr(n, "category") == "peer" {
		c.send(ack)
		if body, err := s.device.owner.endpoint(0).decrypt(child(n, "enc")); err == nil {
			s.answerPeer(id, body.GetProtocolMessage().GetPeerDataOperationRequestMessage())
		}
		return
	}
	s.stats.Sends++
	chat := s.chatAt(cmp.Or(jidAttr(n, "recipient"), to))
	if code := s.objection(chat, n); code != 0 {
		ack.Attrs["error"] = code
		c.send(ack)
		return
	}
	ack.Attrs["phash"] = s.deviceHash(chat)
	if spend(&s.faults.keptServerAcks) || !spend(&s.faults.lostServerAcks) {
		c.send(ack)
	}
	if s.dropsAsRepeated(n) {
		return
	}
	if !has(n, "participants") { // the answer to one device's retry receipt
		if e := s.endpointAt(cmp.Or(jidAttr(n, "participant"), to)); e != nil {
			body, err := e.decrypt(child(n, "enc"))
			s.arrive(e, id, chat, body, err)
		}
		return
	}
	g, served := s.group(chat), map[*endpoint]bool{}
	for _, part := range children(n, "participants") {
		e := s.endpointAt(jidAttr(part, "jid"))
		if e == nil || g != nil && !g.has(e.phone) {
			continue
		}
		body, err := e.decrypt(child(part, "enc"))
		if served[e] { // whatsmeow encrypts twice for the phone in the self-chat
			continue
		}
		served[e] = true
		if err == nil && g != nil {
			body, err = e.decryptFromGroup(chat, body.GetSenderKeyDistributionMessage(), child(n, "enc"))
		}
		s.arrive(e, id, chat, body, err)
	}
}

// chatAt turns any address of a person into their LID.
func (s *Server) chatAt(jid types.JID) types.JID {
	if p := s.phones[jid.ToNonAD()]; p != nil {
		return p.LID
	}
	return jid
}

// objection returns the error code for a message to this chat, or zero.
func (s *Server) objection(chat types.JID, n node) int {
	if code := cmp.Or(s.faults.rejected[chat], s.faults.rejected[types.EmptyJID]); code != 0 {
		return code
	}
	p, g, owner := s.phones[chat], s.group(chat), s.device.owner
	switch {
	case attr(n, "id") == "" || !has(n, "participants") && !has(n, "enc"):
		return 400
	case p == nil && g == nil:
		return 404
	case g != nil && !g.has(owner):
		return 403
	case p != nil && p != owner && !p.wrote && time.Now().Before(s.faults.restrictedUntil):
		return 463
	}
	return 0
}

// arrive is a device's handling of one message, which it may have failed to
// decrypt. Only the phone keeps a record; other devices just keep their session.
func (s *Server) arrive(e *endpoint, id string, chat types.JID, body *waE2E.Message, err error) {
	p, owner := e.phone, s.device.owner
	if err != nil {
		s.stats.Unreadable++
	}
	switch {
	case e.lid.Device != 0, s.keepsFor(p, func() { s.arrive(e, id, chat, body, err) }):
		return
	case p.byID[id] != nil:
		// A repeated frame cannot be decrypted twice, and need not be.
		p.byID[id].Copies++
	case err != nil:
		if p.retries[id]++; p.retries[id] <= maxRetries {
			p.askAgain(id, chat, p.retries[id])
		}
		return
	default:
		delete(p.retries, id)
		if sent := body.GetDeviceSentMessage().GetMessage(); sent != nil {
			sent.MessageContextInfo = cmp.Or(sent.MessageContextInfo, body.MessageContextInfo)
			body = sent
		}
		m, journal := s.newMessage(id, chat, body), &p.received
		if p == owner && !toMany(chat) && chat != owner.LID {
			journal = &p.mirrored
		}
		p.byID[id] = m
		if dropped := journal.add(m, s.retain); dropped != nil {
			delete(p.byID, dropped.ID)
		}
		if s.records[id] == nil {
			s.records[id] = &record{id: id, chat: chat, at: m.Time, from: owner, body: body}
			s.settle(s.records[id])
		}
	}
	if p == owner {
		p.receipt("sender", id, chat)
	} else {
		p.receipt("", id, chat)
	}
}

func (p *Phone) receipt(kind, id string, chat types.JID, body ...node) {
	a := attrs{"id": id, "t": now(), "type": kind, "from": p.LID}
	if toMany(chat) {
		a["from"], a["participant"] = chat, p.LID
	} else if p == p.s.device.owner {
		a["recipient"] = chat
	}
	p.s.device.push(stanza{node: el("receipt", a, body...)})
}

// askAgain sends a retry receipt with keys for a new session.
func (p *Phone) askAgain(id string, chat types.JID, count int) {
	e := p.endpoint(0)
	p.receipt("retry", id, chat,
		el("retry", attrs{"id": id, "count": count, "t": now(), "v": 1}), e.registrationNode(), el("keys", nil, e.publicKeys()...))
}

// AskAgain sends a retry receipt for a message that the phone has. The answer
// shows as one more copy: see WaitCopies.
func (p *Phone) AskAgain(id string) error {
	return p.about(id, func(m *Message) { p.askAgain(id, m.Chat, m.Copies) })
}

// AskFor sends a retry receipt for a message in a chat, which the phone need not
// have had. The phone's own chat with the account is the phone itself.
func (p *Phone) AskFor(id string, in Chat) error {
	defer p.s.lock().unlock()
	if p.s.device == nil {
		return ErrNotLinked
	}
	p.askAgain(id, in.address(), 1)
	return nil
}

// MarkRead tells the client that one of its messages has been read.
func (p *Phone) MarkRead(id string) error {
	return p.about(id, func(m *Message) { p.receipt("read", id, m.Chat) })
}

func (p *Phone) about(id string, do func(*Message)) error {
	defer p.s.lock().unlock()
	if p.s.device == nil {
		return ErrNotLinked
	}
	if p.byID[id] == nil {
		return fmt.Errorf("%s has received no message %s", p.Name, id)
	}
	do(p.byID[id])
	return nil
}

func (s *Server) handleReceipt(c *conn, n node) {
	kind, to := attr(n, "type"), jidAttr(n, "to")
	c.send(el("ack", attrs{"class": "receipt", "id": attr(n, "id"), "from": to, "type": kind}))
	switch kind {
	case "retry":
		s.answerRetry(n)
	case "server-error":
		s.answerMediaRetry(n)
	case "", "inactive", "sender", "peer_msg":
		s.acknowledge("message", n)
		s.finishCrossing()
	}
	author := s.phones[cmp.Or(jidAttr(n, "participant"), to).ToNonAD()]
	if author == nil || kind != "" && kind != Read && kind != "played" {
		return
	}
	for _, item := range append([]node{n}, children(n, "list")...) {
		author.notice(Signal{Kind: cmp.Or(kind, Delivered), Chat: s.chatAt(to), ID: attr(item, "id")})
	}
}

func (s *Server) handleTyping(n node) {
	chat := s.chatAt(jidAttr(n, "to"))
	var audience []*Phone
	if g := s.group(chat); g != nil {
		audience = g.members
	} else if p := s.phones[chat]; p != nil {
		audience = []*Phone{p}
	}
	for _, state := range children(n) {
		for _, p := range audience {
			p.notice(Signal{Kind: state.Tag, Chat: chat})
		}
	}
}
