package waserver

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"go.mau.fi/whatsmeow/types"
)

// sendFaults are the ways in which a message that the server has accepted can
// still miss a phone.
type sendFaults struct {
	checkDevices  bool
	dropRepeats   bool
	withheldKeys  map[types.JID]int // by device: how many more requests fail
	switchedOff   map[*Phone][]func()
	slowPhone     bool
	onTheWay      []stanza // the slow phone's messages
	crossedAnswer func()   // to a request for the slow phone's keys
}

// CheckDeviceLists makes the answer to a message name the hash of the chat's real
// devices, which the client can compare with those that it encrypted for.
func (s *Server) CheckDeviceLists() {
	defer s.lock().unlock()
	s.sendFaults.checkDevices = true
}

// LinkSilently gives the account another device, from 1 to 98, without a notice.
func (p *Phone) LinkSilently(device uint16) {
	defer p.s.lock().unlock()
	p.endpoint(device)
}

// HasSession reports whether the client has encrypted anything for this device.
func (p *Phone) HasSession(device uint16) bool {
	defer p.s.lock().unlock()
	return len(p.endpoint(device).sessions) > 0
}

// deviceHash returns the hash of all the devices in a chat, if lists are checked.
func (s *Server) deviceHash(chat types.JID) string {
	if !s.sendFaults.checkDevices {
		return ""
	}
	people := []*Phone{s.phones[chat], s.device.owner}
	if g := s.group(chat); g != nil {
		people = g.members
	}
	devices := []string{s.device.lid.ADString()}
	for _, p := range people {
		devices = append(devices, p.LID.ADString())
		for _, e := range p.endpoints {
			devices = append(devices, e.lid.ADString())
		}
	}
	slices.Sort(devices)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(devices), "")))
	return "2:" + base64.RawStdEncoding.EncodeToString(sum[:6])
}

// DropRepeatedDevices makes the server accept a message that lists a device twice,
// and give it to nobody. whatsmeow's messages in the self-chat are of that kind.
func (s *Server) DropRepeatedDevices() {
	defer s.lock().unlock()
	s.sendFaults.dropRepeats = true
}

func (s *Server) dropsAsRepeated(message node) bool {
	parts, devices := children(message, "participants"), map[types.JID]bool{}
	for _, part := range parts {
		devices[jidAttr(part, "jid")] = true
	}
	return s.sendFaults.dropRepeats && len(devices) < len(parts)
}

// WithholdKeys fails the next n requests for a device's keys, so that a client
// without a session cannot encrypt for it.
func (p *Phone) WithholdKeys(device uint16, n int) {
	defer p.s.lock().unlock()
	if p.s.sendFaults.withheldKeys == nil {
		p.s.sendFaults.withheldKeys = map[types.JID]int{}
	}
	p.s.sendFaults.withheldKeys[p.endpoint(device).lid] = n
}

func (s *Server) withholdsKeys(e *endpoint) bool {
	if s.sendFaults.withheldKeys[e.lid] <= 0 {
		return false
	}
	s.sendFaults.withheldKeys[e.lid]--
	return true
}

// SwitchOff keeps the client's messages from the phone until switchOn is called.
func (p *Phone) SwitchOff() (switchOn func()) {
	faults := &p.s.sendFaults
	defer p.s.lock().unlock()
	if faults.switchedOff == nil {
		faults.switchedOff = map[*Phone][]func(){}
	}
	faults.switchedOff[p] = nil
	return func() {
		defer p.s.lock().unlock()
		arrivals := faults.switchedOff[p]
		delete(faults.switchedOff, p)
		for _, arrive := range arrivals {
			arrive()
		}
	}
}

// keepsFor puts off an arrival, if the phone is off.
func (s *Server) keepsFor(p *Phone, arrive func()) bool {
	arrivals, off := s.sendFaults.switchedOff[p]
	if off {
		s.sendFaults.switchedOff[p] = append(arrivals, arrive)
	}
	return off
}

// SlowFirstMessages holds up the phones' messages, which they have already
// encrypted, until release is called. If the client meanwhile asks for the keys of
// a phone, the first message crosses that request and is there before the answer.
func (s *Server) SlowFirstMessages() (release func()) {
	defer s.lock().unlock()
	s.sendFaults.slowPhone = true
	return func() {
		defer s.lock().unlock()
		s.sendFaults.slowPhone = false
		for _, st := range s.sendFaults.onTheWay {
			s.device.push(st)
		}
		s.sendFaults.onTheWay = nil
	}
}

// holdsUp takes a stanza that is to be slow.
func (s *Server) holdsUp(st stanza) bool {
	slow := s.sendFaults.slowPhone && st.Tag == "message"
	if slow {
		s.sendFaults.onTheWay = append(s.sendFaults.onTheWay, st)
	}
	return slow
}

// answerWithKeys answers a request for keys, after any message that crosses it.
func (s *Server) answerWithKeys(c *conn, iq node) {
	faults := &s.sendFaults
	answer := func() { c.send(result(iq, s.bundles(children(iq, "key")))) }
	if len(faults.onTheWay) == 0 {
		answer()
		return
	}
	faults.slowPhone, faults.crossedAnswer = false, answer
	s.device.push(faults.onTheWay[0])
	faults.onTheWay = faults.onTheWay[1:]
}

// finishCrossing follows each receipt from the client.
func (s *Server) finishCrossing() {
	if answer := s.sendFaults.crossedAnswer; answer != nil {
		s.sendFaults.crossedAnswer = nil
		answer()
	}
}
