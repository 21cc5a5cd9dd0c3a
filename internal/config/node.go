package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/tailscale/hujson"
)

// A Node is a value in a Document. The zero Node is one that is absent, and reads
// as having no members or items. Keys are case-sensitive.
type Node struct {
	doc    *Document
	value  hujson.ValueTrimmed
	offset int
	margin string // the indentation of the line that it starts on
	inline bool   // something else comes before it on that line
}

// Exists reports whether there is such a value.
func (n Node) Exists() bool { return n.value != nil }

// IsNull reports whether the value is null.
func (n Node) IsNull() bool { return n.Exists() && n.value.Kind() == 'n' }

// IsObject reports whether the value is in { }.
func (n Node) IsObject() bool { return n.Exists() && n.value.Kind() == '{' }

// IsList reports whether the value is in [ ].
func (n Node) IsList() bool { return n.Exists() && n.value.Kind() == '[' }

// Len returns the number of members or items.
func (n Node) Len() int {
	switch v := n.value.(type) {
	case *hujson.Object:
		return len(v.Members)
	case *hujson.Array:
		return len(v.Elements)
	}
	return 0
}

// element returns a member's key and value. An item of a list is both.
func (n Node) element(i int) (key, value *hujson.Value) {
	if object, ok := n.value.(*hujson.Object); ok {
		return &object.Members[i].Name, &object.Members[i].Value
	}
	item := &n.value.(*hujson.Array).Elements[i]
	return item, item
}

func (n Node) child(i int) Node {
	key, value := n.element(i)
	child := Node{doc: n.doc, value: value.Value, offset: value.StartOffset, margin: n.margin, inline: true}
	if _, line, ok := bytes.CutLast(key.BeforeExtra, []byte("\n")); ok {
		child.margin = string(line[:len(line)-len(bytes.TrimLeft(line, space))])
		child.inline = false
	}
	return child
}

func (n Node) key(i int) string {
	key, _ := n.element(i)
	return key.Value.(hujson.Literal).String()
}

// Members returns an object's members in order.
func (n Node) Members() iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		for i := 0; n.IsObject() && i < n.Len(); i++ {
			if !yield(n.key(i), n.child(i)) {
				return
			}
		}
	}
}

// Items returns a list's items in order.
func (n Node) Items() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for i := 0; n.IsList() && i < n.Len(); i++ {
			if !yield(n.child(i)) {
				return
			}
		}
	}
}

// Contains reports whether an item of a list matches.
func (n Node) Contains(match func(Node) bool) bool {
	for item := range n.Items() {
		if match(item) {
			return true
		}
	}
	return false
}

func (n Node) index(key string) int {
	for i := 0; n.IsObject() && i < n.Len(); i++ {
		if n.key(i) == key {
			return i
		}
	}
	return -1
}

// Get returns an object's member.
func (n Node) Get(key string) Node {
	if i := n.index(key); i >= 0 {
		return n.child(i)
	}
	return Node{}
}

// JSON returns the value as plain, compact JSON, with its numbers as they were
// written. It is nil for a value that is absent.
func (n Node) JSON() json.RawMessage {
	if literal, ok := n.value.(hujson.Literal); ok || !n.Exists() {
		return json.RawMessage(literal)
	}
	plain := hujson.Value{Value: n.value}.Clone()
	plain.Minimize()
	return plain.Pack()
}

// Is reports whether the value is written as Encode would write want.
func (n Node) Is(want any) bool { return bytes.Equal(n.JSON(), Encode(want)) }

// Decode is json.Unmarshal for the value.
func (n Node) Decode(into any) error { return json.Unmarshal(n.JSON(), into) }

// Errorf returns a *FileError that points at the line of a value that exists.
func (n Node) Errorf(format string, args ...any) error {
	return n.doc.errorAt(n.offset, fmt.Sprintf(format, args...))
}

// Encode is json.Marshal for values that always have an encoding. The && in a
// command stays readable.
func Encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}
