package waserver

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waAdv"
	"go.mau.fi/whatsmeow/proto/waCompanionReg"
	"go.mau.fi/whatsmeow/proto/waWa6"
	"go.mau.fi/whatsmeow/types"
	"google.golang.org/protobuf/proto"
)

const (
	usualCodes = 6 // QR codes per connection
	keyIndex   = 1
	// The client's device number is above this, clear of those that tests
	// choose for an account's other companions.
	firstDevice = 100
	lastDevice  = 255 // the wire format has one byte
)

var (
	// ErrScanAgain means that the server has retired the secret in this code.
	ErrScanAgain = errors.New("couldn't link: scan the refreshed code")
	// ErrPasskey means that the client has been asked for a passkey. Linking
	// completes by itself once it has sent the result of Phone.Passkey.
	ErrPasskey = errors.New("the account asks for its passkey")
)

// A pairing is the state of a connection that is not linked yet.
type pairing struct {
	keys    bundle
	name    string
	refs    []string
	retired []byte // the secret that a refresh withdrew
	code    *codePairing
	passkey *passkeyPairing

	phone   *Phone // once one has scanned
	request string // the id of pair-success
	details []byte // what the client must sign
	done    bool
	err     error
}

func (p *pairing) finish(err error) { p.done, p.err = true, err }

// SetCodes sets how many QR codes further connections get. The usual is six.
func (s *Server) SetCodes(n int) {
	defer s.lock().unlock()
	s.faults.codes = n
}

// RefreshOnScan answers the next scan with companion_reg_refresh: it fails with
// ErrScanAgain, and only a code with a new secret will link.
func (s *Server) RefreshOnScan() {
	defer s.lock().unlock()
	s.faults.refresh = true
}

// DeviceName returns the name under which the phone lists the linked client.
func (s *Server) DeviceName() string {
	defer s.lock().unlock()
	if s.device == nil {
		return ""
	}
	return s.device.name
}

func (s *Server) offerCodes(c *conn, data *waWa6.ClientPayload_DevicePairingRegistrationData) {
	offered := el("", nil, leaf("registration", data.ERegid), leaf("identity", data.EIdent),
		el("skey", nil, leaf("id", data.ESkeyID), leaf("value", data.ESkeyVal), leaf("signature", data.ESkeySig)))
	keys, ok := parseBundle(offered, offered)
	var props waCompanionReg.DeviceProps
	if !ok || proto.Unmarshal(data.DeviceProps, &props) != nil {
		c.end(el("failure", attrs{"reason": 400}))
		return
	}
	c.pairing = &pairing{keys: keys, name: props.GetOs()}
	var refs []node
	for range s.faults.codes {
		ref := "2@" + rand.Text()
		c.pairing.refs = append(c.pairing.refs, ref)
		refs = append(refs, leaf("ref", []byte(ref)))
	}
	c.send(el("iq", attrs{"from": types.ServerJID, "type": "set", "id": s.stanzaID(), "xmlns": "md"}, el("pair-device", nil, refs...)))
}

// ScanPNG is Scan for a picture of the code.
func (p *Phone) ScanPNG(ctx context.Context, picture []byte) error {
	code, err := ReadQR(picture)
	if err != nil {
		return err
	}
	return p.Scan(ctx, code)
}

// Scan links the client that shows this code, in place of any linked before.
// It returns when the client has signed, which is before it logs in.
func (p *Phone) Scan(ctx context.Context, code string) error {
	c, err := p.scan(code)
	if err != nil {
		return err
	}
	return p.s.waitPaired(ctx, c)
}

func (p *Phone) scan(code string) (*conn, error) {
	fields := strings.Split(strings.TrimPrefix(code, "https://wa.me/settings/linked_devices#"), ",")
	if len(fields) < 4 {
		return nil, fmt.Errorf("not a linking code: %q", code)
	}
	secret, err := base64.StdEncoding.DecodeString(fields[3])
	if err != nil {
		return nil, fmt.Errorf("not a linking code: %w", err)
	}
	s, encode := p.s, base64.StdEncoding.EncodeToString
	defer s.lock().unlock()
	c := s.findPairing(func(p *pairing) bool { return slices.Contains(p.refs, fields[0]) })
	switch {
	case c == nil:
		return nil, errors.New("the code has expired")
	case fields[1] != encode(c.noiseKey) || fields[2] != encode(c.pairing.keys.identity[:]):
		return nil, errors.New("the keys in the code are not the client's")
	case s.faults.refresh:
		s.faults.refresh, c.pairing.retired = false, secret
		c.send(s.pairingNotice("companion_reg_refresh", el("companion_reg_refresh", nil)))
		return nil, ErrScanAgain
	case bytes.Equal(secret, c.pairing.retired):
		return nil, ErrScanAgain
	}
	c.pairing.phone = p
	s.approve(c, secret)
	return c, nil
}

func (s *Server) findPairing(match func(*pairing) bool) *conn {
	for c := range s.conns {
		if c.pairing != nil && !c.ending && match(c.pairing) {
			return c
		}
	}
	return nil
}

func (s *Server) waitPaired(ctx context.Context, c *conn) (outcome error) {
	err := s.wait(ctx, func() bool {
		switch {
		case c.pairing.done:
			outcome = c.pairing.err
		case c.pairing.passkey != nil:
			outcome = ErrPasskey
		case !s.conns[c]:
			outcome = errors.New("the client left before it was linked")
		default:
			return false
		}
		return true
	})
	return errors.Join(err, outcome)
}

func (s *Server) pairingNotice(kind string, body node) node {
	return el("notification", attrs{"from": types.ServerJID, "id": s.stanzaID(), "t": now(), "type": kind}, body)
}

// approve has the phone vouch for the client, unless a passkey is still due.
func (s *Server) approve(c *conn, secret []byte) {
	p := c.pairing
	if s.faults.passkey && p.passkey == nil {
		s.askForPasskey(c)
		return
	}
	account := p.phone.endpoint(0).identity
	p.details = marshal(&waAdv.ADVDeviceIdentity{RawID: new(uint32(s.next())), Timestamp: new(uint64(now())), KeyIndex: new(uint32(keyIndex))})
	signed := marshal(&waAdv.ADVSignedDeviceIdentity{
		Details:             p.details,
		AccountSignatureKey: account.Pub[:],
		AccountSignature:    sign(account, slices.Concat(whatsmeow.AdvAccountSignaturePrefix, p.details, p.keys.identity[:])),
	})
	mac := hmac.New(sha256.New, secret)
	mac.Write(signed)
	p.request = s.stanzaID()
	p.phone.links++
	c.send(el("iq", attrs{"from": types.ServerJID, "type": "set", "id": p.request, "t": now(), "xmlns": "md"},
		el("pair-success", nil,
			leaf("device-identity", marshal(&waAdv.ADVSignedDeviceIdentityHMAC{Details: signed, HMAC: mac.Sum(nil)})),
			el("platform", attrs{"name": "android"}),
			el("device", attrs{"jid": onDevice(p.phone.PN, p.phone.linkNumber()), "lid": onDevice(p.phone.LID, p.phone.linkNumber())}))))
}

func (p *Phone) linkNumber() uint16 { return uint16(firstDevice + p.links%(lastDevice-firstDevice)) }

func (s *Server) handlePairing(c *conn, iq node) {
	kind := attr(iq, "type")
	switch {
	case iq.Tag != "iq":
	case kind == "result" || kind == "error":
		if attr(iq, "id") == c.pairing.request {
			c.pairing.finish(s.link(c, iq))
		}
	case attr(iq, "xmlns") == "w:p":
		c.send(result(iq))
	case has(iq, "link_code_companion_reg"):
		s.handleCode(c, iq)
	case c.pairing.passkey != nil:
		s.handlePasskey(c, iq)
	default:
		c.send(refusal(iq, 401, "not-authorized"))
	}
}

// link checks the client's answer to pair-success and makes it the device.
func (s *Server) link(c *conn, answer node) error {
	if has(answer, "error") {
		return fmt.Errorf("the client refused to be linked: %s", attr(child(answer, "error"), "text"))
	}
	p := c.pairing
	var signed waAdv.ADVSignedDeviceIdentity
	if err := proto.Unmarshal(content(answer, "pair-device-sign", "device-identity"), &signed); err != nil {
		return err
	}
	message := slices.Concat(whatsmeow.AdvDeviceSignaturePrefix, p.details, p.keys.identity[:], p.phone.endpoint(0).identity.Pub[:])
	if !verify(p.keys.identity, message, signed.DeviceSignature) {
		return errors.New("the client's signature is wrong")
	}
	s.unlink()
	s.device = &device{owner: p.phone, lid: onDevice(p.phone.LID, p.phone.linkNumber()), name: p.name, noiseKey: c.noiseKey, keys: p.keys}
	c.end(el("stream:error", attrs{"code": 515}))
	return nil
}
