package waserver

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
	"go.mau.fi/whatsmeow/util/keys"
	"golang.org/x/crypto/curve25519"
)

const (
	// A wrapped key is a salt, an IV and a public key under the typed code.
	saltSize, ivSize, wrappedSize = 32, 16, 80
	nonceSize                     = 12
	codeRounds                    = 2 << 16
)

// WhatsApp accepts only the names of common browsers and systems.
var displayName = regexp.MustCompile(`^(Chrome|Firefox|Safari|Edge|Opera) \((Linux|Windows|Mac OS|macOS|Ubuntu)\)$`)

// A codePairing is a request to link by typing a code into the phone.
type codePairing struct {
	account types.JID
	ref     []byte
	wrapped []byte
	shared  []byte // once a code has been typed
}

// EnterCode types the client's pairing code into the phone. It returns as Scan does.
func (p *Phone) EnterCode(ctx context.Context, code string) error {
	c, err := p.enterCode(strings.ReplaceAll(code, "-", ""))
	if err != nil {
		return err
	}
	return p.s.waitPaired(ctx, c)
}

func (p *Phone) enterCode(code string) (*conn, error) {
	s := p.s
	defer s.lock().unlock()
	c := s.findPairing(func(in *pairing) bool { return in.code != nil && in.code.account == p.PN })
	if c == nil {
		return nil, errors.New("no client has asked for a code for " + p.Number)
	}
	request, ours := c.pairing.code, keys.NewKeyPair()
	shared, err := curve25519.X25519(ours.Priv[:], underCode(code, request.wrapped)[saltSize+ivSize:])
	if err != nil {
		return nil, err
	}
	request.shared, c.pairing.phone, c.pairing.done = shared, p, false
	c.send(s.pairingNotice("link_code_companion_reg", el("link_code_companion_reg", attrs{"stage": "primary_hello"},
		leaf("link_code_pairing_ref", request.ref),
		leaf("link_code_pairing_wrapped_primary_ephemeral_pub", underCode(code, append(random(saltSize+ivSize), ours.Pub[:]...))),
		leaf("primary_identity_pub", p.endpoint(0).identity.Pub[:]))))
	return c, nil
}

// underCode wraps or unwraps a key: in counter mode those are the same.
func underCode(code string, wrapped []byte) []byte {
	out := slices.Clone(wrapped)
	salt, iv, key := out[:saltSize], out[saltSize:saltSize+ivSize], out[saltSize+ivSize:]
	block := must(aes.NewCipher(must(pbkdf2.Key(sha256.New, code, salt, codeRounds, 32))))
	cipher.NewCTR(block, iv).XORKeyStream(key, key)
	return out
}

func (s *Server) handleCode(c *conn, iq node) {
	p, request := c.pairing, child(iq, "link_code_companion_reg")
	if attr(request, "stage") == "companion_hello" {
		wrapped := content(request, "link_code_pairing_wrapped_companion_ephemeral_pub")
		if len(wrapped) != wrappedSize || !displayName.Match(content(request, "companion_platform_display")) {
			c.send(badRequest(iq))
			return
		}
		p.code = &codePairing{account: jidAttr(request, "jid"), ref: random(16), wrapped: wrapped}
		c.send(result(iq, el("link_code_companion_reg", nil, leaf("link_code_pairing_ref", p.code.ref))))
		return
	}
	sealed := content(request, "link_code_pairing_wrapped_key_bundle")
	if p.code == nil || p.code.shared == nil || len(sealed) < saltSize+nonceSize {
		c.send(badRequest(iq))
		return
	}
	c.send(result(iq))
	key := hkdfutil.SHA256(p.code.shared, sealed[:saltSize], []byte("link_code_pairing_key_bundle_encryption_key"), 32)
	// The bundle is both identity keys and a random value.
	plain, err := gcmutil.Decrypt(key, sealed[saltSize:saltSize+nonceSize], sealed[saltSize+nonceSize:], nil)
	if err != nil || len(plain) != 3*32 {
		p.finish(errors.New("the code is wrong"))
		return
	}
	identities, err := curve25519.X25519(p.phone.endpoint(0).identity.Priv[:], p.keys.identity[:])
	if err != nil {
		p.finish(err)
		return
	}
	s.approve(c, hkdfutil.SHA256(slices.Concat(p.code.shared, identities, plain[2*32:]), nil, []byte("adv_secret"), 32))
}
