package waserver

import (
	"strconv"
	"strings"

	"go.mau.fi/whatsmeow/types"
)

// mediaLease is the life of a media host and its token, in seconds.
const mediaLease = 3600

func result(request node, body ...node) node {
	return el("iq", attrs{"from": types.ServerJID, "type": "result", "id": attr(request, "id")}, body...)
}

func refusal(request node, code int, text string) node {
	return el("iq", attrs{"from": types.ServerJID, "type": "error", "id": attr(request, "id")},
		el("error", attrs{"code": code, "text": text}))
}

func badRequest(request node) node { return refusal(request, 400, "bad-request") }

// handleIQ answers every request, since silence would cost the client a timeout.
func (s *Server) handleIQ(c *conn, iq node) {
	d := s.device
	if kind := attr(iq, "type"); kind != "get" && kind != "set" {
		return
	}
	switch space := attr(iq, "xmlns"); {
	case space == "w:p":
		s.stats.Pings++
		s.answerPing(c, iq)
	case space == "passive":
		c.send(result(iq))
		if has(iq, "active") && !c.active {
			d.activate()
			s.firstSync()
		}
	case space == "encrypt" && has(iq, "count"):
		c.send(result(iq, el("count", attrs{"value": s.keyCount(d)})))
	case space == "encrypt" && has(iq, "key"):
		s.answerWithKeys(c, iq)
	case space == "encrypt" && has(iq, "list"):
		c.send(d.storeKeys(iq))
	case space == "usync":
		c.send(s.usync(iq))
	case space == "w:m" && has(iq, "media_conn"):
		c.send(result(iq, el("media_conn",
			attrs{"auth": mediaAuth, "ttl": mediaLease, "auth_ttl": mediaLease, "max_buckets": 12},
			el("host", attrs{"hostname": mediaHost}))))
	case space == "w:g2":
		c.send(s.groupQuery(iq))
	case space == "privacy" && has(iq, "privacy"):
		c.send(result(iq, el("privacy", nil, el("category", attrs{"name": "readreceipts", "value": "all"}))))
	case space == "privacy" && has(iq, "tokens"):
		c.send(result(iq))
	case space == "w:sync:app:state" && d.appState != nil:
		c.send(s.settingsQuery(iq))
	case space == "md" && has(iq, "remove-companion-device"):
		c.send(result(iq))
		c.ending = true
		s.device = nil
	default:
		c.send(refusal(iq, 501, "feature-not-implemented"))
	}
}

// AskForFewKeys has a new client upload 50 one-time keys where it would upload 812,
// which is a fifth of what linking costs. It is asked for more as they run out.
func (s *Server) AskForFewKeys() {
	defer s.lock().unlock()
	s.faults.fewKeys = true
}

func (s *Server) keyCount(d *device) int {
	if s.faults.fewKeys && d.keys.newest == 0 {
		return 1 // only a count of none calls for the large upload
	}
	return len(d.keys.oneTime)
}

func (d *device) storeKeys(iq node) node {
	upload, ok := parseBundle(iq, iq)
	if !ok || upload.identity != d.keys.identity {
		return badRequest(iq)
	}
	for _, n := range children(iq, "list") {
		key, ok := parsePreKey(n)
		if !ok {
			return badRequest(iq)
		}
		// A client that missed the answer uploads the same keys again.
		if key.id > d.keys.newest {
			d.keys.oneTime, d.keys.newest = append(d.keys.oneTime, key), key.id
		}
	}
	d.keys.signed = upload.signed
	return result(iq)
}

func (s *Server) bundles(users []node) node {
	var list []node
	for _, user := range users {
		jid := jidAttr(user, "jid")
		body := []node{el("error", attrs{"code": 404, "text": "item-not-found"})}
		if e := s.endpointAt(jid); e != nil && !s.withholdsKeys(e) {
			body = append(e.publicKeys(), e.registrationNode())
		}
		list = append(list, el("user", attrs{"jid": jid}, body...))
	}
	return el("list", nil, list...)
}

func (s *Server) usync(iq node) node {
	query := child(iq, "usync", "query")
	if has(query, "contact") || has(query, "lid") {
		s.stats.Lookups++
		if s.faults.failLookups {
			return refusal(iq, 500, "internal-server-error")
		}
	}
	var list []node
	for _, user := range children(iq, "usync", "list") {
		if has(user, "contact") {
			list = append(list, s.lookUp(content(user, "contact")))
			continue
		}
		jid := jidAttr(user, "jid")
		var facts []node
		if p := s.phones[jid]; p != nil {
			facts = append(facts, el("devices", nil, s.deviceList(p)))
			if has(query, "lid") && jid == p.PN {
				facts = append(facts, el("lid", attrs{"val": p.LID}))
			}
		}
		list = append(list, el("user", attrs{"jid": jid}, facts...))
	}
	return result(iq, el("usync", nil, el("list", nil, list...)))
}

// lookUp finds an account by a spelling of its number. The exact one wins.
func (s *Server) lookUp(query []byte) node {
	number := strings.TrimPrefix(strings.TrimSuffix(string(query), "@"+types.LegacyUserServer), "+")
	jid := types.NewJID(number, types.DefaultUserServer)
	contact := func(kind string) node { return node{Tag: "contact", Attrs: attrs{"type": kind}, Content: query} }
	if _, err := strconv.ParseUint(number, 10, 64); err != nil {
		return el("user", nil, contact("invalid"))
	}
	for _, p := range []*Phone{s.phones[jid], s.aliases[number]} {
		if p != nil {
			return el("user", attrs{"jid": p.LID, "pn_jid": p.PN}, contact("in"))
		}
	}
	return el("user", attrs{"jid": jid}, contact("out"))
}

func (s *Server) deviceList(p *Phone) node {
	list := []node{el("device", attrs{"id": 0})}
	for id := range p.endpoints {
		if id != 0 {
			list = append(list, el("device", attrs{"id": int(id), "key-index": int(id)}))
		}
	}
	if d := s.device; d.owner == p {
		list = append(list, el("device", attrs{"id": int(d.lid.Device), "key-index": keyIndex}))
	}
	return el("device-list", nil, list...)
}
