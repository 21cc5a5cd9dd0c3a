package relay

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Claude Code's preview of a tool's input is display text in the shape of JSON.
// Runs of white space are one space, look-alike quotes and invisible characters
// are replaced, credentials are masked, and a long field loses its middle.
const (
	previewField = 3500 // the length from which a field is cut
	omitted      = "(value unserializable)"
	cutMark      = `⋯ [\d,]+ code points? elided ⋯`
	// gap stands for any text while a preview and an input are compared.
	gap = "\x00"
)

var (
	elision = pattern(cutMark)
	// A cut may fall inside an escape, so the characters next to it count for nothing.
	raggedCut   = pattern(`(?s).{0,8}` + cutMark + `.{0,8}|.{0,8}…$`)
	jsonEscape  = pattern(`\\(?:u[[:xdigit:]]{4}|.)`)
	previewWord = pattern(`([\w-]+)`)
)

// fields are the members of a tool's input: strings unquoted, the rest as JSON.
type fields map[string]string

// fieldsOf returns nil for anything but a JSON object, and for one that names a
// member twice, since one of the two would go unshown.
func fieldsOf(input string) fields {
	if !json.Valid([]byte(input)) {
		input = strings.ReplaceAll(input, "\n", `\n`) // a preview has raw ones around its mark of a cut
	}
	decoder := json.NewDecoder(strings.NewReader(input))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid([]byte(input)) {
		return nil
	}
	members := fields{}
	for decoder.More() {
		token, _ := decoder.Token() // the input is valid
		name := token.(string)
		var raw json.RawMessage
		if _, twice := members[name]; twice || decoder.Decode(&raw) != nil {
			return nil
		}
		members[name] = textOf(raw)
	}
	return members
}

func textOf(value json.RawMessage) (text string) {
	if bytes.HasPrefix(value, []byte(`"`)) {
		_ = json.Unmarshal(value, &text) // it is valid
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value)
	// Go's encoder has escaped these on their way here.
	return strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(compact.String())
}

// Resembles reports whether c's preview may have been made from this input. It
// errs towards yes, so a call that alone resembles the preview is the one meant.
func (c ToolCall) Resembles(tool string, input json.RawMessage) bool {
	if tool != c.Tool {
		return false
	}
	shown, exact := fieldsOf(c.Preview), fieldsOf(string(input))
	if shown == nil || strings.ContainsFunc(strings.Join(slices.Collect(maps.Keys(exact)), ""), mayBeReplaced) {
		return agree(c.Preview, textOf(input)) // a replaced quote or a cut has spoilt the JSON, or a name may differ
	}
	return maps.EqualFunc(shown, exact, agree)
}

// SameInput reports whether two inputs would be shown alike.
func SameInput(a, b json.RawMessage) bool {
	members := fieldsOf(string(a))
	return bytes.Equal(a, b) || members != nil && maps.Equal(members, fieldsOf(string(b)))
}

// agree reports whether shown may be the preview of exact. It assumes nothing
// about what became of an unusual character, or what is behind a mask or a cut.
func agree(shown, exact string) bool {
	// Escapes may have counted towards the length, and they at most double it.
	if elision().MatchString(shown) && !elision().MatchString(exact) && utf8.RuneCountInString(exact) <= previewField/2 {
		return false
	}
	fold := collapse
	if strings.HasPrefix(exact, "{") || strings.HasPrefix(exact, "[") { // JSON has many spellings
		fold = func(s string) string { return alphanumerics(jsonEscape().ReplaceAllString(s, "")) }
		exact = strings.ReplaceAll(exact, `\u`, gap+`\u`)
	}
	shown = strings.NewReplacer(masked, gap, omitted, gap).Replace(shown)
	a, b := pieces(raggedCut().ReplaceAllString(shown, gap), fold), pieces(exact, fold)
	switch {
	case len(a) == 1:
		return spells(b, a[0])
	case len(b) == 1:
		return spells(a, b[0])
	}
	endA, endB := a[len(a)-1], b[len(b)-1]
	return (strings.HasPrefix(a[0], b[0]) || strings.HasPrefix(b[0], a[0])) && (strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}

// mayBeReplaced is true of all but ASCII text and ordinary letters.
func mayBeReplaced(r rune) bool {
	const compatibilityForms = 0xF900
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && !unicode.IsSpace(r)
	}
	return r >= compatibilityForms || !unicode.In(r, unicode.Lu, unicode.Ll, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// pieces returns the folded stretches of text between its gaps and unusual characters.
func pieces(text string, fold func(string) string) []string {
	parts := strings.Split(strings.Map(func(r rune) rune {
		if mayBeReplaced(r) {
			return rune(gap[0])
		}
		return r
	}, text), gap)
	for i, part := range parts {
		parts[i] = fold(part)
	}
	return parts
}

// spells reports whether whole is these parts in order, with anything between them.
func spells(parts []string, whole string) bool {
	whole, ok := strings.CutPrefix(whole, parts[0])
	if len(parts) == 1 {
		return ok && whole == ""
	}
	for i := 1; ok && i < len(parts)-1; i++ {
		_, whole, ok = strings.Cut(whole, parts[i])
	}
	return ok && strings.HasSuffix(whole, parts[len(parts)-1])
}

// keepMasks hides in an input the secrets that its preview hides, of kinds that
// Mask may not know. It does so only where each is one word and all else agrees.
func keepMasks(shown, exact string) string {
	if !strings.Contains(shown, masked) {
		return exact
	}
	visible := map[string]bool{}
	for _, word := range previewWord().FindAllString(shown, -1) {
		visible[word] = true
	}
	hidden := maskGroup(exact, previewWord(), func(word string) bool { return len(word) >= randomRun && !visible[word] })
	if collapse(hidden) != collapse(shown) {
		return exact
	}
	return hidden
}

func collapse(s string) string { return strings.Join(strings.Fields(s), " ") }

func alphanumerics(s string) string {
	return strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return r
		}
		return -1
	}, s)
}

// isCut reports whether a preview lacks part of its input. Older clients cut the
// whole of it short and leave no mark but the missing end.
func isCut(preview string) bool {
	return elision().MatchString(preview) || strings.Contains(preview, omitted) ||
		strings.HasSuffix(preview, "…") || strings.HasPrefix(preview, "{") && !strings.HasSuffix(strings.TrimSpace(preview), "}")
}
