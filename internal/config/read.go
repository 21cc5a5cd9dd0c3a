package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize holds a few hundred thousand numbers. Anything larger is some
// other file.
const maxFileSize = 8 << 20

// A FileError is a mistake in a file that people edit.
type FileError struct {
	Path  string
	Line  int // 0 if the file as a whole is at fault
	Cause string
}

func (e *FileError) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Cause
	}
	return fmt.Sprintf("%s, line %d: %s", e.Path, e.Line, e.Cause)
}

// ReadObject is ReadFile followed by ParseObject.
func ReadObject(path string) (*Object, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ParseObject(path, data)
}

// ReadFile reads a file that people edit. The error is fs.ErrNotExist only if
// there is nothing at path: a link that leads nowhere is a mistake, not a wish
// for the defaults.
func ReadFile(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO would block
	if err != nil {
		if target, notLink := os.Readlink(path); notLink == nil && errors.Is(err, os.ErrNotExist) {
			return nil, &FileError{Path: path, Cause: "it links to " + target + ", which is missing"}
		}
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &FileError{Path: path, Cause: "it is not a regular file"}
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, &FileError{Path: path, Cause: fmt.Sprintf("it is larger than the limit of %d MB", maxFileSize>>20)}
	}
	return data, err
}

// ParseObject reads the content of the file at path, which must be one JSON
// object with no key given twice. Its errors are *FileError.
func ParseObject(path string, data []byte) (*Object, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &FileError{Path: path, Cause: err.Error()}
	}
	return parse(path, text, 1)
}

func parse(path string, text []byte, firstLine int) (*Object, error) {
	s := scanner{path: path, text: text, line: firstLine, Decoder: json.NewDecoder(bytes.NewReader(text))}
	s.UseNumber()
	start := len(text) - len(bytes.TrimLeft(text, " \t\r\n"))
	if start == len(text) {
		return nil, s.fail(0, "the file is empty. It must hold at least {}")
	}
	// Unmarshal finds syntax errors with their offsets, and bounds the depth.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		at := max(int(syntax.Offset)-1, 0)
		return nil, s.fail(at, explain(syntax, text[:at], text[at:]))
	}
	if text[start] != '{' {
		return nil, s.fail(start, "the file must hold one object in { }")
	}
	o := &Object{path: path}
	return o, s.value(o)
}

// explain names the slips that people make in JSON. The error lies at the
// start of rest.
func explain(err *json.SyntaxError, before, rest []byte) string {
	before = bytes.TrimSpace(before)
	next := bytes.Runes(rest[:min(len(rest), 4)])[0]
	switch {
	case strings.Contains(err.Error(), "unexpected end"):
		return "the file ends too early. A closing bracket or quote is missing"
	case next == 0:
		return "it holds a zero byte. Save the file as UTF-8"
	case strings.Contains(err.Error(), "escape"):
		return `a backslash must be doubled, as in "C:\\Users"`
	case next == '\n' || next == '\r':
		return "a value is cut short by the end of the line. Is a closing quote missing?"
	case (next == '}' || next == ']') && bytes.HasSuffix(before, []byte(",")):
		return fmt.Sprintf("remove the comma before %c", next)
	case next == '/' || next == '#':
		return "JSON has no comments. Remove this one"
	case strings.ContainsRune("'‘’“”„", next):
		return fmt.Sprintf(`use straight double quotes (") in place of %c`, next)
	case next == '`':
		return "remove the ``` lines, which are Markdown"
	case next == '+':
		return "put the number in double quotes"
	case next == '"' && strings.Contains(err.Error(), "after") && !strings.HasSuffix(err.Error(), "object key"):
		return "a comma is missing before this value or key"
	case next > '~':
		return fmt.Sprintf("the character %#U is out of place", next)
	}
	return err.Error()
}

// A scanner walks valid JSON once, from front to back.
type scanner struct {
	*json.Decoder
	path    string
	text    []byte
	counted int // how much of text is reflected in line
	line    int
}

func (s *scanner) lineAt(offset int) int {
	s.line += bytes.Count(s.text[s.counted:offset], []byte("\n"))
	s.counted = offset
	return s.line
}

func (s *scanner) fail(offset int, cause string) error {
	return &FileError{Path: s.path, Line: s.lineAt(offset), Cause: cause}
}

// value reads the next value. If that is an object, its members go into o,
// unless o is nil.
func (s *scanner) value(o *Object) error {
	open, err := s.Token()
	if _, nested := open.(json.Delim); !nested {
		return err
	}
	seen := map[string]bool{}
	for err == nil && s.More() {
		if open == json.Delim('{') {
			err = s.member(o, seen)
		} else {
			err = s.value(nil)
		}
	}
	if err == nil {
		_, err = s.Token()
	}
	return err
}

func (s *scanner) member(o *Object, seen map[string]bool) error {
	token, err := s.Token()
	if err != nil {
		return err
	}
	key, _ := token.(string)
	afterKey := int(s.InputOffset())
	if seen[key] {
		return s.fail(afterKey, fmt.Sprintf("the key %.60q is given twice. Keep one", key))
	}
	seen[key] = true
	start := len(s.text) - len(bytes.TrimLeft(s.text[afterKey:], ": \t\r\n"))
	line := s.lineAt(start)
	if err := s.value(nil); err != nil {
		return err
	}
	if o != nil {
		o.put(key, member{bytes.Clone(s.text[start:s.InputOffset()]), line})
	}
	return nil
}
