package waclient

import (
	"cmp"
	"context"
	"strings"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
)

// maxRinging bounds the calls whose end never came.
const maxRinging = 256

// followCall turns a call that rang, and ended without an answer, into a message.
// whatsmeow acknowledges a call's stanzas whatever we return.
func (c *connection) followCall(event any) bool {
	return c.commitOrKeep(func(ctx context.Context) error {
		switch e := event.(type) {
		case *events.CallOffer:
			_, video := e.Data.GetOptionalChildByTag("video")
			c.noteRinging(e.BasicCallMeta, video)
		case *events.CallOfferNotice:
			c.noteRinging(e.BasicCallMeta, e.Media == "video")
		case *events.CallAccept:
			c.noteAnswered(e.BasicCallMeta)
		case *events.CallReject:
			c.noteAnswered(e.BasicCallMeta)
		case *events.CallTerminate:
			call := c.link.intake.ringing[e.CallID]
			if call != nil && !strings.HasSuffix(e.Reason, "_elsewhere") { // accepted or rejected on the phone
				if err := c.deliver(ctx, call); err != nil {
					return err
				}
			}
			delete(c.link.intake.ringing, e.CallID)
		}
		return nil
	})
}

func (c *connection) noteRinging(call types.BasicCallMeta, video bool) {
	in := &c.link.intake
	if c.link.people.isSelf(call.From) {
		return
	}
	if in.ringing == nil || len(in.ringing) >= maxRinging {
		in.ringing = map[string]*events.Message{}
	}
	// WhatsApp vouches for From. The rest is the caller's word, so it names nobody.
	source := types.MessageSource{Chat: cmp.Or(call.GroupJID, call.From.ToNonAD()), Sender: call.From, IsGroup: !call.GroupJID.IsEmpty()}
	in.ringing[call.CallID] = &events.Message{
		Info:       types.MessageInfo{MessageSource: source, ID: call.CallID, Timestamp: call.Timestamp},
		RawMessage: missedCall(video),
	}
}

// noteAnswered ignores what others do in a group's call.
func (c *connection) noteAnswered(call types.BasicCallMeta) {
	if ringing := c.link.intake.ringing[call.CallID]; ringing != nil && (!ringing.Info.IsGroup || c.link.people.isSelf(call.From)) {
		delete(c.link.intake.ringing, call.CallID)
	}
}

func missedCall(video bool) *waE2E.Message {
	return &waE2E.Message{CallLogMesssage: &waE2E.CallLogMessage{IsVideo: &video, CallOutcome: waE2E.CallLogMessage_MISSED.Enum()}}
}

// missedCallIn returns the call that a notice in the phone's history tells of, or nil.
func missedCallIn(web *waWeb.WebMessageInfo) *waE2E.Message {
	switch web.GetMessageStubType() {
	case waWeb.WebMessageInfo_CALL_MISSED_VOICE, waWeb.WebMessageInfo_CALL_MISSED_GROUP_VOICE, waWeb.WebMessageInfo_SILENCED_UNKNOWN_CALLER_AUDIO:
		return missedCall(false)
	case waWeb.WebMessageInfo_CALL_MISSED_VIDEO, waWeb.WebMessageInfo_CALL_MISSED_GROUP_VIDEO, waWeb.WebMessageInfo_SILENCED_UNKNOWN_CALLER_VIDEO:
		return missedCall(true)
	}
	return nil
}

func callLine(call *waE2E.CallLogMessage) string {
	line := "voice call"
	if call.GetIsVideo() {
		line = "video call"
	}
	switch call.GetCallOutcome() {
	case waE2E.CallLogMessage_MISSED, waE2E.CallLogMessage_SILENCED_BY_DND, waE2E.CallLogMessage_SILENCED_UNKNOWN_CALLER:
		return "missed " + line
	case waE2E.CallLogMessage_REJECTED:
		return "declined " + line
	}
	return line
}
