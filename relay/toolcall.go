package relay

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
)

// A ToolCall is something that Claude needs permission for.
type ToolCall struct {
	Code        string `json:"code,omitempty"` // Claude Code's id for the request
	Tool        string `json:"tool"`
	Description string `json:"description,omitempty"`
	// Preview is the input as the channel gives it: see preview.go.
	Preview string `json:"preview,omitempty"`
	// Input is the exact input, where a hook or an agent has given it.
	Input json.RawMessage `json:"input,omitempty"`
	UseID string          `json:"useId,omitempty"` // the hook's id for the call
	// Ambiguous is set when the preview fits several running calls that differ.
	Ambiguous bool `json:"-"`
	// Background is set for a subagent's call, which may outlast the turn.
	Background bool `json:"background,omitempty"`
	// Guest names someone whose words are in the conversation, which is why the
	// call is put to an admin. GuestEnds says how to end that, as a whole sentence.
	Guest     string `json:"guest,omitempty"`
	GuestEnds string `json:"guestEnds,omitempty"`
}

// Question returns the prompt that asks an admin about c.
func (c ToolCall) Question(project string) Question {
	title := Inline(project, 60) + " wants to use " + Inline(c.Tool, 100)
	text, members, exact := c.input()
	flattened := !exact && strings.Contains(members["command"], " ")
	said := members["description"]
	shown := markup.Literal(text)
	if len(members) > 0 {
		shown = members.show(c.Tool)
	}

	// Warnings come first, because a phone folds the end of a long message away.
	lines := []string{title}
	if c.Guest != "" {
		lines = append(lines, strings.TrimSpace("👤 Words from "+Inline(c.Guest, 100)+", a guest, are in this conversation, "+
			"so every step needs a yes. "+c.GuestEnds))
	}
	cut := !exact && isCut(c.Preview)
	if cut {
		lines = append(lines, "⚠️ Claude Code cut part of this input, so it can be allowed only in the terminal, which has the whole of it.")
	} else if c.Ambiguous {
		lines = append(lines, "⚠️ Several different calls look like this here, so it can be allowed only in the terminal, which shows the one meant.")
	}
	if strings.Contains(shown, masked) {
		lines = append(lines, "⚠️ What looks like a secret is masked as "+masked+". The tool gets the real value.")
	}
	lines = append(lines, shown)
	if flattened {
		lines = append(lines, "_Any line breaks show as spaces._")
	}
	if description := Mask(c.Description); description != "" && collapse(description) != collapse(said) {
		lines = append(lines, "Claude says: "+Inline(description, 0))
	}
	return Question{
		Kind: Permission, Heading: outbox.PermissionHeading, Title: title, Body: strings.Join(lines, "\n"), Code: c.Code,
		DenyOnly: cut || c.Ambiguous,
		Subject:  ToolCall{Tool: c.Tool, Preview: maskPreview(c.Preview), UseID: c.UseID, Background: c.Background},
	}
}

// input returns the best account of the input that may go to a phone: as fields,
// or as text if it has none.
func (c ToolCall) input() (text string, members fields, exact bool) {
	shown := fieldsOf(c.Preview)
	if c.Input == nil || c.Preview != "" && !c.Resembles(c.Tool, c.Input) {
		return Mask(c.Preview), shown.mask(), false
	}
	members = fieldsOf(string(c.Input))
	if len(members) == 0 {
		return Mask(string(c.Input)), nil, true
	}
	for name, value := range members {
		members[name] = keepMasks(shown[name], value)
	}
	return "", members.mask(), true
}

// maskPreview returns a preview that may be stored, and still resembles its input.
func maskPreview(preview string) string {
	members := fieldsOf(preview)
	if members == nil {
		return Mask(preview)
	}
	encoded, _ := json.Marshal(members.mask()) // they are strings
	return string(encoded)
}

// show shows every field: a command as a command, an edit as a diff, and the
// rest by name. The model's own account comes last.
func (f fields) show(tool string) string {
	var lines []string
	rest := maps.Clone(f)
	take := func(name string) (string, bool) {
		value, found := rest[name]
		delete(rest, name)
		return value, found
	}
	if path, ok := take("file_path"); ok {
		lines = append(lines, "File:", markup.Literal(path))
	}
	if command, ok := take("command"); ok {
		lines = append(lines, markup.Literal(command))
	}
	if tool == "Edit" && f["old_string"] != f["new_string"] {
		before, _ := take("old_string")
		after, _ := take("new_string")
		lines = append(lines, markup.Literal(markup.Diff(before, after)))
	}
	var said string
	if tool == "Bash" { // to another tool, a description may be the very thing to be written
		said, _ = take("description")
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		if value := rest[name]; value != "" && value == alphanumerics(value) && len(value) <= shortValue {
			lines = append(lines, "• "+Inline(name, 0)+": "+value)
		} else {
			lines = append(lines, "• "+Inline(name, 0)+":", markup.Literal(value))
		}
	}
	if said != "" {
		lines = append(lines, "Claude says: "+Inline(said, 0))
	}
	return strings.Join(lines, "\n")
}

// shortValue is the longest number or word that stays on the line of its name.
const shortValue = 20

// Inline is markup.Line for someone else's words in a question. A fence among
// them would turn the blocks that follow inside out, and the phone would then
// take a command's * and ~ for formatting.
func Inline(text string, limit int) string {
	return strings.ReplaceAll(markup.Line(text, limit), "```", `\x60\x60\x60`)
}
