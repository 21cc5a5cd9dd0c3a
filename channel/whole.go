package channel

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"whatsapp-channel/internal/ops"
)

// wantsWhole, in a call's _meta, asks for the result as data and not as a model's
// text, so that a command on another computer can print it as it would here.
const wantsWhole = "whatsapp-channel/whole"

// A File is an attachment, as another computer gets it.
type File struct {
	Name string
	Data []byte
}

// A whole is a result with the fields that --json leaves out and a table needs.
type whole struct {
	Value  json.RawMessage   `json:"value"`
	Hidden []json.RawMessage `json:"hidden"`
}

// givesWhole reports whether a call gets a whole. These results hold nothing that their
// text does not let the caller reach. The status does, so it is always text.
func givesWhole(op *ops.Op, req *mcp.CallToolRequest) bool {
	readings := []*ops.Op{ops.Fetch.Op, ops.ListChats.Op, ops.Search.Op, ops.ListContacts.Op, ops.Transcribe.Op, ops.Download.Op}
	return req.Params.Meta[wantsWhole] == true && slices.Contains(readings, op)
}

func wholeOf(result ops.Result) *mcp.CallToolResult {
	var value any = result
	if saved, ok := result.(ops.Downloaded); ok {
		data, err := os.ReadFile(saved.Path)
		if err != nil {
			return resultOf(nil, errors.New("the attachment has just been removed. Try again"))
		}
		value = File{filepath.Base(saved.Path), data}
	}
	hidden := []any{}
	for _, field := range hiddenFields(reflect.ValueOf(value)) {
		hidden = append(hidden, field.Interface())
	}
	text, err := json.Marshal(map[string]any{"value": value, "hidden": hidden})
	return resultOf(ops.Text(text), err)
}

func decodeWhole(text string, into any) error {
	var w whole
	if err := json.Unmarshal([]byte(text), &w); err != nil {
		return err
	}
	if err := json.Unmarshal(w.Value, into); err != nil {
		return err
	}
	fields := hiddenFields(reflect.ValueOf(into).Elem())
	if len(fields) != len(w.Hidden) {
		return errors.New("it has other fields")
	}
	for i, field := range fields {
		if err := json.Unmarshal(w.Hidden[i], field.Addr().Interface()); err != nil {
			return err
		}
	}
	return nil
}

// hiddenFields returns, in order, the exported fields within v that JSON skips.
func hiddenFields(v reflect.Value) (fields []reflect.Value) {
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct {
		for i := range v.Len() {
			fields = append(fields, hiddenFields(v.Index(i))...)
		}
	}
	if v.Kind() != reflect.Struct {
		return fields
	}
	for field, value := range v.Fields() {
		switch {
		case !field.IsExported():
		case field.Tag.Get("json") == "-":
			fields = append(fields, value)
		default:
			fields = append(fields, hiddenFields(value)...)
		}
	}
	return fields
}
