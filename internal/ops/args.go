package ops

import (
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
)

// A Param is one argument of an operation, as its struct's tags declare it.
type Param struct {
	Name     string
	Type     string // as JSON Schema names it; an array holds strings
	Help     string
	Required bool
	field    []int
}

// Params lists an operation's arguments. One without omitempty is required.
func (op *Op) Params() (params []Param) {
	for field := range op.args.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" {
			continue
		}
		p := Param{Name: name, Type: "string", Help: field.Tag.Get("help"), Required: options == "", field: field.Index}
		switch field.Type.Kind() {
		case reflect.Int, reflect.Int64:
			p.Type = "integer"
		case reflect.Bool:
			p.Type = "boolean"
		case reflect.Slice:
			p.Type = "array"
		}
		params = append(params, p)
	}
	return params
}

// Usage names the arguments, the optional ones with a question mark.
func (op *Op) Usage() string {
	var names []string
	for _, p := range op.Params() {
		if !p.Required {
			p.Name += "?"
		}
		names = append(names, p.Name)
	}
	return strings.Join(names, ", ")
}

// parse returns a pointer to the arguments, and their chat_id if they have one.
func (op *Op) parse(raw json.RawMessage) (args any, chatID string, err error) {
	invalid := func(problem string) error {
		return chat.Invalid.Errorf("%s. %s takes: %s", markup.Line(problem, 200), op.Name, cmp.Or(op.Usage(), "no arguments"))
	}
	value := reflect.New(op.args)
	if len(raw) > 0 {
		if err := jsonv2.Unmarshal(raw, value.Interface(), exactNames); err != nil {
			return nil, "", invalid(op.explain(err))
		}
	}
	for _, p := range op.Params() {
		field := value.Elem().FieldByIndex(p.field)
		if p.Required && field.IsZero() {
			return nil, "", invalid(p.Name + " is missing or empty")
		}
		if p.Name == "chat_id" {
			chatID = field.String()
		}
	}
	return value.Interface(), chatID, nil
}

// exactNames reads what encoding/json writes, but takes each name only once and as it
// is spelt. Else a call could show an admin one chat_id, and act on a CHAT_ID after it.
var exactNames = jsonv2.JoinOptions(
	json.DefaultOptionsV1(),
	json.ReportErrorsWithLegacySemantics(false),
	jsonv2.MatchCaseInsensitiveNames(false),
	jsonv2.RejectUnknownMembers(true),
	jsontext.AllowDuplicateNames(false),
)

// explain says why arguments could not be read.
func (op *Op) explain(err error) string {
	if repeated, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return repeated.JSONPointer.LastToken() + " is given twice"
	}
	wrong, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok || wrong.JSONPointer == "" {
		return "the arguments are not a JSON object"
	}
	if errors.Is(err, jsonv2.ErrUnknownName) {
		return "there is no argument " + strconv.Quote(wrong.JSONPointer.LastToken())
	}
	for _, p := range op.Params() {
		if jsontext.Pointer("/" + p.Name).Contains(wrong.JSONPointer) {
			given := map[jsontext.Kind]string{'t': "bool", 'f': "bool", '[': "array", '{': "object"}[wrong.JSONKind]
			return p.Name + " must be of type " + strings.Replace(p.Type, "array", "array of strings", 1) + ", not " + cmp.Or(given, wrong.JSONKind.String())
		}
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}

// maxLimit is the most rows that one call returns. Longer reads go page by page.
const maxLimit = 10_000

func checkLimit(limit, usual int) (int, error) {
	if limit < 0 || limit > maxLimit {
		return 0, chat.Invalid.Errorf("limit must be from 1 to %d", maxLimit)
	}
	return cmp.Or(limit, usual), nil
}

// holdsText reports whether text is not blank, and at most this many characters.
func holdsText(text string, most int) bool {
	return strings.TrimSpace(text) != "" && utf8.RuneCountInString(text) <= most
}

// parseTime reads RFC 3339 or a date. Without a zone it is local time.
func parseTime(text string) (time.Time, bool) { return parseTimeIn(text, config.Zone()) }

func parseTimeIn(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, rowTime, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.TrimSpace(text), zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// Start is the cursor before a chat's first message.
const Start = "#1"

func cursor(row int64) string { return "#" + strconv.FormatInt(row, 36) }

// bound reads a time, a cursor from an earlier result, or the id of a message in
// the call's chat.
func (c *call) bound(tx *store.Tx, name, text string) (store.Bound, error) {
	if t, ok := parseTime(text); ok || text == "" {
		return store.Bound{Time: t}, nil
	}
	if digits, ok := strings.CutPrefix(text, "#"); ok {
		if row, err := strconv.ParseInt(digits, 36, 64); err == nil {
			return store.Bound{Row: row}, nil
		}
	}
	m, found, err := c.find(tx, text)
	if !found && err == nil {
		err = chat.Invalid.Errorf("%s is %q, which is neither a time such as 2027-01-31 or 2027-01-31T09:00:00Z, nor a message id in this chat",
			name, markup.Line(text, 60))
	}
	return store.Bound{Row: m.Row}, err
}
