package waclient

import (
	"testing"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"google.golang.org/protobuf/encoding/prototext"

	"whatsapp-channel/internal/chat"
)

func TestStructuredMessagesGiveAllTheirText(t *testing.T) {
	s := linked(t)
	for _, test := range []struct {
		message string
		kind    chat.Kind
		text    string
	}{
		{`templateMessage{hydratedTemplate{hydratedTitleText:"Post" hydratedContentText:"Locker 17" hydratedFooterText:"Thanks"
			hydratedButtons{urlButton{displayText:"Track" URL:"https://example.com/t"}}}}`,
			chat.Business, "Post\nLocker 17\nThanks\n[Track https://example.com/t]"},
		{`viewOnceMessage{message{interactiveMessage{body{text:"Your code"} nativeFlowMessage{
			buttons{buttonParamsJSON:'{"display_text":"Copy","copy_code":"4711"}'} buttons{buttonParamsJSON:'{'}}}}}`,
			chat.Business, "Your code\n[Copy 4711]"},
		{`interactiveMessage{body{text:"Offers"} carouselMessage{cards{header{title:"Rome"}} cards{body{text:"Oslo"}}}}`, chat.Business, "Offers\nRome\nOslo"},
		{`buttonsMessage{contentText:"Was it you?" buttons{buttonText{displayText:"No"}}}`, chat.Business, "Was it you?\n[No]"},
		{`listMessage{title:"Seats" buttonText:"Pick" sections{title:"Front" rows{title:"1A" description:"window"}}}`,
			chat.Business, "Seats\n[Pick]\nFront\n- 1A window"},
		{`listResponseMessage{title:"1A"}`, chat.Choice, "1A"},
		{`eventMessage{name:"Picnic" isCanceled:true location{name:"Park"} description:"Rain"}`, chat.Event, "Picnic\nCancelled:\nPark\nRain"},
		{`groupInviteMessage{groupName:"Choir" inviteCode:"secret" caption:"Join us"}`, chat.Invite, "Choir\nJoin us"},
		{`orderMessage{orderTitle:"Bakery" itemCount:2 totalAmount1000:7500 totalCurrencyCode:"EUR"}`, chat.Order, "Bakery\nItems: 2\n7.5 EUR"},
	} {
		var message waE2E.Message
		must(0, prototext.Unmarshal([]byte(test.message), &message))
		m := s.got(s.ada.SendProto(&message))
		s.equal([]any{m.Kind, m.Text}, []any{test.kind, test.text})
	}
}

func TestOnlyAnUnansweredCallLeavesALine(t *testing.T) {
	s := linked(t)
	s.ada.Call(false, "accepted_elsewhere")
	m := s.got(s.ada.Call(true, "timeout"), nil)
	s.equal([]any{m.Kind, m.Text, m.Chat.LID}, []any{chat.Call, "missed video call", address(s.ada).LID})
}
