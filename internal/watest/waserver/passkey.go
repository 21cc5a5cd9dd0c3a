package waserver

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.mau.fi/whatsmeow/proto/waCompanionReg"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
	"go.mau.fi/whatsmeow/util/keys"
	"golang.org/x/crypto/curve25519"
	"google.golang.org/protobuf/proto"
)

const passkeyTimeoutMS = 300_000

// A passkeyPairing is the extra exchange that some accounts ask for.
type passkeyPairing struct {
	challenge []byte
	ref       string
	ours      *keys.KeyPair
	prologue  *waCompanionReg.ProloguePayload // once the assertion is accepted
	key       []byte                          // once the commitment is opened
}

// RequirePasskey makes further pairings go through the passkey step. Scan and
// EnterCode then return ErrPasskey.
func (s *Server) RequirePasskey() {
	defer s.lock().unlock()
	s.faults.passkey = true
}

func (s *Server) askForPasskey(c *conn) {
	c.pairing.passkey = &passkeyPairing{challenge: random(32), ref: rand.Text(), ours: keys.NewKeyPair()}
	c.send(s.pairingNotice("passkey_prologue_request", c.pairing.passkey.options()))
}

func (k *passkeyPairing) options() node {
	return leaf("passkey_request_options", must(json.Marshal(types.WebAuthnPublicKey{
		Challenge: k.challenge, Timeout: passkeyTimeoutMS, RelyingPartID: "whatsapp.com", UserVerification: "required",
	})))
}

// Passkey waits for a passkey request and returns the JSON that the browser
// would give the user to paste: a types.WebAuthnResponse.
func (p *Phone) Passkey(ctx context.Context) (assertion string, err error) {
	err = p.s.wait(ctx, func() bool {
		c := p.s.findPairing(func(in *pairing) bool { return in.phone == p && in.passkey != nil })
		if c != nil {
			assertion = string(must(json.Marshal(p.assert(c.pairing.passkey.challenge))))
		}
		return c != nil
	})
	return assertion, err
}

// assert has the shape of WebAuthn, with a MAC in place of the signature. The
// client only carries it.
func (p *Phone) assert(challenge []byte) *types.WebAuthnResponse {
	id, site := sha256.Sum256([]byte(p.Number)), sha256.Sum256([]byte("whatsapp.com"))
	encode := base64.RawURLEncoding.EncodeToString
	mac := hmac.New(sha256.New, p.endpoint(0).identity.Priv[:])
	mac.Write(challenge)
	return &types.WebAuthnResponse{ID: encode(id[:]), RawID: id[:], Type: "public-key", Response: types.WebAuthnResponseData{
		ClientDataJSON:    fmt.Appendf(nil, `{"type":"webauthn.get","challenge":%q,"origin":"https://%s"}`, encode(challenge), webHost),
		AuthenticatorData: append(site[:], 5, 0, 0, 0, 0),
		Signature:         mac.Sum(nil),
	}}
}

func (s *Server) handlePasskey(c *conn, iq node) {
	k := c.pairing.passkey
	answer := func(err error) bool {
		if err != nil {
			c.send(badRequest(iq))
			return false
		}
		c.send(result(iq))
		return true
	}
	switch {
	case has(iq, "passkey_request_options"):
		c.send(result(iq, k.options()))
	case has(iq, "ref"):
		c.send(result(iq, leaf("ref", []byte(k.ref))))
	case has(iq, "passkey_prologue"):
		if answer(k.checkAssertion(c.pairing.phone, child(iq, "passkey_prologue"))) {
			c.send(s.pairingNotice("crsc_continuation", leaf("primary_ephemeral_identity",
				marshal(&waCompanionReg.PrimaryEphemeralIdentity{PublicKey: k.ours.Pub[:], Nonce: random(32)}))))
		}
	case has(iq, "companion_nonce"):
		answer(k.openCommitment(content(iq, "companion_nonce")))
	default:
		if secret, err := k.openRequest(content(iq, "encrypted_pairing_request")); answer(err) {
			s.approve(c, secret)
		}
	}
}

func (k *passkeyPairing) checkAssertion(p *Phone, n node) error {
	var got types.WebAuthnResponse
	if err := json.Unmarshal(content(n, "webauthn_assertion"), &got); err != nil {
		return err
	}
	want := p.assert(k.challenge)
	if !bytes.Equal(content(n, "credential_id"), want.RawID) || !bytes.Equal(got.Response.Signature, want.Response.Signature) ||
		!bytes.Equal(got.Response.ClientDataJSON, want.Response.ClientDataJSON) {
		return errors.New("wrong assertion")
	}
	k.prologue = new(waCompanionReg.ProloguePayload)
	return proto.Unmarshal(content(n, "prologue_payload"), k.prologue)
}

func (k *passkeyPairing) openCommitment(nonce []byte) error {
	committed := k.prologue.GetCompanionEphemeralIdentity()
	if sum := sha256.Sum256(slices.Concat(committed, nonce)); !bytes.Equal(sum[:], k.prologue.GetCommitment().GetHash()) {
		return errors.New("wrong commitment")
	}
	var theirs waCompanionReg.CompanionEphemeralIdentity
	if err := proto.Unmarshal(committed, &theirs); err != nil {
		return err
	}
	shared, err := curve25519.X25519(k.ours.Priv[:], theirs.PublicKey)
	if err != nil {
		return err
	}
	salt := fmt.Appendf(nil, "Companion Pairing %d with ref %s", theirs.GetDeviceType(), k.ref)
	k.key = hkdfutil.SHA256(shared, salt, []byte("Pairing Information Encryption Key"), 32)
	return nil
}

// openRequest returns the client's new pairing secret.
func (k *passkeyPairing) openRequest(data []byte) ([]byte, error) {
	var sealed waCompanionReg.EncryptedPairingRequest
	if err := proto.Unmarshal(data, &sealed); err != nil || len(sealed.IV) != nonceSize {
		return nil, errors.New("malformed pairing request")
	}
	plain, err := gcmutil.Decrypt(k.key, sealed.IV, sealed.EncryptedPayload, nil)
	if err != nil {
		return nil, err
	}
	var request waCompanionReg.PairingRequest
	err = proto.Unmarshal(plain, &request)
	return request.AdvSecret, err
}
