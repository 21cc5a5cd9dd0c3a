package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxBrackets bounds the nesting, which hujson would follow until the stack ran out.
	maxBrackets   = 10_000
	byteOrderMark = "\ufeff"
	curlyQuotes   = "‘’“”„"
)

// A Document is a JSON file that people edit: one object, which may have comments
// and trailing commas. Whatever an edit does not touch keeps its bytes.
type Document struct {
	Node // the object

	path          string
	data, text    []byte // as it was read, and as UTF-8
	root          hujson.Value
	newline, step string // how the file ends and indents its lines
}

// ReadDocument is ReadFile followed by ParseDocument.
func ReadDocument(path string) (*Document, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ParseDocument(path, data)
}

// NewDocument returns an empty object, for a file that does not exist yet.
func NewDocument(path string) *Document {
	d, _ := ParseDocument(path, []byte("{}\n")) // it is valid
	return d
}

// ParseDocument reads the content of the file at path. Its errors are *FileError.
func ParseDocument(path string, data []byte) (*Document, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, &FileError{Path: path, Cause: err.Error()}
	}
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return nil, &FileError{Path: path, Cause: fmt.Sprintf("it opens more than the limit of %d brackets", maxBrackets)}
	}
	if strings.Contains(text, "\r") { // editors end a comment at a lone CR, and hujson does not
		text = strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(text)
	}
	d := &Document{path: path, data: data, text: []byte(text), newline: "\n", step: "  "}
	d.root, err = hujson.Parse([]byte(text + "\n")) // a comment on the last line needs an end
	if err != nil {
		return nil, d.syntaxError(err)
	}
	d.Node = Node{doc: d, value: d.root.Value, offset: d.root.StartOffset}
	if !d.IsObject() {
		return nil, d.Errorf("the file must hold one object in { }")
	}
	if strings.Contains(text, "\r\n") {
		d.newline = "\r\n"
	}
	if d.Len() > 0 && !d.child(0).inline {
		d.step = d.child(0).margin
	}
	return d, d.checkKeys()
}

// checkKeys refuses a key that is given twice, since programs disagree on which counts.
func (d *Document) checkKeys() error {
	for v := range d.root.All() {
		seen := map[string]bool{}
		for key, member := range (Node{doc: d, value: v.Value}).Members() {
			if seen[key] {
				return member.Errorf("the key %.60q is given twice. Keep one", key)
			}
			seen[key] = true
		}
	}
	return nil
}

func (d *Document) errorAt(offset int, cause string) error {
	return &FileError{Path: d.path, Line: 1 + bytes.Count(d.text[:offset], []byte("\n")), Cause: cause}
}

func (d *Document) syntaxError(err error) error {
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // it has the place only as text
	offset := 0
	for range line - 1 {
		offset += bytes.IndexByte(d.text[offset:], '\n') + 1
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		if d.root.Value == nil && d.root.StartOffset > len(d.text) {
			return d.errorAt(0, "the file is empty. It must hold at least {}")
		}
		return d.errorAt(len(bytes.TrimRight(d.text, space)), "the file ends too early. A closing bracket, quote or */ is missing")
	}
	rest, _, _ := strings.Cut(string(d.text[offset+column-1:]), "\n")
	return d.errorAt(offset, explain(errors.Unwrap(err).Error(), rest))
}

// explain names the mistakes that people make in JSON. The fault lies at the start
// of rest, which runs to the end of its line. No value is quoted: it may be a secret.
func explain(fault, rest string) string {
	next := []rune(rest + "\n")[0]
	literal, badLiteral := strings.CutPrefix(fault, "invalid literal: ")
	switch {
	case strings.Contains(rest, "\x00") || strings.Contains(fault, "UTF-8"):
		return "it is not in UTF-8. Save the file as UTF-8"
	case strings.ContainsRune("'"+curlyQuotes, next):
		return fmt.Sprintf(`use straight double quotes (") in place of %c`, next)
	case badLiteral && strings.ContainsAny(literal, curlyQuotes):
		return `use straight double quotes (") in place of curly ones`
	case badLiteral && strings.Contains(literal, "\n"):
		return "a value is cut short by the end of the line. Is a closing quote missing?"
	case badLiteral && strings.Contains(literal, `\`):
		return `a backslash must be doubled, as in "C:\\Users"`
	case badLiteral && next == '"':
		return "remove the tab or other control character between the quotes"
	case badLiteral && (next == '+' || next == '0'):
		return "put the number in double quotes"
	case badLiteral:
		return "put keys and text in double quotes. Only numbers, true, false and null go without"
	case next == '#':
		return "start a comment with // in place of #"
	case next == '`':
		return "remove the ``` lines, which are Markdown"
	case next == '"' && strings.Contains(fault, "expecting ','"):
		return "a comma is missing before this value or key"
	case next > '~':
		return fmt.Sprintf("the character %#U is out of place", next)
	}
	return fault
}

// IsUTF8 reports whether the file was in UTF-8, which is all that Bytes returns.
func (d *Document) IsUTF8() bool { return bytes.IndexByte(d.data, 0) < 0 }

// IsStrict reports whether the file has neither comments nor trailing commas.
func (d *Document) IsStrict() bool { return d.root.IsStandard() }

// Changed reports whether an edit has made any difference.
func (d *Document) Changed() bool { return !bytes.Equal(d.pack(), d.text) }

func (d *Document) pack() []byte { return bytes.TrimSuffix(d.root.Pack(), []byte("\n")) }

// Bytes returns the file's content, with the edits.
func (d *Document) Bytes() []byte {
	if bytes.HasPrefix(d.data, []byte(byteOrderMark)) {
		return append([]byte(byteOrderMark), d.pack()...)
	}
	return d.pack()
}
