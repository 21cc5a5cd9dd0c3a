package waserver

import (
	"bytes"
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/coder/websocket"
	"go.mau.fi/libsignal/ecc"
	"go.mau.fi/whatsmeow/proto/waCert"
	"go.mau.fi/whatsmeow/proto/waWa6"
	"go.mau.fi/whatsmeow/socket"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
	"go.mau.fi/whatsmeow/util/keys"
	"golang.org/x/crypto/curve25519"
	"google.golang.org/protobuf/proto"
)

// The root key is fixed, so that a build that trusts it can be cached. It is
// no secret: only builds made for tests trust it.
var root = sync.OnceValue(func() *keys.KeyPair {
	private := sha256.Sum256([]byte("loopback WhatsApp root"))
	private[0] &= 248
	private[31] = private[31]&127 | 64
	return keys.NewKeyPairFromPrivateKey(private)
})

// RootKey is the value that a client must have in whatsmeow.WACertPubKey.
func RootKey() [32]byte { return *root().Pub }

// serverKeys returns the static Noise key and the chain that vouches for it.
var serverKeys = sync.OnceValues(func() (*keys.KeyPair, []byte) {
	issue := func(serial uint32, key, issuer *keys.KeyPair) *waCert.CertChain_NoiseCertificate {
		details := marshal(&waCert.CertChain_NoiseCertificate_Details{
			Serial:       new(serial),
			IssuerSerial: new(serial - 1),
			Key:          key.Pub[:],
			NotBefore:    new(uint64(time.Now().Add(-certificateLife).Unix())),
			NotAfter:     new(uint64(time.Now().Add(certificateLife).Unix())),
		})
		return &waCert.CertChain_NoiseCertificate{Details: details, Signature: sign(issuer, details)}
	}
	intermediate, static := keys.NewKeyPair(), keys.NewKeyPair()
	return static, marshal(&waCert.CertChain{Intermediate: issue(1, intermediate, root()), Leaf: issue(2, static, intermediate)})
})

func sign(key *keys.KeyPair, message []byte) []byte {
	signature := ecc.CalculateSignature(ecc.NewDjbECPrivateKey(*key.Priv), message)
	return signature[:]
}

func marshal(m proto.Message) []byte { return must(proto.Marshal(m)) }

// A noiseSocket is the responder's end of Noise XX over a WebSocket. One
// goroutine may read while another writes.
type noiseSocket struct {
	ws      *websocket.Conn
	unread  []byte
	in, out cipherState
}

type cipherState struct {
	key     cipher.AEAD
	counter uint64
}

func newCipherState(key []byte) cipherState { return cipherState{key: must(gcmutil.Prepare(key))} }

func (c *cipherState) nonce() []byte {
	c.counter++
	return binary.BigEndian.AppendUint64(make([]byte, 4, 12), c.counter-1)
}

// take returns the next n bytes, however the client split them into messages.
func (n *noiseSocket) take(ctx context.Context, size int) ([]byte, error) {
	for len(n.unread) < size {
		_, data, err := n.ws.Read(ctx)
		if err != nil {
			return nil, err
		}
		n.unread = append(n.unread, data...)
	}
	data := n.unread[:size:size]
	n.unread = n.unread[size:]
	return data, nil
}

func (n *noiseSocket) readFrame(ctx context.Context) ([]byte, error) {
	size, err := n.take(ctx, 3)
	if err != nil {
		return nil, err
	}
	return n.take(ctx, bigEndian(size))
}

// writeFrame sends one message per frame, since whatsmeow miscounts split ones.
func (n *noiseSocket) writeFrame(ctx context.Context, frame []byte) error {
	return n.ws.Write(ctx, websocket.MessageBinary, append(bytes24(uint32(len(frame))), frame...))
}

func (n *noiseSocket) read(ctx context.Context) ([]byte, error) {
	frame, err := n.readFrame(ctx)
	if err != nil {
		return nil, err
	}
	return n.in.key.Open(nil, n.in.nonce(), frame, nil)
}

func (n *noiseSocket) write(ctx context.Context, data []byte) error {
	return n.writeFrame(ctx, n.out.key.Seal(nil, n.out.nonce(), data, nil))
}

func (n *noiseSocket) readHandshake(ctx context.Context) (*waWa6.HandshakeMessage, error) {
	frame, err := n.readFrame(ctx)
	if err != nil {
		return nil, err
	}
	m := new(waWa6.HandshakeMessage)
	return m, proto.Unmarshal(frame, m)
}

// handshake returns the client's static key and what it says about itself.
func (n *noiseSocket) handshake(ctx context.Context) ([]byte, *waWa6.ClientPayload, error) {
	header, err := n.take(ctx, len(socket.WAConnHeader))
	if err != nil || !bytes.Equal(header, socket.WAConnHeader) {
		return nil, nil, errors.Join(errors.New("no WhatsApp header"), err)
	}
	hello, err := n.readHandshake(ctx)
	if err != nil {
		return nil, nil, err
	}
	// whatsmeow's handshake state is symmetric, but keeps the chaining key to
	// itself, and the transport keys come from that.
	state, chain := socket.NewNoiseHandshake(), []byte(socket.NoiseStartPattern)
	state.Start(socket.NoiseStartPattern, header)
	mix := func(ours *keys.KeyPair, theirs []byte) error {
		secret, err := curve25519.X25519(ours.Priv[:], theirs)
		if err != nil {
			return err
		}
		chain = hkdfutil.SHA256(secret, chain, nil, 32)
		return state.MixIntoKey(secret)
	}

	static, certificates := serverKeys()
	ours, theirs := keys.NewKeyPair(), hello.GetClientHello().GetEphemeral()
	state.Authenticate(theirs)
	state.Authenticate(ours.Pub[:])
	answer := &waWa6.HandshakeMessage_ServerHello{Ephemeral: ours.Pub[:]}
	if err := mix(ours, theirs); err != nil {
		return nil, nil, err
	}
	answer.Static = state.Encrypt(static.Pub[:])
	if err := mix(static, theirs); err != nil {
		return nil, nil, err
	}
	answer.Payload = state.Encrypt(certificates)
	if err := n.writeFrame(ctx, marshal(&waWa6.HandshakeMessage{ServerHello: answer})); err != nil {
		return nil, nil, err
	}

	finish, err := n.readHandshake(ctx)
	if err != nil {
		return nil, nil, err
	}
	clientKey, err := state.Decrypt(finish.GetClientFinish().GetStatic())
	if err != nil {
		return nil, nil, err
	}
	if err := mix(ours, clientKey); err != nil {
		return nil, nil, err
	}
	plain, err := state.Decrypt(finish.GetClientFinish().GetPayload())
	if err != nil {
		return nil, nil, err
	}
	transport := hkdfutil.SHA256(nil, chain, nil, 64)
	n.in, n.out = newCipherState(transport[:32]), newCipherState(transport[32:])
	payload := new(waWa6.ClientPayload)
	return clientKey, payload, proto.Unmarshal(plain, payload)
}

// bigEndian reads a big-endian number of any length up to four bytes.
func bigEndian(b []byte) (n int) {
	for _, digit := range b {
		n = n<<8 | int(digit)
	}
	return n
}

func bytes24(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n)[1:] }
