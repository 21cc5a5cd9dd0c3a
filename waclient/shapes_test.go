package waclient

import (
	"testing"

	"go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"google.golang.org/protobuf/encoding/protowire"
)

func TestAShapeHasNamesAndChoicesButNoValues(t *testing.T) {
	part := binary.Node{Tag: "enc", Attrs: binary.Attrs{"v": "2", "type": "pkmsg"}, Content: []byte("marked")}
	stanza := binary.Node{Tag: "message", Content: []binary.Node{part, part, {Tag: "15555550101"}}, Attrs: binary.Attrs{
		"from": types.NewJID("15555550101", types.HiddenUserServer), "to": types.NewJID("1", "marked"), "notify": "marked", "t": 123,
		"type": "Marked words", "code": "15555550101", "error": 463, "Marked": "",
	}}
	want := "<message ? code=? error=463 from=@lid notify t to type=? <enc type=pkmsg v=2> <?>>"
	if got := stanzaShape(stanza, shapeDepth); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	message := &waE2E.Message{ProtocolMessage: &waE2E.ProtocolMessage{
		Type: waE2E.ProtocolMessage_MESSAGE_EDIT.Enum(), Key: &waCommon.MessageKey{ID: new("marked")},
		EditedMessage: &waE2E.Message{Conversation: new("marked")},
	}}
	message.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "marked"))
	want = "{#999 protocolMessage{editedMessage{conversation} key{ID} type=MESSAGE_EDIT}}"
	if got := messageShape(message.ProtoReflect(), shapeDepth); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
