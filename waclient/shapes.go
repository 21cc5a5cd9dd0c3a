package waclient

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// shapeDepth reaches the parts of a message that is wrapped twice.
const shapeDepth = 6

var (
	// shapedTags are the stanzas that bear on messages. Of queries, only failures are.
	shapedTags = []string{"message", "receipt", "ack", "notification", "success", "failure", "stream:error"}
	// enumAttrs are the only attributes whose values are shown, and only those that
	// look like one of a few choices.
	enumAttrs = []string{
		"type", "class", "v", "mediatype", "polltype", "edit", "addressing_mode", "decrypt-fail", "category", "xmlns", "error", "code",
	}
	enumLike = regexp.MustCompile(`^(\d{1,3}|[a-z][a-z_:-]{0,31}\d?)$`)
	// shownServers tell numbers from LIDs and groups.
	shownServers = []string{types.DefaultUserServer, types.HiddenUserServer, types.GroupServer, types.BroadcastServer, types.NewsletterServer}
)

// WatchShapes gives see the shape of each stanza and decrypted message from here on:
// its names and choices, but no number, id, name, time or text. It is called from
// any goroutine, and must be quick.
func (l *Link) WatchShapes(see func(shape string)) { l.seeShape.Store(&see) }

// showShape takes a stanza or an event.
func (l *Link) showShape(of any) {
	see := l.seeShape.Load()
	if see == nil {
		return
	}
	switch v := of.(type) {
	case *binary.Node:
		if slices.Contains(shapedTags, v.Tag) || v.Attrs["type"] == "error" {
			(*see)(stanzaShape(*v, shapeDepth))
		}
	case *events.Message:
		(*see)(messageShape(v.RawMessage.ProtoReflect(), shapeDepth))
	}
}

func stanzaShape(n binary.Node, depth int) string {
	parts := []string{ifEnumLike(n.Tag)}
	for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
		part := ifEnumLike(name)
		if jid, ok := n.Attrs[name].(types.JID); ok && slices.Contains(shownServers, jid.Server) {
			part += "=@" + jid.Server
		} else if slices.Contains(enumAttrs, name) {
			part += "=" + ifEnumLike(fmt.Sprint(n.Attrs[name]))
		}
		parts = append(parts, part)
	}
	for _, child := range n.GetChildren() {
		if depth == 0 {
			break
		}
		// Repeats would count a chat's devices.
		if shape := stanzaShape(child, depth-1); !slices.Contains(parts, shape) {
			parts = append(parts, shape)
		}
	}
	return "<" + strings.Join(parts, " ") + ">"
}

func ifEnumLike(word string) string {
	if enumLike.MatchString(word) {
		return word
	}
	return "?"
}

// messageShape names the fields that are set. One that whatsmeow does not know is
// "#" and its place in the protocol.
func messageShape(m protoreflect.Message, depth int) string {
	var parts []string
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		part := string(field.Name())
		switch {
		case field.IsList() || field.IsMap() || part == "quotedMessage":
		case field.Enum() != nil:
			part += "=" + string(cmp.Or(enumName(field, value), "?"))
		case field.Message() != nil && depth > 0:
			part += messageShape(value.Message(), depth-1)
		}
		parts = append(parts, part)
		return true
	})
	for unknown := m.GetUnknown(); len(unknown) > 0; {
		number, _, size := protowire.ConsumeField(unknown)
		if size < 0 {
			break
		}
		parts, unknown = append(parts, "#"+ifEnumLike(fmt.Sprint(number))), unknown[size:]
	}
	slices.Sort(parts)
	return "{" + strings.Join(slices.Compact(parts), " ") + "}"
}

func enumName(field protoreflect.FieldDescriptor, value protoreflect.Value) protoreflect.Name {
	if known := field.Enum().Values().ByNumber(value.Enum()); known != nil {
		return known.Name()
	}
	return ""
}
