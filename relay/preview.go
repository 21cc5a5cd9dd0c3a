package relay

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Claude Code's preview of a tool's input is display text in the shape of JSON.
// Runs of white space are one space, look-alike quotes and invisible characters
// are replaced, credentials are masked, and a long field loses its middle.
const (
	previewField = 3500 // the length from which a field is cut
	masked       = "[REDACTED]"
	omitted      = "(value unserializable)"
)

var (
	elision = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`⋯ [\d,]+ code points? elided ⋯`) })
	// No shape takes in a space, a slash or shell syntax, so a mask cannot hide a command.
	credential = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(\b|\\[nt])(?:(?:sk-|[sr]k_(?:live|test)_|gh[opusr]_|github_pat_|glpat-|xox[a-z]-|AIza|npm_|hf_|pypi-)[\w-]{20,}` +
			`|A[KS]IA[A-Z\d]{16}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})`)
	})
)

// Mask hides the common kinds of API key and token, as the preview does.
func Mask(text string) string { return credential().ReplaceAllString(text, "${1}"+masked) }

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
	if value[0] == '"' {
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
	shown := fieldsOf(c.Preview)
	return shown != nil && maps.EqualFunc(shown, fieldsOf(string(input)), func(shown, exact string) bool {
		return agree(Mask(shown), Mask(exact), alphanumerics)
	})
}

// restore gives a preview back its white space and what was cut from it. It fails
// unless all else agrees, which keeps off the phone both another call's input and
// a secret that the preview has masked.
func restore(shown, exact fields) (fields, bool) {
	whole := fields{}
	for name, preview := range shown {
		value, found := exact[name]
		if collapse(preview) != collapse(value) {
			value = Mask(value)
		}
		if !found || !agree(preview, value, collapse) {
			return nil, false
		}
		whole[name] = value
	}
	return whole, len(whole) == len(exact)
}

// agree reports whether shown is exact, or its two ends around a cut, once fold
// has been applied to both.
func agree(shown, exact string, fold func(string) string) bool {
	whole := fold(exact)
	if fold(shown) == whole {
		return true
	}
	pieces := elision().Split(shown, -1)
	// Escapes may have counted towards the length, and they at most double it.
	return len(pieces) > 1 && utf8.RuneCountInString(exact) > previewField/2 &&
		strings.HasPrefix(whole, fold(pieces[0])) && strings.HasSuffix(whole, fold(pieces[len(pieces)-1]))
}

func collapse(s string) string { return strings.Join(strings.Fields(s), " ") }

func alphanumerics(s string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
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
