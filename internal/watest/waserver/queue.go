package waserver

import (
	"maps"
	"slices"

	"go.mau.fi/whatsmeow/types"
)

// window is how many stanzas may await acknowledgement. Far more would overflow
// whatsmeow's queue, which then loses their order.
const window = 256

// A device is the linked client as the server knows it.
type device struct {
	owner    *Phone
	lid      types.JID
	name     string
	noiseKey []byte
	keys     bundle
	appState *appState // nil until the first login

	conn     *conn // nil while it is away
	queued   []stanza
	inFlight []stanza
	messages int // in both of those
	backlog  int // how many were queued at login
	replayed int // how many of those have gone out
}

// A stanza waits for the client until it is acknowledged.
type stanza struct {
	node
	record *record // for messages
}

// push queues a stanza for the client.
func (d *device) push(st stanza) {
	if d.owner.s.holdsUp(st) {
		return
	}
	d.queued = append(d.queued, st)
	if st.Tag == "message" {
		d.messages++
	}
	d.pump()
}

// notify queues a notification, if there is a client to get it.
func (s *Server) notify(kind string, a attrs, body ...node) {
	if s.device == nil {
		return
	}
	all := attrs{"from": types.ServerJID, "id": s.stanzaID(), "t": now(), "type": kind}
	maps.Copy(all, a)
	s.device.push(stanza{node: el("notification", all, body...)})
}

// activate starts deliveries with what has piled up.
func (d *device) activate() {
	d.conn.active = true
	d.backlog, d.replayed = len(d.queued), 0
	if d.backlog == 0 {
		d.conn.send(el("ib", nil, el("offline", attrs{"count": 0})))
		return
	}
	kinds := map[string]int{}
	for _, st := range d.queued {
		kinds[st.Tag]++
	}
	d.conn.send(el("ib", nil, el("offline_preview", attrs{
		"count": d.backlog, "appdata": 0,
		"message": kinds["message"], "receipt": kinds["receipt"], "notification": kinds["notification"],
	})))
	d.pump()
}

func (d *device) pump() {
	for d.conn != nil && d.conn.active && len(d.queued) > 0 && len(d.inFlight) < window {
		st := d.queued[0]
		d.queued[0] = stanza{}
		d.queued = d.queued[1:]
		d.inFlight = append(d.inFlight, st)
		if d.replayed == d.backlog {
			d.conn.send(st.node)
			continue
		}
		st.Attrs = maps.Clone(st.Attrs)
		st.Attrs["offline"] = 1
		d.conn.send(st.node)
		if d.replayed++; d.replayed == d.backlog {
			d.conn.send(el("ib", nil, el("offline", attrs{"count": d.backlog})))
		}
	}
}

// acknowledge removes the stanza that an ack or a delivery receipt names. It
// takes the oldest copy only: a later one may be the answer to a retry receipt.
func (s *Server) acknowledge(class string, ack node) {
	d := s.device
	i := slices.IndexFunc(d.inFlight, func(st stanza) bool {
		// A peer receipt names the account by its number, however the message did.
		return st.Tag == class && attr(st.node, "id") == attr(ack, "id") && (attr(ack, "type") == "peer_msg" ||
			jidAttr(st.node, "from") == jidAttr(ack, "to") && jidAttr(st.node, "participant") == jidAttr(ack, "participant"))
	})
	if i < 0 || class == "message" && spend(&s.faults.lostClientAcks) {
		return
	}
	if class == "message" {
		d.messages--
		s.settle(d.inFlight[i].record)
	}
	d.inFlight = slices.Delete(d.inFlight, i, i+1)
	d.pump()
}

// detach forgets the connection. What it did not acknowledge goes out again.
func (d *device) detach() {
	d.conn = nil
	d.queued, d.inFlight = append(d.inFlight, d.queued...), nil
}

// disconnect ends the connection, if there is one, with a last stanza.
func (d *device) disconnect(last node) {
	if d.conn != nil {
		d.conn.end(last)
		d.detach()
	}
}
