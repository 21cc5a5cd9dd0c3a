package waserver

import (
	"context"
	"math/rand/v2"

	"go.mau.fi/libsignal/ecc"
	groupState "go.mau.fi/libsignal/groups/state/record"
	"go.mau.fi/libsignal/keys/identity"
	"go.mau.fi/libsignal/protocol"
	state "go.mau.fi/libsignal/state/record"
	"go.mau.fi/libsignal/state/store"
	"go.mau.fi/whatsmeow/util/keys"
)

// A keyStore is libsignal's storage for one endpoint, in memory.
type keyStore struct {
	store.SignalProtocol // nil: the methods that ciphers and builders never call

	registration uint32
	identity     *keys.KeyPair
	signed       *keys.PreKey
	oneTime      map[uint32]*keys.PreKey
	sessions     map[string]*state.Session
	senderKeys   map[string]*groupState.SenderKey
}

func newKeyStore() keyStore {
	id := keys.NewKeyPair()
	return keyStore{
		registration: rand.Uint32(),
		identity:     id,
		signed:       id.CreateSignedPreKey(1),
		oneTime:      map[uint32]*keys.PreKey{},
		sessions:     map[string]*state.Session{},
		senderKeys:   map[string]*groupState.SenderKey{},
	}
}

// checkpoint returns a function that puts a session back as it is now.
func (k *keyStore) checkpoint(peer *protocol.SignalAddress) (restore func()) {
	session := k.sessions[peer.String()]
	if session == nil {
		return func() { delete(k.sessions, peer.String()) }
	}
	saved := session.Serialize()
	return func() { k.sessions[peer.String()] = must(state.NewSessionFromBytes(saved, codec.Session, codec.State)) }
}

func signalPair(key *keys.KeyPair) *ecc.ECKeyPair {
	return ecc.NewECKeyPair(ecc.NewDjbECPublicKey(*key.Pub), ecc.NewDjbECPrivateKey(*key.Priv))
}

func (k *keyStore) GetIdentityKeyPair() *identity.KeyPair {
	pair := signalPair(k.identity)
	return identity.NewKeyPair(identity.NewKey(pair.PublicKey()), pair.PrivateKey())
}

func (k *keyStore) GetLocalRegistrationID() uint32 { return k.registration }

func (k *keyStore) SaveIdentity(context.Context, *protocol.SignalAddress, *identity.Key) error {
	return nil
}

func (k *keyStore) IsTrustedIdentity(context.Context, *protocol.SignalAddress, *identity.Key) (bool, error) {
	return true, nil
}

func (k *keyStore) LoadPreKey(_ context.Context, id uint32) (*state.PreKey, error) {
	if k.oneTime[id] == nil {
		return nil, nil
	}
	return state.NewPreKey(id, signalPair(&k.oneTime[id].KeyPair), nil), nil
}

func (k *keyStore) RemovePreKey(_ context.Context, id uint32) error {
	delete(k.oneTime, id)
	return nil
}

func (k *keyStore) LoadSignedPreKey(_ context.Context, id uint32) (*state.SignedPreKey, error) {
	if id != k.signed.KeyID {
		return nil, nil
	}
	return state.NewSignedPreKey(id, 0, signalPair(&k.signed.KeyPair), *k.signed.Signature, nil), nil
}

func (k *keyStore) LoadSession(_ context.Context, peer *protocol.SignalAddress) (*state.Session, error) {
	if session := k.sessions[peer.String()]; session != nil {
		return session, nil
	}
	return state.NewSession(codec.Session, codec.State), nil
}

func (k *keyStore) StoreSession(_ context.Context, peer *protocol.SignalAddress, session *state.Session) error {
	k.sessions[peer.String()] = session
	return nil
}

func (k *keyStore) ContainsSession(_ context.Context, peer *protocol.SignalAddress) (bool, error) {
	return k.sessions[peer.String()] != nil, nil
}

func senderKeyID(name *protocol.SenderKeyName) string {
	return name.GroupID() + " " + name.Sender().String()
}

func (k *keyStore) LoadSenderKey(_ context.Context, name *protocol.SenderKeyName) (*groupState.SenderKey, error) {
	if key := k.senderKeys[senderKeyID(name)]; key != nil {
		return key, nil
	}
	return groupState.NewSenderKey(codec.SenderKeyRecord, codec.SenderKeyState), nil
}

func (k *keyStore) StoreSenderKey(_ context.Context, name *protocol.SenderKeyName, key *groupState.SenderKey) error {
	k.senderKeys[senderKeyID(name)] = key
	return nil
}
