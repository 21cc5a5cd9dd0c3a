package setup

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"whatsapp-channel/internal/config"
)

const jsonSpace = " \t\r\n"

// relayout writes the JSON object fresh in the manner of old. Whatever the two
// have in common keeps its very bytes, and what is new is indented like the rest.
func relayout(old, fresh []byte) []byte {
	l := layout{newline: "\n", step: "  "}
	if bytes.Contains(old, []byte("\r\n")) {
		l.newline = "\r\n"
	}
	if members, _ := split(old); len(members) > 0 {
		if space := members[0].space(); strings.Contains(space, "\n") {
			l.step = space[strings.LastIndexByte(space, '\n')+1:]
		}
	}
	return l.patch(old, fresh, "")
}

type layout struct{ newline, step string }

// An element is a member of an object or an item of a list.
type element struct {
	name  string // a member's key; an item is named by its value
	lead  []byte // all between the comma and the value
	value []byte
}

func (e element) space() string {
	return string(e.lead[:len(e.lead)-len(bytes.TrimLeft(e.lead, jsonSpace))])
}

// split takes a valid object or list apart. The tail is all after the last element.
func split(text []byte) (elements []element, tail []byte) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token() // the text is valid, so nothing here fails
	from := 1
	for decoder.More() {
		var e element
		var value json.RawMessage
		if text[0] == '{' {
			key, _ := decoder.Token()
			e.name, _ = key.(string)
		}
		_ = decoder.Decode(&value)
		if text[0] == '[' {
			e.name = compact(value)
		}
		end := int(decoder.InputOffset())
		e.lead, e.value = text[from:end-len(value)], value
		if len(elements) > 0 {
			_, e.lead, _ = bytes.Cut(e.lead, []byte(","))
		}
		elements, from = append(elements, e), end
	}
	return elements, text[from:]
}

func compact(value []byte) string {
	var out bytes.Buffer
	_ = json.Compact(&out, value) // it is valid
	return out.String()
}

func (l layout) patch(old, fresh []byte, margin string) []byte {
	if compact(old) == compact(fresh) {
		return old
	}
	if old[0] != fresh[0] || old[0] != '{' && old[0] != '[' {
		return l.indent(fresh, margin)
	}
	before, tail := split(old)
	after, _ := split(fresh)
	if len(before) == 0 || len(after) == 0 {
		return l.indent(fresh, margin)
	}
	known := make(map[string]element, len(before))
	for _, e := range slices.Backward(before) {
		known[e.name] = e
	}
	margin += l.step
	parts := make([][]byte, len(after))
	for i, e := range after {
		if was, ok := known[e.name]; ok {
			parts[i] = slices.Concat(was.lead, l.patch(was.value, e.value, margin))
			continue
		}
		parts[i] = []byte(l.newline + margin)
		if old[0] == '{' {
			parts[i] = slices.Concat(parts[i], config.Encode(e.name), []byte(": "))
		}
		parts[i] = append(parts[i], l.indent(e.value, margin)...)
	}
	return slices.Concat(old[:1], bytes.Join(parts, []byte(",")), tail)
}

func (l layout) indent(value []byte, margin string) []byte {
	var out bytes.Buffer
	_ = json.Indent(&out, value, margin, l.step) // it is valid
	return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte(l.newline))
}
