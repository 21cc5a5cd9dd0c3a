package waserver

import "go.mau.fi/whatsmeow/proto/waE2E"

// Call rings the linked account and returns the call's id. The call ends for a
// reason such as "timeout" or "accepted_elsewhere".
func (p *Phone) Call(video bool, reason string) string {
	defer p.s.lock().unlock()
	id := newID()
	signal := func(body node) {
		body.Attrs["call-id"], body.Attrs["call-creator"] = id, p.LID
		p.s.device.push(stanza{node: el("call", attrs{"from": p.LID, "id": p.s.stanzaID(), "t": now()}, body)})
	}
	media := []node{el("audio", nil)}
	if video {
		media = append(media, el("video", nil))
	}
	signal(el("offer", attrs{"caller_pn": p.PN}, media...))
	signal(el("terminate", attrs{"reason": reason}))
	return id
}

// SendHDCopy follows a photo with its sharper copy.
func (p *Phone) SendHDCopy(photo string, data []byte, opts ...Option) (string, error) {
	child, err := p.s.Upload(File{Kind: Photo, Data: data})
	if err != nil {
		return "", err
	}
	return p.send(photo, opts, func(r *record) (*waE2E.Message, error) {
		return &waE2E.Message{
			AssociatedChildMessage: &waE2E.FutureProofMessage{Message: child},
			MessageContextInfo: &waE2E.MessageContextInfo{MessageAssociation: &waE2E.MessageAssociation{
				AssociationType:  waE2E.MessageAssociation_HD_IMAGE_DUAL_UPLOAD.Enum(),
				ParentMessageKey: p.s.keyFor(r, photo, p),
			}},
		}, nil
	})
}
