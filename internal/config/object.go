package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// An Object is a JSON object that keeps its members in order and as they were
// written, so that an edit leaves alone what it does not understand. Keys are
// case-sensitive. The zero Object is empty and ready to use.
type Object struct {
	path    string
	keys    []string
	members map[string]member
}

type member struct {
	value json.RawMessage
	line  int // where the value starts; 0 if it was never in a file
}

// Keys returns the keys in order.
func (o *Object) Keys() []string { return slices.Clone(o.keys) }

// Get returns a member's value.
func (o *Object) Get(key string) (json.RawMessage, bool) {
	m, ok := o.members[key]
	return m.value, ok
}

// Set replaces a member in its place, or adds it at the end.
func (o *Object) Set(key string, value json.RawMessage) { o.put(key, member{value: value}) }

// SetValue is Set for a Go value, such as another *Object.
func (o *Object) SetValue(key string, value any) error {
	raw, err := marshal(value)
	if err == nil {
		o.Set(key, raw)
	}
	return err
}

func (o *Object) put(key string, m member) {
	if o.members == nil {
		o.members = map[string]member{}
	}
	if _, ok := o.members[key]; !ok {
		o.keys = append(o.keys, key)
	}
	o.members[key] = m
}

// Delete removes a member and reports whether it was there.
func (o *Object) Delete(key string) bool {
	_, ok := o.members[key]
	delete(o.members, key)
	o.keys = slices.DeleteFunc(o.keys, func(k string) bool { return k == key })
	return ok
}

// Child returns a copy of the object under key, which is empty if there is no
// such member. SetValue puts it back.
func (o *Object) Child(key string) (*Object, error) {
	m, ok := o.members[key]
	if !ok {
		return &Object{path: o.path}, nil
	}
	if !bytes.HasPrefix(m.value, []byte("{")) {
		return nil, o.Errorf(key, "%s must be an object in { }", key)
	}
	return parse(o.path, m.value, max(m.line, 1))
}

// Errorf returns a *FileError that points at a member's line.
func (o *Object) Errorf(key, format string, args ...any) error {
	return &FileError{Path: o.path, Line: o.members[key].line, Cause: fmt.Sprintf(format, args...)}
}

// MarshalJSON implements json.Marshaler.
func (o Object) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, key := range o.keys {
		name, err := marshal(key)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = fmt.Appendf(out, "%s:%s", name, o.members[key].value)
	}
	return append(out, '}'), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(data []byte) error {
	parsed, err := parse("JSON", data, 1)
	if err == nil {
		*o = *parsed
	}
	return err
}

// Indented returns the object as a file's content: UTF-8, indented by two
// spaces, with a final newline.
func (o *Object) Indented() ([]byte, error) {
	compact, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := json.Indent(&out, compact, "", "  "); err != nil {
		return nil, err
	}
	return append(out.Bytes(), '\n'), nil
}

// marshal is json.Marshal, except that the && in a command stays readable.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// Encode is for values of our own, and those that were decoded from JSON, which
// always have an encoding.
func Encode(value any) json.RawMessage {
	raw, _ := marshal(value)
	return raw
}
