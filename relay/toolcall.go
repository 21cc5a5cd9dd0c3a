package relay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"whatsapp-channel/internal/markup"
)

// A ToolCall is something that Claude needs permission for.
type ToolCall struct {
	Code        string `json:"code,omitempty"` // Claude Code's id for the request
	Tool        string `json:"tool"`
	Description string `json:"description,omitempty"`
	// Preview is the input as the channel gives it: like JSON, but with runs of
	// white space collapsed and long fields cut.
	Preview string `json:"preview,omitempty"`
	// Input is the exact input, where a hook or an agent has given it.
	Input json.RawMessage `json:"input,omitempty"`
	UseID string          `json:"useId,omitempty"` // the hook's id for the call
	// Background is set for a subagent's call, which may outlast the turn.
	Background bool `json:"background,omitempty"`
}

// PermissionHeading begins every permission prompt.
const PermissionHeading = "🔐 Permission request"

// previewField is the length at which Claude Code cuts a field of the preview.
const previewField = 3500

// Question returns the prompt that asks an admin about c.
func (c ToolCall) Question(project string) Question {
	title := markup.Line(project, 60) + " wants to use " + markup.Line(c.Tool, 100)
	lines := []string{title}
	input := c.Preview
	if c.Input != nil {
		input = string(c.Input)
	}
	fields := fieldsOf(input)
	if c.Description != "" && c.Description != fields["description"] {
		lines = append(lines, "Claude says: "+markup.Line(c.Description, 0))
	}
	cut := c.Input == nil && wasCut(input, fields)
	if fields == nil {
		lines = append(lines, markup.Literal(input))
	} else {
		lines = append(lines, showFields(c.Tool, fields)...)
	}
	if cut {
		lines = append(lines, "⚠️ Claude Code cut part of this input. The whole of it is only in the terminal.")
	}
	return Question{
		Kind: Permission, Heading: PermissionHeading, Title: title, Body: strings.Join(lines, "\n"), Code: c.Code,
		Subject: ToolCall{Tool: c.Tool, Preview: c.Preview, UseID: c.UseID, Background: c.Background},
	}
}

// fieldsOf returns the members of a JSON object, strings unquoted and the rest
// as written. It returns nil for anything else, and for an object that names a
// member twice, since one of the two would go unshown.
func fieldsOf(input string) map[string]string {
	decoder := json.NewDecoder(strings.NewReader(input))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid([]byte(input)) {
		return nil
	}
	fields := map[string]string{}
	for decoder.More() {
		token, _ := decoder.Token() // the input is valid
		name := token.(string)
		var raw json.RawMessage
		if _, twice := fields[name]; twice || decoder.Decode(&raw) != nil {
			return nil
		}
		value := string(raw)
		_ = json.Unmarshal(raw, &value) // it leaves all but a string as written
		fields[name] = value
	}
	return fields
}

func wasCut(preview string, fields map[string]string) bool {
	long := func(s string) bool { return utf8.RuneCountInString(s) >= previewField }
	if strings.Contains(preview, "code points elided") {
		return true
	}
	if fields == nil {
		return long(preview) || strings.HasPrefix(preview, "{") && !strings.HasSuffix(preview, "}")
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(fields)), long)
}

// showFields shows every field: a command as a command, an edit as a diff, and
// the rest by name.
func showFields(tool string, fields map[string]string) (lines []string) {
	take := func(name string) string {
		defer delete(fields, name)
		return fields[name]
	}
	if _, ok := fields["file_path"]; ok {
		lines = append(lines, "File: "+markup.Literal(take("file_path")))
	}
	if _, ok := fields["command"]; ok {
		lines = append(lines, markup.Literal(take("command")))
	}
	if _, ok := fields["old_string"]; ok && tool == "Edit" {
		lines = append(lines, markup.Literal(markup.Diff(take("old_string"), take("new_string"))))
	}
	if _, ok := fields["description"]; ok {
		lines = append(lines, "Claude says: "+markup.Line(take("description"), 0))
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		lines = append(lines, fmt.Sprintf("%s: %s", markup.Line(name, 0), markup.Literal(fields[name])))
	}
	return lines
}

// Previews reports whether c's preview could have been made from this input.
// Showing one call's input for another's approval would be a trap, so it errs
// towards no.
func (c ToolCall) Previews(tool string, input json.RawMessage) bool {
	shown, exact := fieldsOf(c.Preview), fieldsOf(string(input))
	if tool != c.Tool {
		return false
	}
	if shown == nil {
		return squash(c.Preview) == squash(string(input))
	}
	const kept = previewField / 5 // safely within the ends that a cut leaves
	return maps.EqualFunc(shown, exact, func(shown, exact string) bool {
		a, b := squash(shown), squash(exact)
		return a == b || utf8.RuneCountInString(exact) > previewField && min(len(a), len(b)) > 2*kept &&
			a[:kept] == b[:kept] && a[len(a)-kept:] == b[len(b)-kept:]
	})
}

// squash drops white space, written out or escaped.
func squash(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, strings.NewReplacer(`\n`, "", `\r`, "", `\t`, "").Replace(s))
}
