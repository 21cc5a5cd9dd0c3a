package waserver

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"go.mau.fi/libsignal/ecc"
	"go.mau.fi/libsignal/groups"
	"go.mau.fi/libsignal/keys/identity"
	"go.mau.fi/libsignal/keys/prekey"
	"go.mau.fi/libsignal/logger"
	"go.mau.fi/libsignal/protocol"
	"go.mau.fi/libsignal/session"
	"go.mau.fi/libsignal/util/optional"
	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/util/keys"
	"google.golang.org/protobuf/proto"
)

var (
	codec = store.SignalProtobufSerializer
	// The phones' key stores are maps, so there is nothing to cancel.
	inMemory = context.Background()
)

// libsignal would print every repeated ciphertext to stdout.
func init() { logger.Logger = silence{} }

type silence struct{}

func (silence) Debug(_, _ string)   {}
func (silence) Info(_, _ string)    {}
func (silence) Warning(_, _ string) {}
func (silence) Error(_, _ string)   {}
func (silence) Configure(string)    {}

// A bundle is the public keys with which a phone starts a session with the client.
type bundle struct {
	registration uint32
	identity     [32]byte
	signed       preKey
	oneTime      []preKey
	newest       uint32 // the highest id that oneTime has held
}

type preKey struct {
	id        uint32
	public    [32]byte
	signature []byte
}

func parsePreKey(n node) (preKey, bool) {
	id, value := content(n, "id"), content(n, "value")
	if len(id) != 3 || len(value) != 32 {
		return preKey{}, false
	}
	return preKey{uint32(bigEndian(id)), [32]byte(value), content(n, "signature")}, true
}

// parseBundle reads the registration id from outer and the keys from inner.
func parseBundle(outer, inner node) (bundle, bool) {
	registration, id := content(outer, "registration"), content(inner, "identity")
	signed, ok := parsePreKey(child(inner, "skey"))
	if !ok || len(registration) != 4 || len(id) != 32 ||
		!verify([32]byte(id), append([]byte{ecc.DjbType}, signed.public[:]...), signed.signature) {
		return bundle{}, false
	}
	b := bundle{registration: binary.BigEndian.Uint32(registration), identity: [32]byte(id), signed: signed}
	if key, ok := parsePreKey(child(inner, "key")); ok {
		b.oneTime = []preKey{key}
	}
	return b, true
}

func verify(key [32]byte, message, signature []byte) bool {
	return len(signature) == 64 && ecc.VerifySignature(ecc.NewDjbECPublicKey(key), message, [64]byte(signature))
}

// take uses up a one-time key, if one is left.
func (b *bundle) take(device uint16) *prekey.Bundle {
	id, public := optional.NewEmptyUint32(), ecc.ECPublicKeyable(nil)
	if len(b.oneTime) > 0 {
		id, public = optional.NewOptionalUint32(b.oneTime[0].id), ecc.NewDjbECPublicKey(b.oneTime[0].public)
		b.oneTime = b.oneTime[1:]
	}
	return prekey.NewBundle(b.registration, uint32(device), id, b.signed.id, public,
		ecc.NewDjbECPublicKey(b.signed.public), [64]byte(b.signed.signature), identity.NewKey(ecc.NewDjbECPublicKey(b.identity)))
}

// An endpoint is one device of an account: its phone, or a companion other
// than the client.
type endpoint struct {
	keyStore
	phone  *Phone
	lid    types.JID
	shared map[[2]types.JID]bool // by group and client: our sender key is there
}

// endpoint returns one of the account's devices. Keys are made at first use,
// which keeps a thousand idle members cheap.
func (p *Phone) endpoint(device uint16) *endpoint {
	if p.endpoints[device] == nil {
		p.endpoints[device] = &endpoint{keyStore: newKeyStore(), phone: p, lid: onDevice(p.LID, device), shared: map[[2]types.JID]bool{}}
	}
	return p.endpoints[device]
}

// endpointAt returns nil if there is no such device.
func (s *Server) endpointAt(jid types.JID) *endpoint {
	p := s.phones[jid.ToNonAD()]
	if p == nil || jid.Device != 0 && p.endpoints[jid.Device] == nil {
		return nil
	}
	return p.endpoint(jid.Device)
}

func (e *endpoint) registrationNode() node {
	return leaf("registration", binary.BigEndian.AppendUint32(nil, e.registration))
}

// publicKeys returns what starts a session with e, with a new one-time key.
func (e *endpoint) publicKeys() []node {
	key := keys.NewPreKey(uint32(e.phone.s.next()))
	e.oneTime[key.KeyID] = key
	return []node{
		leaf("type", []byte{ecc.DjbType}),
		leaf("identity", e.identity.Pub[:]),
		el("key", nil, leaf("id", bytes24(key.KeyID)), leaf("value", key.Pub[:])),
		el("skey", nil, leaf("id", bytes24(e.signed.KeyID)), leaf("value", e.signed.Pub[:]), leaf("signature", e.signed.Signature[:])),
	}
}

func (e *endpoint) client() *protocol.SignalAddress { return e.phone.s.device.lid.SignalAddress() }

func (e *endpoint) builder() *session.Builder {
	return session.NewBuilderFromSignal(&e.keyStore, e.client(), codec)
}

// startSession replaces any session with the client. The bundle's signature
// was checked when it came.
func (e *endpoint) startSession(b *bundle) {
	s := e.phone.s
	had := len(b.oneTime)
	must(0, e.builder().ProcessBundle(inMemory, b.take(s.device.lid.Device)))
	if b == &s.device.keys && had == whatsmeow.MinPreKeyCount {
		s.notify("encrypt", nil, el("count", attrs{"value": len(b.oneTime)}))
	}
}

// encrypt returns m in an <enc> for the client alone.
func (e *endpoint) encrypt(m *waE2E.Message) node {
	if e.sessions[e.client().String()] == nil {
		e.startSession(&e.phone.s.device.keys)
	}
	sealed := must(session.NewCipher(e.builder(), e.client()).Encrypt(inMemory, pad(m)))
	if sealed.Type() == protocol.PREKEY_TYPE {
		return enc("pkmsg", sealed.Serialize())
	}
	return enc("msg", sealed.Serialize())
}

func enc(kind string, ciphertext []byte) node {
	return node{Tag: "enc", Attrs: attrs{"v": "2", "type": kind}, Content: ciphertext}
}

func (e *endpoint) decrypt(n node) (*waE2E.Message, error) {
	// A failed decryption leaves libsignal's session object changed.
	restore := e.checkpoint(e.client())
	plain, err := e.open(n)
	if err != nil {
		restore()
		return nil, err
	}
	return unpad(plain)
}

func (e *endpoint) open(n node) ([]byte, error) {
	cipher := session.NewCipher(e.builder(), e.client())
	if attr(n, "type") == "pkmsg" {
		m, err := protocol.NewPreKeySignalMessageFromBytes(content(n), codec.PreKeySignalMessage, codec.SignalMessage)
		if err != nil {
			return nil, err
		}
		return cipher.DecryptMessage(inMemory, m)
	}
	m, err := protocol.NewSignalMessageFromBytes(content(n), codec.SignalMessage)
	if err != nil {
		return nil, err
	}
	return cipher.Decrypt(inMemory, m)
}

func (e *endpoint) groupBuilder() *groups.SessionBuilder {
	return groups.NewGroupSessionBuilder(&e.keyStore, codec)
}

func (e *endpoint) senderKey(group types.JID) *waE2E.SenderKeyDistributionMessage {
	key := must(e.groupBuilder().Create(inMemory, protocol.NewSenderKeyName(group.String(), e.lid.SignalAddress())))
	return &waE2E.SenderKeyDistributionMessage{GroupID: new(group.String()), AxolotlSenderKeyDistributionMessage: key.Serialize()}
}

// encryptForGroup returns m under our sender key, and before it the key if the
// client has not had it.
func (e *endpoint) encryptForGroup(group types.JID, m *waE2E.Message) (encs []node) {
	if to := [2]types.JID{group, e.phone.s.device.lid}; !e.shared[to] {
		e.shared[to] = true
		encs = append(encs, e.encrypt(&waE2E.Message{SenderKeyDistributionMessage: e.senderKey(group)}))
	}
	name := protocol.NewSenderKeyName(group.String(), e.lid.SignalAddress())
	sealed := must(groups.NewGroupCipher(e.groupBuilder(), name, &e.keyStore).Encrypt(inMemory, pad(m)))
	return append(encs, enc("skmsg", sealed.SignedSerialize()))
}

// decryptFromGroup opens an skmsg with the sender key that came beside it.
// whatsmeow sends one with every message.
func (e *endpoint) decryptFromGroup(group types.JID, key *waE2E.SenderKeyDistributionMessage, n node) (*waE2E.Message, error) {
	name := protocol.NewSenderKeyName(group.String(), e.client())
	distribution, err := protocol.NewSenderKeyDistributionMessageFromBytes(key.GetAxolotlSenderKeyDistributionMessage(), codec.SenderKeyDistributionMessage)
	if err != nil {
		return nil, err
	}
	defer delete(e.senderKeys, senderKeyID(name))
	if err := e.groupBuilder().Process(inMemory, name, distribution); err != nil {
		return nil, err
	}
	m, err := protocol.NewSenderKeyMessageFromBytes(content(n), codec.SenderKeyMessage)
	if err != nil {
		return nil, err
	}
	plain, err := groups.NewGroupCipher(e.groupBuilder(), name, &e.keyStore).Decrypt(inMemory, m)
	if err != nil {
		return nil, err
	}
	return unpad(plain)
}

// pad appends n bytes of value n, from 1 to 15.
func pad(m *waE2E.Message) []byte {
	n := 1 + rand.IntN(15)
	return append(marshal(m), bytes.Repeat([]byte{byte(n)}, n)...)
}

func unpad(plain []byte) (*waE2E.Message, error) {
	if len(plain) == 0 || int(plain[len(plain)-1]) > len(plain) {
		return nil, errors.New("bad padding")
	}
	m := new(waE2E.Message)
	return m, proto.Unmarshal(plain[:len(plain)-int(plain[len(plain)-1])], m)
}
