package config

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/tailscale/hujson"
)

const space = " \t\r\n"

// Set gives an object's member a value, or adds the member at the end. What the
// old value has in common with the new one stays as it was written.
func (n Node) Set(key string, value any) {
	raw := Encode(value)
	i := n.index(key)
	if i < 0 {
		n.add(hujson.Literal(Encode(key)), raw)
		return
	}
	old, wanted := n.child(i), Node{value: parseValid(raw)}
	switch {
	case old.IsObject() && wanted.IsObject():
		for j := old.Len() - 1; j >= 0; j-- {
			if wanted.index(old.key(j)) < 0 {
				old.remove(j)
			}
		}
		for name, member := range wanted.Members() {
			old.Set(name, member.JSON())
		}
	case old.IsList() && wanted.IsList():
		kept := 0
		old.DeleteItems(func(item Node) bool {
			same := kept < wanted.Len() && bytes.Equal(item.JSON(), wanted.child(kept).JSON())
			if same {
				kept++
			}
			return !same
		})
		for ; kept < wanted.Len(); kept++ {
			old.Append(wanted.child(kept).JSON())
		}
	default:
		_, slot := n.element(i)
		slot.Value = old.format(raw)
	}
}

// Append adds an item at the end of a list.
func (n Node) Append(value any) { n.add(nil, Encode(value)) }

// Delete removes an object's member, if it is there.
func (n Node) Delete(key string) {
	if i := n.index(key); i >= 0 {
		n.remove(i)
	}
}

// DeleteItems removes the items of a list that match, and reports whether any did.
func (n Node) DeleteItems(match func(Node) bool) bool {
	had := n.Len()
	for i := 0; n.IsList() && i < n.Len(); {
		if match(n.child(i)) {
			n.remove(i)
		} else {
			i++
		}
	}
	return n.Len() < had
}

// EditObject edits the object under key. One that is absent is added if the edit
// fills it, and one that the edit leaves with nothing, not even a comment, is removed.
func (n Node) EditObject(key string, edit func(Node) error) error {
	return n.editMember(key, &hujson.Object{}, "an object in { }", edit)
}

// EditList is EditObject for a list.
func (n Node) EditList(key string, edit func(Node) error) error {
	return n.editMember(key, &hujson.Array{}, "a list in [ ]", edit)
}

func (n Node) editMember(key string, empty hujson.ValueTrimmed, shape string, edit func(Node) error) error {
	member := n.Get(key)
	absent := !member.Exists() || member.IsNull()
	if absent {
		member = Node{doc: n.doc, value: empty}
	} else if member.value.Kind() != empty.Kind() {
		return member.Errorf("%s must be %s", key, shape)
	}
	had := member.Len()
	if err := edit(member); err != nil {
		return err
	}
	if absent && member.Len() > 0 {
		n.Set(key, member.JSON())
	} else if had > 0 && member.Len() == 0 && member.gap(0).IsStandard() {
		n.Delete(key)
	}
	return nil
}

// gap returns the space and comments before an element. After the last element,
// it returns those before the closing bracket.
func (n Node) gap(i int) *hujson.Extra {
	if i < n.Len() {
		key, _ := n.element(i)
		return &key.BeforeExtra
	}
	if object, ok := n.value.(*hujson.Object); ok {
		return &object.AfterExtra
	}
	return &n.value.(*hujson.Array).AfterExtra
}

// add puts an element after all others and their comments, laid out like the last.
func (n Node) add(key hujson.Literal, raw []byte) {
	count := n.Len()
	comments := bytes.TrimRight(*n.gap(count), space)
	closing := (*n.gap(count))[len(comments):]
	multiline := bytes.Contains(closing, []byte("\n"))
	place := Node{doc: n.doc, margin: n.margin + n.doc.step, inline: !multiline && (count > 0 || n.inline)}
	var value hujson.Value
	if count > 0 {
		if last := n.child(count - 1); !last.inline {
			place = last
		}
		if _, last := n.element(count - 1); last.AfterExtra != nil {
			value.AfterExtra = hujson.Extra{} // which is how hujson marks a trailing comma
		}
	} else if !place.inline && !multiline {
		closing = []byte(n.doc.newline + n.margin)
	}
	lead := slices.Clone(comments)
	if !place.inline {
		lead = append(lead, n.doc.newline+place.margin...)
	} else if count > 0 {
		lead = append(lead, ' ')
	}
	value.Value = place.format(raw)
	switch v := n.value.(type) {
	case *hujson.Object:
		value.BeforeExtra = hujson.Extra(" ")
		v.Members = append(v.Members, hujson.ObjectMember{Name: hujson.Value{Value: key}, Value: value})
	case *hujson.Array:
		v.Elements = append(v.Elements, value)
	}
	*n.gap(count), *n.gap(count + 1) = lead, closing
}

// remove takes out an element, and leaves the comments around it.
func (n Node) remove(i int) {
	key, value := n.element(i)
	isLast, hadComma := i == n.Len()-1, value.AfterExtra != nil
	before, after := *n.gap(i), *n.gap(i + 1)
	within := value.AfterExtra
	if n.IsObject() {
		within = slices.Concat(key.AfterExtra, value.BeforeExtra, within)
	}
	if !within.IsStandard() {
		after = slices.Concat(within, after)
	}
	var gap hujson.Extra
	switch rest := bytes.TrimLeft(after, " \t"); {
	case len(rest) > 0 && (rest[0] == '\r' || rest[0] == '\n'), len(rest) == 0 && isLast && before.IsStandard():
		gap = slices.Concat(bytes.TrimRight(before, space), after)
	default: // what shared its line takes its place
		gap = slices.Concat(before, rest)
	}
	switch v := n.value.(type) {
	case *hujson.Object:
		v.Members = slices.Delete(v.Members, i, i+1)
	case *hujson.Array:
		v.Elements = slices.Delete(v.Elements, i, i+1)
	}
	if n.Len() == 0 && gap.IsStandard() {
		gap = nil
	} else if isLast && i > 0 {
		_, last := n.element(i - 1)
		if hadComma {
			last.AfterExtra = append(hujson.Extra{}, last.AfterExtra...)
		} else {
			gap, last.AfterExtra = slices.Concat(last.AfterExtra, gap), nil
		}
	}
	*n.gap(i) = gap
}

// format lays out compact JSON to stand in n's place.
func (n Node) format(raw []byte) hujson.ValueTrimmed {
	if n.inline {
		return parseValid(raw)
	}
	var out bytes.Buffer
	_ = json.Indent(&out, raw, n.margin, n.doc.step) // it is valid
	return parseValid(bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte(n.doc.newline)))
}

func parseValid(raw []byte) hujson.ValueTrimmed {
	parsed, _ := hujson.Parse(raw)
	return parsed.Value
}
