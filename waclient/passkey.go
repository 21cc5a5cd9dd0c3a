package waclient

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/chat"
)

const (
	passkeyWait  = 10 * time.Minute // for someone who has never opened a browser's console
	passkeyTries = 3                // a long line is easily copied in part
)

// A passkey signs only for a page of whatsapp.com, so the user has to ask for
// the signature there.
const passkeyInstructions = `WhatsApp wants this account's passkey before it links a device.

1. Open https://web.whatsapp.com in a browser that can use the passkey. Do not log in.
2. Open the console (F12, or Cmd-Option-J), paste this line and press Enter:

navigator.credentials.get({publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(%s)}).then(c => console.log(JSON.stringify(c)))

3. Approve the passkey, then copy the line that the console prints and paste it here.`

var errNoPasskeyStep = &chat.Error{Code: chat.Unavailable, Message: "this account needs a passkey to link a device. In a terminal, run: whatsapp-channel pair"}

func (p *pairer) assertPasskey(request *types.WebAuthnPublicKey) error {
	if p.user.Passkey == nil {
		return errNoPasskeyStep
	}
	// A browser takes an empty list, but not null.
	request.AllowCredentials = append([]types.AllowedCredential{}, request.AllowCredentials...)
	for i, credential := range request.AllowCredentials {
		request.AllowCredentials[i].Transports = append([]string{}, credential.Transports...)
	}
	options, err := json.Marshal(request)
	if err != nil {
		return err
	}
	instructions := fmt.Sprintf(passkeyInstructions, options)
	for range passkeyTries {
		pasted, err := p.user.Passkey(p.ctx, instructions)
		if err != nil {
			return err
		}
		var assertion types.WebAuthnResponse
		// Some consoles copy a string with its quotes.
		if json.Unmarshal([]byte(strings.Trim(pasted, "' \t\r\n")), &assertion) == nil && len(assertion.Response.Signature) > 0 {
			return p.client.SendPasskeyResponse(p.ctx, &assertion)
		}
		instructions = "That was not the console's line. Copy all of it, from the first { to the last }, and paste it here."
	}
	return chat.Invalid.Errorf("what was pasted is not a passkey's answer. To try again, run: whatsapp-channel pair")
}

func (p *pairer) confirmPasskey(e *events.PairPasskeyConfirmation) error {
	if !e.SkipHandoffUX { // else the scan has already shown that it is the same phone
		if p.user.Confirm == nil {
			return errNoPasskeyStep
		}
		if err := p.user.Confirm(p.ctx, e.Code); err != nil {
			return err
		}
	}
	return p.client.SendPasskeyConfirmation(p.ctx)
}
